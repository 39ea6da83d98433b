ridgeline_add_library(RidgelineSelection MLIR
  SOURCES ChooseVariants.cpp Chooser.cpp PadRows.cpp ProposeVariants.cpp Quote.cpp
          SelectSchedules.cpp
  LINK RidgelineRoots MLIRPass)
