// RUN: ridgeline-opt %s --propose-variants --split-input-file --mlir-print-local-scope | FileCheck %s --implicit-check-not=func.func

// CHECK: func.func @wide({{.*}}"rows", 1:16:256{{.*}}graph.variant_size
// CHECK: func.func @wide_at_1({{.*}}"rows", 1:1:256
// CHECK-NEXT: graph.unary exp {{.*}}"rows", 1:1:256
// CHECK: func.func @wide_at_4(
// CHECK: func.func @wide_at_64(
// CHECK: func.func @wide_at_256(
!t = tensor<?x8xf32, #graph.dims<#graph.symbol<"rows", 1:16:256>>>
func.func @wide(%x: !t) -> !t {
  %y = graph.unary exp %x : !t
  return %y : !t
}

// -----

// CHECK: func.func @narrow(
// CHECK-NOT: variant_size
// CHECK: return
!t = tensor<?x8xf32, #graph.dims<#graph.symbol<"rows", 12:16:24>>>
func.func @narrow(%x: !t) -> !t {
  %y = graph.unary exp %x : !t
  return %y : !t
}

// -----

// The symbols move together, and keep to their steps.
// CHECK: func.func @product(
// CHECK: func.func @product_at_4({{.*}}"batch", 1:2:4{{.*}}"width", 32:64:128 step 32
// CHECK: func.func @product_at_16(
!t = tensor<?x?xf32, #graph.dims<#graph.symbol<"batch", 1:1:4>, #graph.symbol<"width", 32:32:128 step 32>>>
func.func @product(%x: !t) -> !t {
  %y = graph.unary exp %x : !t
  return %y : !t
}

// -----

// The model refuses 64 and 256 rows.
// CHECK: func.func @required(
// CHECK: func.func @required_at_4(
#rows = #graph.symbol<"rows", 4:16:256>
!t = tensor<?x8xf32, #graph.dims<#rows>>
func.func @required(%x: !t) -> !t {
  graph.require <#rows> at_most <50>, "too many rows"
  %y = graph.unary exp %x : !t
  return %y : !t
}

// -----

// The rows grow with the tokens that bound them, and where they stop is a point. Nothing moves the pages.
// CHECK: func.func @step(
// CHECK: func.func @step_at_6({{.*}}"rows", 0:6:32{{.*}}"pages", 1:8:256
// CHECK: func.func @step_at_32({{.*}}"rows", 0:32:32{{.*}}graph.variant_bend
// CHECK: func.func @step_at_128({{.*}}"rows", 0:32:32
// CHECK: func.func @step_at_512({{.*}}"rows", 0:32:32{{.*}}"pages", 1:8:256
#tokens = #graph.symbol<"tokens", 1:1:512>
#rows = #graph.symbol<"rows", 0:1:32>
!t = tensor<?x8xf32, #graph.dims<#tokens>>
func.func @step(%x: !t, %wanted: tensor<?xi32, #graph.dims<#rows>>,
                %cache: tensor<?xf32, #graph.dims<#graph.symbol<"pages", 1:8:256>>>) -> !t {
  graph.require <#rows> at_most <#tokens>, "too many rows"
  %y = graph.unary exp %x : !t
  return %y : !t
}

// -----

// A symbol keeps its typical share of its bound in both directions, and an equal one stays equal.
// CHECK: func.func @shares(
// CHECK: func.func @shares_at_4({{.*}}"part", 1:1:64{{.*}}"twin", 4:4:64
// CHECK: func.func @shares_at_64({{.*}}"part", 1:16:64{{.*}}"twin", 4:64:64
#rows = #graph.symbol<"rows", 4:16:64>
#part = #graph.symbol<"part", 1:4:64>
#twin = #graph.symbol<"twin", 4:16:64>
!t = tensor<?x8xf32, #graph.dims<#rows>>
func.func @shares(%x: !t, %other: tensor<?x?xf32, #graph.dims<#part, #twin>>) -> !t {
  graph.require <#part> at_most <#rows>, "too large a part"
  graph.require <#rows> equal <#twin>, "the twins differ"
  %y = graph.unary exp %x : !t
  return %y : !t
}
