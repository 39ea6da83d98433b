ridgeline_add_library(RidgelineRoots MLIR
  SOURCES AttentionRoot.cpp Blocks.cpp Columns.cpp CustomRoot.cpp Domain.cpp RowStatistics.cpp
          Sampling.cpp Schedules.cpp ScoreFunction.cpp Storage.cpp ThreadCost.cpp
          NormalizedOperand.cpp
          Ordering.cpp Products.cpp Profile.cpp ThreadSchedules.cpp TransposeTile.cpp Windows.cpp
  LINK RidgelineKernel RidgelineTarget)
