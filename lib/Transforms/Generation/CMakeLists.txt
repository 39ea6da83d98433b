ridgeline_add_library(RidgelineGeneration MLIR
  SOURCES BuildStep.cpp Caches.cpp Elements.cpp HeadNorms.cpp Masks.cpp PageAttention.cpp
          PerToken.cpp
  LINK RidgelineSimplify MLIRPass)
