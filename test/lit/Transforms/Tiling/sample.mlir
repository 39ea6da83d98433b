// RUN: ridgeline-opt %s --split-input-file --verify-diagnostics --form-groups \
// RUN:   --selection-stage=gpu=h100 --tiling-stage=gpu=h100 -o %t
// RUN: FileCheck %s < %t
// RUN: ridgeline-opt %t --split-input-file -o /dev/null

// One row is spread over the GPU, and more rows share those blocks. No rows need none.
// CHECK: kernel.closure "loadLogits"
// CHECK: kernel.load {{.*}} {alignment = 8 : i64} : memref<?xf32> -> vector<8xf32>
// CHECK: kernel.mainloop "rl::sampleRows<128256, 8, 512>"
// CHECK: kernel.call sample {{.*}} grid <#rows * {{.*}}128 floordiv max(#rows, 1)
// CHECK-SAME: #kernel.workspace<524288>, #kernel.counters<256>
#rows = #graph.symbol<"rows", 0:1:256>
!logits = tensor<?x128256xf32, #graph.dims<#rows>>
!f32 = tensor<?xf32, #graph.dims<#rows>>
!i32 = tensor<?xi32, #graph.dims<#rows>>
!i64 = tensor<?xi64, #graph.dims<#rows>>
func.func @spread(%x: !logits, %t: !f32, %k: !i32, %p: !f32, %seeds: !i64) -> !i32 {
  %0 = graph.sample %x temperature %t top_k %k top_p %p seed %seeds
      : (!logits, !f32, !i32, !f32, !i64) -> !i32
  return %0 : !i32
}

// -----

// A cast and a shared setting fuse into the loads, and what follows into the epilogue.
// CHECK: kernel.load {{.*}} count {{.*}} -> vector<8xf16>
// CHECK: kernel.mainloop "rl::sampleRows<77, 8, 32>"
// CHECK: arith.extsi
// CHECK-LABEL: func.func @fused
// CHECK-NEXT: kernel.call sample {{.*}} grid <3>
// CHECK-NEXT: return
func.func @fused(%x: tensor<3x77xf16>, %t: tensor<f32>, %k: tensor<3xi32>, %p: tensor<3xf32>,
                 %seeds: tensor<3xi64>) -> tensor<3xi64> {
  %wide = graph.cast %x : tensor<3x77xf16> -> tensor<3x77xf32>
  %each = graph.broadcast %t : tensor<f32> -> tensor<3xf32>
  %0 = graph.sample %wide temperature %each top_k %k top_p %p seed %seeds
      : (tensor<3x77xf32>, tensor<3xf32>, tensor<3xi32>, tensor<3xf32>, tensor<3xi64>) -> tensor<3xi32>
  %1 = graph.cast %0 : tensor<3xi32> -> tensor<3xi64>
  return %1 : tensor<3xi64>
}

// -----

// Logits that are read twice must have the same bits, so arithmetic does not fuse.
// CHECK-LABEL: func.func @computed
// CHECK-NEXT: kernel.call loop {{.*}} the same bits
// CHECK-NEXT: kernel.call sample
func.func @computed(%x: tensor<1x77xf32>, %t: tensor<1xf32>, %k: tensor<1xi32>,
                    %seeds: tensor<1xi64>) -> tensor<1xi32> {
  %capped = graph.unary tanh %x : tensor<1x77xf32>
  %0 = graph.sample %capped temperature %t top_k %k top_p %t seed %seeds
      : (tensor<1x77xf32>, tensor<1xf32>, tensor<1xi32>, tensor<1xf32>, tensor<1xi64>) -> tensor<1xi32>
  return %0 : tensor<1xi32>
}

// -----

func.func @long(%x: tensor<1x524289xf32>, %t: tensor<1xf32>, %k: tensor<1xi32>,
                %seeds: tensor<1xi64>) -> tensor<1xi32> {
  // expected-error @+1 {{cannot sample from more than 524288 logits}}
  %0 = graph.sample %x temperature %t top_k %k top_p %t seed %seeds
      : (tensor<1x524289xf32>, tensor<1xf32>, tensor<1xi32>, tensor<1xf32>, tensor<1xi64>) -> tensor<1xi32>
  return %0 : tensor<1xi32>
}
