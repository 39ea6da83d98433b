# Each stage is a library named Ridgeline<Stage>.
set(libraries "")
foreach(stage Simplify Precision Generation Layout Fusion Selection Tiling Memory)
  if(EXISTS ${CMAKE_CURRENT_SOURCE_DIR}/${stage}/CMakeLists.txt)
    add_subdirectory(${stage})
    list(APPEND libraries Ridgeline${stage})
  endif()
endforeach()
set(RIDGELINE_STAGE_LIBRARIES ${libraries} CACHE INTERNAL "")
