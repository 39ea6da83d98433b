ridgeline_add_unit_test(TargetTests
  SOURCES AttentionTest.cpp ByteMatmulTest.cpp DecodeMatmulTest.cpp GpuTest.cpp
          MatmulTest.cpp NarrowMatmulTest.cpp RooflineTest.cpp
  LINK RidgelineTarget)
