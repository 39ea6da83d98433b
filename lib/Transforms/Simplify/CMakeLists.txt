ridgeline_add_library(RidgelineSimplify MLIR
  SOURCES ArithmeticRules.cpp AttentionMatch.cpp Axes.cpp ConstantRules.cpp FoldScales.cpp
          RecognizeOps.cpp Rewrite.cpp SimplifyOps.cpp SplitIntoParts.cpp ViewRules.cpp
  LINK RidgelinePlan RidgelineReference MLIRPass)
