ridgeline_add_unit_test(ReferenceTests
  SOURCES ConstantsTest.cpp EvaluateTest.cpp PagedAttentionTest.cpp PassValuesTest.cpp SampleTest.cpp
  LINK RidgelineLayout RidgelinePrecision MLIRParser)
target_compile_definitions(ReferenceTests PRIVATE
                           TRANSFORM_TESTS="${PROJECT_SOURCE_DIR}/test/lit/Transforms")
