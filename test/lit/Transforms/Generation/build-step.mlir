// RUN: ridgeline-opt %s --build-step --split-input-file --verify-diagnostics | FileCheck %s

// Two heads of queries share one of the cache, and a token sees the 5 keys up to its own.

#past = #graph.symbol<"past", 0:15:31>
!past = tensor<1x1x?x8xf16, #graph.dims<#past>>
!all = tensor<1x1x?x8xf16, #graph.dims<#past + 1>>
!turned = tensor<1x1x8x?xf16, #graph.dims<#past + 1>>
!scores = tensor<1x1x2x?xf16, #graph.dims<#past + 1>>
!keys = tensor<1x1x2x?xi32, #graph.dims<#past + 1>>

// CHECK-DAG:   #pages = #graph.symbol<"pages", 1:2:8>
// CHECK-DAG:   #rows = #graph.symbol<"rows", 0:1:4>
// CHECK-DAG:   #tokens = #graph.symbol<"tokens", 1:1:64>
// CHECK-LABEL: func.func @main
// CHECK-SAME:    {graph.name = "tokens", graph.value_range = array<i64: 0, 9>}
// CHECK-SAME:    {graph.name = "positions", graph.value_range = array<i64: 0, 31>}
// CHECK-SAME:    tensor<?x1x16x8xf8E4M3FN, #graph.dims<#pages>> {graph.name = "keys.0", graph.updated}
// CHECK-SAME:    {graph.name = "values.0", graph.updated}
// CHECK:         graph.gather {{.*}} : tensor<10x16xf16>[
// CHECK:         graph.gather {{.*}} : tensor<32x16xf16>[
// CHECK-COUNT-2: graph.quantize
// CHECK:         graph.paged_attention {{.*}} positions %arg1 pages %arg3[%arg1]
// CHECK:           graph.iota axis 2 : tensor<?x2x32xi32
// CHECK:           dense<-5>
// CHECK:           graph.compare gt
// CHECK:           graph.select
// CHECK:         graph.gather {{.*}} #graph.dims<#tokens>>[{{.*}} #graph.dims<#rows>>
// CHECK:         graph.norm {{.*}} #graph.dims<#rows>>
// CHECK:         graph.matmul {{.*}} -> tensor<?x10xf16, #graph.dims<#rows>>
// CHECK:         graph.sample
func.func @main(%id: tensor<1x1xi64> {graph.value_range = array<i64: 0, 9>}, %pastKeys: !past, %pastValues: !past)
    -> (tensor<1x10xf16>, !all, !all)
    attributes {graph.decoder = {context = 32, fp8_cache, sequences = 4, step_tokens = 64}} {
  %table = graph.mapped "w" at 0 : tensor<10x16xf16>
  %ids = graph.broadcast %id : tensor<1x1xi64> -> tensor<1x16xi64>
  %token = graph.gather %table[%ids] map [-1, 1] : tensor<10x16xf16>[tensor<1x16xi64>] -> tensor<1x16xf16>
  %places = graph.mapped "w" at 1024 : tensor<32x16xf16>
  %place = graph.slice %places starts <#past, 0> steps [1, 1] : tensor<32x16xf16> -> tensor<1x16xf16>
  %x = graph.binary add %token, %place : tensor<1x16xf16>
  %q = graph.reshape %x : tensor<1x16xf16> -> tensor<1x1x2x8xf16>
  %k = graph.slice %q starts <0, 0, 0, 0> steps [1, 1, 1, 1] : tensor<1x1x2x8xf16> -> tensor<1x1x1x8xf16>
  %v = graph.slice %q starts <0, 0, 1, 0> steps [1, 1, 1, 1] : tensor<1x1x2x8xf16> -> tensor<1x1x1x8xf16>
  %keys = graph.concat %pastKeys, %k axis 2 : !past, tensor<1x1x1x8xf16> -> !all
  %values = graph.concat %pastValues, %v axis 2 : !past, tensor<1x1x1x8xf16> -> !all
  %turned = graph.transpose %keys [0, 1, 3, 2] : !all -> !turned
  %products = graph.matmul %q, %turned : tensor<1x1x2x8xf16>, !turned -> !scores
  %key = graph.iota axis 3 : !keys
  %edge = graph.dim_values <#past - 5> : tensor<i32>
  %edges = graph.broadcast %edge : tensor<i32> -> !keys
  %near = graph.compare gt %key, %edges : !keys
  %never = graph.constant dense<0xFC00> : tensor<f16>
  %nevers = graph.broadcast %never : tensor<f16> -> !scores
  %scores = graph.select %near, %products, %nevers : !scores
  %shares = graph.softmax %scores : !scores
  %mixed = graph.matmul %shares, %values : !scores, !all -> tensor<1x1x2x8xf16>
  %flat = graph.reshape %mixed : tensor<1x1x2x8xf16> -> tensor<1x16xf16>
  %normal = graph.norm %flat epsilon 1.0e-5 : tensor<1x16xf16>
  %head = graph.mapped "w" at 4096 : tensor<16x10xf16>
  %logits = graph.matmul %normal, %head : tensor<1x16xf16>, tensor<16x10xf16> -> tensor<1x10xf16>
  return %logits, %keys, %values : tensor<1x10xf16>, !all, !all
}

// -----

// CHECK-LABEL: func.func @ordinary(%arg0: tensor<4xf32>)
// CHECK-NEXT:    return %arg0
func.func @ordinary(%x: tensor<4xf32>) -> tensor<4xf32> {
  return %x : tensor<4xf32>
}

// -----

#past = #graph.symbol<"past", 0:15:31>
!past = tensor<1x1x?x8xf16, #graph.dims<#past>>

func.func @odd(%id: tensor<1x1xi64> {graph.value_range = array<i64: 0, 9>}, %keys: !past) -> tensor<10xf16>
    attributes {graph.decoder = {context = 32}} {
  // expected-error @below {{it cannot take a token after 1 others: the past must be even}}
  graph.require <#past mod 2> equal <0>, "the past must be even"
  %logits = graph.mapped "w" at 0 : tensor<10xf16>
  return %logits : tensor<10xf16>
}

// -----

#past = #graph.symbol<"past", 0:15:31>
!past = tensor<1x1x?x8xf16, #graph.dims<#past>>

// expected-error @below {{no attention reads its past}}
func.func @unread(%id: tensor<1x1xi64> {graph.value_range = array<i64: 0, 9>}, %keys: !past) -> tensor<10xf16>
    attributes {graph.decoder = {context = 32}} {
  %logits = graph.mapped "w" at 0 : tensor<10xf16>
  return %logits : tensor<10xf16>
}
