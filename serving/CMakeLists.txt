# The backend for Triton Inference Server. It holds its own copy of the runtime and the scheduler.

find_package(nlohmann_json 3.11 REQUIRED)

# What calls nothing in the server, and so can be tested without one.
add_library(ridgeline_serving STATIC BatchRunner.cpp Configuration.cpp GenerationConfiguration.cpp)
target_include_directories(ridgeline_serving PUBLIC . ${PROJECT_SOURCE_DIR}/runtime)
target_link_libraries(ridgeline_serving PUBLIC
                      ridgeline_generation_static Ridgeline::runtime_static nlohmann_json::nlohmann_json)

# The server loads BACKENDS/NAME/libtriton_NAME.so, and supplies the symbols that it leaves open.
add_library(triton_ridgeline MODULE Backend.cpp Exchange.cpp GenerationInstance.cpp
            GenerationRequest.cpp Model.cpp Server.cpp ServerRequest.cpp)
target_link_libraries(triton_ridgeline PRIVATE ridgeline_serving)
set(exports ${CMAKE_CURRENT_SOURCE_DIR}/Exports.map)
target_link_options(triton_ridgeline PRIVATE LINKER:--version-script=${exports})
set_target_properties(triton_ridgeline PROPERTIES LINK_DEPENDS ${exports})

# The folder is laid out for the server's own prefix, so only `--component triton` installs it.
set(libraries triton_ridgeline)
if(TARGET ridgeline_sim)
  add_dependencies(triton_ridgeline ridgeline_sim)
  list(APPEND libraries ridgeline_sim)
endif()
install(TARGETS ${libraries}
        LIBRARY DESTINATION backends/ridgeline COMPONENT triton EXCLUDE_FROM_ALL)
