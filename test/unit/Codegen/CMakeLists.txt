ridgeline_add_unit_test(NvrtcTests
  SOURCES NvrtcTest.cpp
  LINK RidgelineNvrtc)

if(TARGET ridgeline_sim)
  ridgeline_add_unit_test(MainloopTests
    SOURCES
      BlockScaledMainloopTest.cpp
      ByteMainloopTest.cpp
      MainloopHarness.cpp
      MainloopKernel.cpp
      MainloopOperands.cpp
      MainloopTest.cpp
      Tcgen05BlockScaledMainloopTest.cpp
      Tcgen05MainloopTest.cpp
      TmaMmaSyncMainloopTest.cpp
      UnpackingMainloopTest.cpp
    LINK RidgelineNvrtc RidgelineTarget ridgeline_sim)
  target_include_directories(MainloopTests PRIVATE ${PROJECT_SOURCE_DIR}/lib/Target
    ${PROJECT_SOURCE_DIR}/runtime)
  target_compile_definitions(MainloopTests PRIVATE
    RIDGELINE_TEST_CACHE="${CMAKE_CURRENT_BINARY_DIR}/kernel-cache")

  ridgeline_add_unit_test(PagedAttentionTests
    SOURCES PagedAttentionTest.cpp PagedHarness.cpp
    LINK RidgelineCuda RidgelineEngine RidgelinePipeline MLIRParser ridgeline_runtime ridgeline_sim)
  target_compile_definitions(PagedAttentionTests PRIVATE
    RIDGELINE_TEST_CACHE="${CMAKE_CURRENT_BINARY_DIR}/kernel-cache")
endif()
