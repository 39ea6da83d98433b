# Declares what TableGen makes of a dialect's <Name>Ops.td.
function(ridgeline_add_dialect_headers name)
  string(TOLOWER ${name} dialect)
  set(stem Dialect/${name}/${name})
  file(MAKE_DIRECTORY ${CMAKE_CURRENT_BINARY_DIR}/Dialect/${name})
  foreach(half "decls;h" "defs;cpp")
    list(POP_FRONT half what suffix)
    ridgeline_tablegen(${stem}Ops.td ${stem}Dialect.${suffix}.inc
                       -gen-dialect-${what} -dialect=${dialect})
    ridgeline_tablegen(${stem}Ops.td ${stem}Attrs.${suffix}.inc
                       -gen-attrdef-${what} -attrdefs-dialect=${dialect})
    ridgeline_tablegen(${stem}Ops.td ${stem}Ops.${suffix}.inc -gen-op-${what})
  endforeach()
endfunction()

# Enums are generated from a file of their own, since TableGen emits all that a file can see.
function(ridgeline_add_enum_headers stem)
  ridgeline_tablegen(${stem}.td ${stem}.h.inc -gen-enum-decls)
  ridgeline_tablegen(${stem}.td ${stem}.cpp.inc -gen-enum-defs)
endfunction()

ridgeline_add_dialect_headers(Graph)
ridgeline_add_enum_headers(Dialect/Graph/GraphEnums)
ridgeline_tablegen(Dialect/Graph/ControlOps.td Dialect/Graph/ControlOps.h.inc -gen-op-decls)
ridgeline_tablegen(Dialect/Graph/ControlOps.td Dialect/Graph/ControlOps.cpp.inc -gen-op-defs)
ridgeline_tablegen(Dialect/Graph/OrderingOps.td Dialect/Graph/OrderingOps.h.inc -gen-op-decls)
ridgeline_tablegen(Dialect/Graph/OrderingOps.td Dialect/Graph/OrderingOps.cpp.inc -gen-op-defs)
ridgeline_add_dialect_headers(Kernel)
ridgeline_add_enum_headers(Dialect/Kernel/KernelEnums)
ridgeline_tablegen(Dialect/Kernel/QuantizeOps.td Dialect/Kernel/QuantizeOps.h.inc -gen-op-decls)
ridgeline_tablegen(Dialect/Kernel/QuantizeOps.td Dialect/Kernel/QuantizeOps.cpp.inc -gen-op-defs)
foreach(stem Dialect/Graph/CustomOps Dialect/Graph/GenerationOps Dialect/Kernel/CustomOps
             Dialect/Kernel/PrefetchOps)
  ridgeline_tablegen(${stem}.td ${stem}.h.inc -gen-op-decls)
  ridgeline_tablegen(${stem}.td ${stem}.cpp.inc -gen-op-defs)
endforeach()
ridgeline_add_dialect_headers(Plan)
ridgeline_tablegen(Dialect/Plan/PlanOps.td Dialect/Plan/PlanTypes.h.inc
                   -gen-typedef-decls -typedefs-dialect=plan)
ridgeline_tablegen(Dialect/Plan/PlanOps.td Dialect/Plan/PlanTypes.cpp.inc
                   -gen-typedef-defs -typedefs-dialect=plan)
ridgeline_tablegen(Dialect/Kernel/KernelOps.td Dialect/Kernel/KernelTypes.h.inc
                   -gen-typedef-decls -typedefs-dialect=kernel)
ridgeline_tablegen(Dialect/Kernel/KernelOps.td Dialect/Kernel/KernelTypes.cpp.inc
                   -gen-typedef-defs -typedefs-dialect=kernel)

# Each stage declares its passes in <Stage>/Passes.td, and gets a register<Stage>Passes function.
file(GLOB_RECURSE pass_files CONFIGURE_DEPENDS RELATIVE ${CMAKE_CURRENT_SOURCE_DIR} Passes.td)
foreach(pass_file IN LISTS pass_files)
  cmake_path(GET pass_file PARENT_PATH folder)
  cmake_path(GET folder FILENAME stage)
  file(MAKE_DIRECTORY ${CMAKE_CURRENT_BINARY_DIR}/${folder})
  ridgeline_tablegen(${pass_file} ${folder}/Passes.h.inc -gen-pass-decls -name=${stage})
endforeach()
