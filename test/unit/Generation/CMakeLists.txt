ridgeline_add_unit_test(SchedulerTest LINK ridgeline_engine_headers
  SOURCES SchedulerTest.cpp ${PROJECT_SOURCE_DIR}/generation/Scheduler.cpp)
target_include_directories(SchedulerTest PRIVATE
                           ${PROJECT_SOURCE_DIR}/generation ${PROJECT_SOURCE_DIR}/generation/include)

if(TARGET ridgeline_sim)
  ridgeline_add_unit_test(GeneratorTest SOURCES GeneratorTest.cpp ../Runtime/HostAllocations.cpp
    LINK ridgeline_test_engines ridgeline_generation ridgeline_sim ridgeline_cuda_headers)
endif()
