ridgeline_add_library(RidgelineReference MLIR
  SOURCES Constants.cpp Control.cpp Convert.cpp Elementwise.cpp Evaluate.cpp
          Interpreter.cpp Minifloat.cpp
          Movement.cpp Ordering.cpp PagedAttention.cpp Products.cpp Quantize.cpp Reductions.cpp
          Sampling.cpp Tensor.cpp
  LINK RidgelineGraph)
# Every weight and sample passes through these loops, so unlike the passes they must be vectorised.
set_source_files_properties(Convert.cpp Elementwise.cpp Minifloat.cpp Products.cpp Quantize.cpp
                            Reductions.cpp Tensor.cpp
                            PROPERTIES COMPILE_OPTIONS -O2 SKIP_PRECOMPILE_HEADERS ON)

# ridgeline_add_float_product(<function> <compiler option>...)
function(ridgeline_add_float_product function)
  add_library(ridgeline_${function} OBJECT FloatProduct.cpp)
  target_compile_definitions(ridgeline_${function} PRIVATE
                             RIDGELINE_MULTIPLY=${function} Eigen=Eigen_${function})
  target_compile_options(ridgeline_${function} PRIVATE -O2 ${ARGN})
  target_link_libraries(ridgeline_${function} PRIVATE Eigen3::Eigen)
  target_sources(RidgelineReference PRIVATE $<TARGET_OBJECTS:ridgeline_${function}>)
endfunction()
ridgeline_add_float_product(multiplyPortably)
if(CMAKE_SYSTEM_PROCESSOR MATCHES "x86_64|AMD64")
  ridgeline_add_float_product(multiplyWithAvx2 -mavx2 -mfma)
  ridgeline_add_float_product(multiplyWithAvx512 -mavx512f -mavx512dq -mfma)
endif()
