ridgeline_add_library(RidgelineTiling MLIR
  SOURCES Arithmetic.cpp AttentionRoot.cpp Chunk.cpp Conversions.cpp Custom.cpp Epilogue.cpp
          Evaluator.cpp ExpandRowOps.cpp KernelBuilder.cpp LoopRoots.cpp
          MatmulPrologue.cpp MatmulRoot.cpp
          OrderingRoots.cpp RowRoot.cpp ThreadRoots.cpp TileGroups.cpp Transposes.cpp Windows.cpp
  LINK RidgelineRoots MLIRArithDialect MLIRMathDialect MLIRPass MLIRSCFDialect)
