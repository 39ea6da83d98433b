# The Python package. Its extension holds the runtime and the scheduler; it compiles through the
# program.

find_package(Python 3.10 REQUIRED COMPONENTS Interpreter Development.Module
             OPTIONAL_COMPONENTS Development.SABIModule)
execute_process(COMMAND ${Python_EXECUTABLE} -m nanobind --cmake_dir
                OUTPUT_VARIABLE nanobind_folder OUTPUT_STRIP_TRAILING_WHITESPACE ERROR_QUIET)
find_package(nanobind REQUIRED CONFIG HINTS ${nanobind_folder})
find_path(RIDGELINE_DLPACK_INCLUDE_DIR dlpack/dlpack.h REQUIRED)

set(package ${PROJECT_BINARY_DIR}/python/ridgeline)

nanobind_add_module(ridgeline_python_runtime STABLE_ABI NB_DOMAIN ridgeline NB_SUPPRESS_WARNINGS
                    PROTECT_STACK native/Dlpack.cpp native/Execution.cpp native/Generation.cpp
                    native/Gpu.cpp native/Module.cpp native/SharedGenerator.cpp)
target_link_libraries(ridgeline_python_runtime PRIVATE ridgeline_generation_static
                      ridgeline_runtime_static ridgeline_engine_headers ridgeline_cuda_headers)
target_include_directories(ridgeline_python_runtime SYSTEM PRIVATE ${RIDGELINE_DLPACK_INCLUDE_DIR})
# The process may hold another release of the runtime, whose symbols must not mix with these.
target_link_options(ridgeline_python_runtime PRIVATE LINKER:--exclude-libs,ALL)
# The search path leads to the simulator.
set_target_properties(ridgeline_python_runtime PROPERTIES
                      OUTPUT_NAME _runtime LIBRARY_OUTPUT_DIRECTORY ${package}
                      BUILD_RPATH $ORIGIN/lib INSTALL_RPATH $ORIGIN/lib)

file(GLOB sources CONFIGURE_DEPENDS ridgeline/*.py ridgeline/*.pyi ridgeline/py.typed)
set(copies)
foreach(source IN LISTS sources)
  cmake_path(GET source FILENAME name)
  add_custom_command(OUTPUT ${package}/${name} DEPENDS ${source} COMMENT "Copying ${name}"
                     COMMAND ${CMAKE_COMMAND} -E copy ${source} ${package}/${name})
  list(APPEND copies ${package}/${name})
endforeach()

# In a wheel, the package's folder is the prefix of the program and its libraries.
file(MAKE_DIRECTORY ${package})
foreach(folder bin lib)
  file(CREATE_LINK ../../${folder} ${package}/${folder} SYMBOLIC)
endforeach()

add_custom_target(ridgeline_python ALL DEPENDS ${copies})
add_dependencies(ridgeline_python ridgeline_python_runtime)
foreach(part ridgeline ridgeline_sim)
  if(TARGET ${part})
    add_dependencies(ridgeline_python ${part})
  endif()
endforeach()

install(TARGETS ridgeline_python_runtime LIBRARY DESTINATION . COMPONENT python EXCLUDE_FROM_ALL)
install(FILES ${sources} DESTINATION . COMPONENT python EXCLUDE_FROM_ALL)
