// RUN: ridgeline-opt %s --simplify-ops | FileCheck %s

#n = #graph.symbol<"n", 1:200:256>
#m = #graph.symbol<"m", 1:32:32>
!keys = tensor<?xi64, #graph.dims<#n>>
!flags = tensor<?xi1, #graph.dims<#n>>
!bytes = tensor<?xi8, #graph.dims<#m>>
!few = tensor<?xi1, #graph.dims<#m>>

// The last token sees every key, but not every key is before it.
// CHECK-LABEL: func.func @causal
// CHECK:         %[[TRUE:.*]] = graph.constant dense<true>
// CHECK:         %[[ALL:.*]] = graph.broadcast %[[TRUE]]
// CHECK:         %[[SOME:.*]] = graph.compare lt
// CHECK:         return %[[ALL]], %[[SOME]]
func.func @causal(%sized: !keys) -> (!flags, !flags) {
  %key = graph.iota axis 0 : !keys
  %past = graph.dim_values <#n - 1> : tensor<i64>
  %pasts = graph.broadcast %past : tensor<i64> -> !keys
  %all = graph.compare le %key, %pasts : !keys
  %some = graph.compare lt %key, %pasts : !keys
  return %all, %some : !flags, !flags
}

// An index that comes from data may be out of range, which the gather must report.
// CHECK-LABEL: func.func @gathers
// CHECK:         %[[ONES:.*]] = graph.broadcast
// CHECK:         %[[CHECKED:.*]] = graph.gather %[[ONES]][%arg0]
// CHECK:         return %[[ONES]], %[[CHECKED]]
func.func @gathers(%data: !keys) -> (!keys, !keys) {
  %one = graph.constant dense<1> : tensor<i64>
  %ones = graph.broadcast %one : tensor<i64> -> !keys
  %key = graph.iota axis 0 : !keys
  %known = graph.gather %ones[%key] map [-1] : !keys[!keys] -> !keys
  %unknown = graph.gather %ones[%data] map [-1] : !keys[!keys] -> !keys
  return %known, %unknown : !keys, !keys
}

// 31 + 100 wraps in 8 bits.
// CHECK-LABEL: func.func @wraps
// CHECK:         graph.compare gt
func.func @wraps(%sized: !bytes) -> !few {
  %key = graph.iota axis 0 : !bytes
  %step = graph.constant dense<100> : tensor<i8>
  %steps = graph.broadcast %step : tensor<i8> -> !bytes
  %sum = graph.binary add %key, %steps : !bytes
  %greater = graph.compare gt %sum, %key : !bytes
  return %greater : !few
}
