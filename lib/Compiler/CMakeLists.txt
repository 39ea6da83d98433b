ridgeline_add_library(RidgelinePipeline MLIR
  SOURCES Pipeline.cpp
  LINK RidgelinePlan MLIRArithDialect MLIREmitCDialect MLIRFuncDialect MLIRMathDialect
       MLIRSCFDialect MLIRPass
       ${RIDGELINE_STAGE_LIBRARIES})

ridgeline_add_library(RidgelineCompiler MLIR
  SOURCES Compiler.cpp CustomOps.cpp Diagnostics.cpp Dump.cpp Estimates.cpp EvaluateModel.cpp
          Generation.cpp HostTensors.cpp LaunchReferences.cpp Quantization.cpp Reimport.cpp
          TargetBuild.cpp Tuning.cpp TuningAttr.cpp
  LINK RidgelineCuda RidgelineEngine RidgelineImport RidgelinePipeline RidgelineQuantize
       RidgelineReference)
