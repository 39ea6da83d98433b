# The `ridgeline` program.

find_package(CLI11 REQUIRED CONFIG)
find_package(ZLIB REQUIRED)

# Tensor files are a library of their own, so that tests and fuzzers can reach their parsers.
ridgeline_add_library(RidgelineTensorFiles
  SOURCES Failure.cpp Tensors/Conversion.cpp Tensors/Npy.cpp Tensors/Npz.cpp
          Tensors/SeededInputs.cpp Tensors/SeededStep.cpp Tensors/Tensor.cpp
          Tensors/TensorFiles.cpp Tensors/TensorProto.cpp
  LINK ridgeline_engine_writer ONNX::onnx_proto protobuf::libprotobuf ZLIB::ZLIB)
target_include_directories(RidgelineTensorFiles PUBLIC ${CMAKE_CURRENT_SOURCE_DIR})

ridgeline_add_library(RidgelineOutput SOURCES Console.cpp Json.cpp Names.cpp
                      LINK RidgelineTensorFiles)
target_compile_options(RidgelineOutput PRIVATE -O0)
add_subdirectory(Inspect)

add_executable(ridgeline
  Bench.cpp Calibration.cpp CommandLine.cpp Compile.cpp CompileJson.cpp CompilerBridge.cpp
  Counters.cpp GivenTensors.cpp Gpus.cpp Inspect.cpp Main.cpp Run.cpp Session.cpp
  Timing.cpp Tournament.cpp Trace/Elements.cpp Trace/Report.cpp Trace/Trace.cpp Tune.cpp
  Verify.cpp)
target_sources(ridgeline PRIVATE
  Exec/Build.cpp Exec/Exec.cpp Exec/ForeignFlags.cpp Exec/Inputs.cpp Exec/Log.cpp Exec/Options.cpp
  Exec/Queries.cpp Exec/Reports.cpp OutputPaths.cpp
  Generation/Bench.cpp Generation/Generate.cpp Generation/GenerationSession.cpp
  Generation/Verify.cpp)
target_link_libraries(ridgeline PRIVATE
  RidgelineCompiler RidgelineSupport RidgelineTarget RidgelineTensorFiles ridgeline_runtime_static
  RidgelineInspect ridgeline_generation_static ridgeline_cuda_headers CLI11::CLI11)
# The program only drives the libraries, so it is built for a short build.
target_compile_options(ridgeline PRIVATE -O0)
if(TARGET ridgeline_sim)
  add_dependencies(ridgeline ridgeline_sim)
endif()
