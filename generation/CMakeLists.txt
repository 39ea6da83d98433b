# The scheduler for generation engines. It calls only the runtime's public interface.

add_library(ridgeline_generation_objects OBJECT Api.cpp Executor.cpp Interface.cpp Scheduler.cpp)
# runtime/ is there for the headers that turn exceptions into statuses.
target_include_directories(ridgeline_generation_objects PUBLIC
                           include ${PROJECT_SOURCE_DIR}/runtime ${PROJECT_SOURCE_DIR}/runtime/include)

add_library(ridgeline_generation SHARED $<TARGET_OBJECTS:ridgeline_generation_objects>)
add_library(ridgeline_generation_static STATIC $<TARGET_OBJECTS:ridgeline_generation_objects>)
foreach(form "" _static)
  set(library ridgeline_generation${form})
  target_include_directories(${library} INTERFACE
                             $<BUILD_INTERFACE:${CMAKE_CURRENT_SOURCE_DIR}/include>)
  target_link_libraries(${library} PUBLIC ridgeline_runtime${form} PRIVATE pthread)
  set_target_properties(${library} PROPERTIES OUTPUT_NAME ridgeline_generation
                        EXPORT_NAME generation${form} LINKER_LANGUAGE CXX)
  add_library(Ridgeline::generation${form} ALIAS ${library})
endforeach()
set(exports ${PROJECT_SOURCE_DIR}/runtime/Exports.map)
target_link_options(ridgeline_generation PRIVATE
                    LINKER:--version-script=${exports} LINKER:--no-undefined)
set_target_properties(ridgeline_generation PROPERTIES LINK_DEPENDS ${exports} INSTALL_RPATH $ORIGIN
                      VERSION ${PROJECT_VERSION} SOVERSION ${PROJECT_VERSION_MAJOR})

install(TARGETS ridgeline_generation ridgeline_generation_static EXPORT Ridgeline
        LIBRARY COMPONENT runtime
        ARCHIVE COMPONENT runtime
        INCLUDES DESTINATION ${CMAKE_INSTALL_INCLUDEDIR})
install(DIRECTORY include/ TYPE INCLUDE COMPONENT runtime)
configure_file(ridgeline-generation.pc.in ridgeline-generation.pc @ONLY)
install(FILES ${CMAKE_CURRENT_BINARY_DIR}/ridgeline-generation.pc
        DESTINATION ${CMAKE_INSTALL_LIBDIR}/pkgconfig COMPONENT runtime)
