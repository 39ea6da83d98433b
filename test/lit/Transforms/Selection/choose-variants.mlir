// DEFINE: %{fused} = ridgeline-opt %s --split-input-file --propose-variants --form-groups --fold-norms --mlir-print-local-scope
// RUN: %{fused} --choose-variants=most=3 | FileCheck %s --implicit-check-not=func.func
// RUN: %{fused} --choose-variants=most=1 | FileCheck %s --check-prefix=ONE --implicit-check-not=variant_size

// One row wants the norm in its matmul, and thousands want large tiles and no second read.
// CHECK: func.func @layer({{.*}}graph.variant_limit
// CHECK-NOT: kernel.group row
// CHECK: func.func @layer_at_{{.*}}graph.variant_limit
// CHECK: func.func @layer_at_
// CHECK-NOT: variant_limit
// CHECK: kernel.group row{{.*}}reading the rows again
// ONE: func.func @layer(
#rows = #graph.symbol<"rows", 1:1:4096>
!x = tensor<?x4096xf16, #graph.dims<#rows>>
!w = tensor<4096x4096xf16>
func.func @layer(%x: !x) -> !x {
  %n = graph.norm %x epsilon 1.0e-5 : !x
  %rows = graph.mapped "w" at 0 : !w
  %w = graph.transpose %rows [1, 0] : !w -> !w
  %y = graph.matmul %n, %w : !x, !w -> !x
  return %y : !x
}

// -----

// One schedule serves every size.
// CHECK: func.func @pointwise(
// CHECK-NOT: variant_size
// CHECK: return
!t = tensor<?x8xf32, #graph.dims<#graph.symbol<"rows", 1:16:256>>>
func.func @pointwise(%x: !t) -> !t {
  %y = graph.unary exp %x : !t
  return %y : !t
}

// -----

// The bend comes before the other sizes between the ends.
// CHECK: func.func @step({{.*}}graph.variant_limit
// CHECK: func.func @step_at_64({{.*}}"rows", 0:64:64{{.*}}attributes {graph.variant_limit
// CHECK: func.func @step_at_4096({{.*}}"rows", 0:64:64
// ONE: func.func @step(
#tokens = #graph.symbol<"tokens", 1:1:4096>
#rows = #graph.symbol<"rows", 0:1:64>
!x = tensor<?x4096xf16, #graph.dims<#tokens>>
!last = tensor<?x4096xf16, #graph.dims<#rows>>
!w = tensor<4096x4096xf16>
func.func @step(%x: !x, %last: !last) -> (!x, !last) {
  graph.require <#rows> at_most <#tokens>, "too many rows"
  %stored = graph.mapped "w" at 0 : !w
  %w = graph.transpose %stored [1, 0] : !w -> !w
  %y = graph.matmul %x, %w : !x, !w -> !x
  %z = graph.matmul %y, %w : !x, !w -> !x
  %head = graph.matmul %last, %w : !last, !w -> !last
  return %z, %head : !x, !last
}
