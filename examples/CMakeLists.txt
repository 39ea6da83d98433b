# Programs that show how to use the runtime and its scheduler.

add_executable(run_engine run_engine.c)
target_link_libraries(run_engine PRIVATE Ridgeline::runtime)
add_executable(generate generate.c)
target_link_libraries(generate PRIVATE Ridgeline::generation)
set_target_properties(run_engine generate PROPERTIES C_STANDARD 99
                      RUNTIME_OUTPUT_DIRECTORY ${PROJECT_BINARY_DIR}/examples)
