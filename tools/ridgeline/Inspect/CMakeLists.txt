# Describes engines. Inspect.h is the way in for other programs.

# The scripts are joined in this order, and the last one starts the page.
set(page report.html report.css charts.css dom.js format.js model.js chart.js table.js summary.js
         roofline.js times.js memory.js detail.js source.js main.js)
list(TRANSFORM page PREPEND ${CMAKE_CURRENT_SOURCE_DIR}/Page/)
ridgeline_embed(PageFiles.inc ${page})

ridgeline_add_library(RidgelineInspect
  SOURCES Choices.cpp Description.cpp Html.cpp Lifetimes.cpp Measurements.cpp Steps.cpp Subject.cpp
          Text.cpp View.cpp
  LINK RidgelineCompiler RidgelineOutput RidgelineTarget ridgeline_generation_static
       ridgeline_cuda_headers)
add_dependencies(RidgelineInspect generate_PageFiles_inc)
target_include_directories(RidgelineInspect PRIVATE ${CMAKE_CURRENT_BINARY_DIR})
target_compile_options(RidgelineInspect PRIVATE -O0)
