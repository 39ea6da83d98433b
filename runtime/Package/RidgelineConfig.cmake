# find_package(Ridgeline) gives Ridgeline::runtime, which is shared, and Ridgeline::runtime_static.
# The scheduler above them is Ridgeline::generation and Ridgeline::generation_static.

include("${CMAKE_CURRENT_LIST_DIR}/RidgelineTargets.cmake")

foreach(_ridgeline_component IN LISTS Ridgeline_FIND_COMPONENTS)
  if(TARGET Ridgeline::${_ridgeline_component})
    set(Ridgeline_${_ridgeline_component}_FOUND TRUE)
  elseif(Ridgeline_FIND_REQUIRED_${_ridgeline_component})
    set(Ridgeline_FOUND FALSE)
    set(Ridgeline_NOT_FOUND_MESSAGE
        "It has no component '${_ridgeline_component}', only runtime, generation and their _static forms.")
  endif()
endforeach()
unset(_ridgeline_component)
