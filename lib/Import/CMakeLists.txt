ridgeline_add_library(RidgelineOnnxReader
  SOURCES Reader/Decoder.cpp Reader/Files.cpp Reader/Functions.cpp Reader/Libonnx.cpp
          Reader/Tensors.cpp Reader/Wire.cpp Schedule.cpp Writer/Editor.cpp
  LINK RidgelineSupport)
target_include_directories(RidgelineOnnxReader PRIVATE .)
target_compile_options(RidgelineOnnxReader PRIVATE ${RIDGELINE_PASS_OPTIONS})
target_link_libraries(RidgelineOnnxReader PRIVATE ONNX::onnx ONNX::onnx_proto protobuf::libprotobuf)

ridgeline_add_library(RidgelineImport MLIR
  SOURCES Checks.cpp Control.cpp Dimensions.cpp Emission.cpp Emitter.cpp Evaluator.cpp Import.cpp
          Layers.cpp Measure.cpp Node.cpp Numbers.cpp Scaling.cpp Scope.cpp
          Carried.cpp Constants.cpp Decoder.cpp DecoderRoles.cpp FloatBits.cpp Frames.cpp
          Custom/Definition.cpp Custom/Formula.cpp Custom/Rule.cpp Custom/Source.cpp
          Writer/SaveQuantized.cpp
          Rules/Casts.cpp
          Rules/ControlFlow.cpp
          Rules/Einsum.cpp
          Rules/Elementwise.cpp
          Rules/Filters.cpp
          Rules/Fused.cpp
          Rules/FusedAttention.cpp
          Rules/Indexing.cpp
          Rules/IntegerProducts.cpp
          Rules/Interpolation.cpp
          Rules/Inverses.cpp
          Rules/Layers.cpp
          Rules/Matrices.cpp
          Rules/Mixers.cpp
          Rules/Orders.cpp
          Rules/PackedWeights.cpp
          Rules/QLinear.cpp
          Rules/Quantize.cpp
          Rules/Quantized.cpp
          Rules/Recurrent.cpp
          Rules/Reductions.cpp
          Rules/Regions.cpp
          Rules/Resize.cpp
          Rules/Rules.cpp
          Rules/Sampling.cpp
          Rules/Scatters.cpp
          Rules/Sequences.cpp
          Rules/Shapes.cpp
          Rules/Signals.cpp
          Rules/Sources.cpp
          Rules/Text.cpp
          Rules/Windows.cpp
  LINK RidgelineGraph)
target_include_directories(RidgelineImport PRIVATE .)
target_link_libraries(RidgelineImport PRIVATE RidgelineOnnxReader RidgelineReference)
