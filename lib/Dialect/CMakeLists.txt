ridgeline_add_library(RidgelineGraph MLIR
  SOURCES Graph/Attributes.cpp Graph/Builder.cpp Graph/ConstantTable.cpp Graph/Control.cpp
          Graph/Custom.cpp Graph/Dialect.cpp Graph/ElementExpr.cpp Graph/Generation.cpp
          Graph/IndexMaps.cpp Graph/Ordering.cpp
          Graph/Quantization.cpp Graph/Variants.cpp Graph/Verifiers.cpp
  LINK RidgelineSupport MLIRIR MLIRBytecodeOpInterface MLIRFuncDialect MLIRInferTypeOpInterface
       MLIRSideEffectInterfaces)

ridgeline_add_library(RidgelineKernel MLIR
  SOURCES Kernel/Dialect.cpp
  LINK RidgelineGraph)

ridgeline_add_library(RidgelinePlan MLIR
  SOURCES Plan/Dialect.cpp Plan/LaunchOrder.cpp Plan/VerifyEntry.cpp
  LINK RidgelineKernel)
