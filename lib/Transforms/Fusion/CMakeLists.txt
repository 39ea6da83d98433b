ridgeline_add_library(RidgelineFusion MLIR
  SOURCES ChunkNorms.cpp CopyOutputs.cpp FoldNorms.cpp FormGroups.cpp FusionPlan.cpp LoadScales.cpp
          GroupEdits.cpp InlineNorms.cpp
          MatmulOperands.cpp RecognizeAttention.cpp ScoreBody.cpp SplitConcats.cpp
          SplitLongRows.cpp
  LINK RidgelineRoots RidgelineSimplify MLIRPass)
