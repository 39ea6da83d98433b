// RUN: ridgeline-opt %s --split-input-file --verify-diagnostics --fusion-stage=gpu=h100 \
// RUN:   --selection-stage=gpu=h100 --tiling-stage=gpu=h100 --memory-stage=gpu=h100 -o %t
// RUN: FileCheck %s < %t
// RUN: ridgeline-opt %t --split-input-file --print-cuda -o /dev/null | FileCheck %s --check-prefix=CUDA

// Queries, keys and values are read where the product left them, and the scale is free. The grid
// depends on the symbols alone.
// CHECK: kernel.closure "score"
// CHECK-NEXT: ^bb0({{.*}}, %[[PRODUCTS:[^:]*]]: vector<2xf32>):
// CHECK-NEXT: kernel.yield %[[PRODUCTS]]
// CHECK: kernel.mainloop "rl::pagedAttention<{{.*}}.groups = 4, .scale = 0.125f, .diagonal = rl::Diagonal::Ends{{.*}}rl::MmaSyncProducts>"{{.*}}kernel.awaits_itself
// CHECK: plan.entry @merged
// CHECK: plan.input "keys" updated
// CHECK: plan.launch matmul
// CHECK-NOT: plan.launch
// CHECK: plan.launch paged_attention {{.*}} early grid <2 * ((3 * #sequences + #tokens) floordiv 4) *
// CHECK-SAME: #kernel.workspace
// CHECK-NOT: plan.launch

// The caches are neither const nor restricted, unlike the tables. The mainloop has the only wait.
// CUDA: void paged_attention_{{[0-9a-f]*}}(const rl::Half* {{[a-z0-9]*}}, rl::Half* {{[a-z0-9]*}}, rl::Half* {{[a-z0-9]*}}, const int *__restrict__
// CUDA-NOT: awaitEarlierLaunches
// CUDA: rl::pagedAttention
#tokens = #graph.symbol<"tokens", 1:1:512>
#sequences = #graph.symbol<"sequences", 1:1:32>
#pages = #graph.symbol<"pages", 1:256:4000000>
!x = tensor<?x64xf16, #graph.dims<#tokens>>
!w = tensor<64x768xf16>
!flat = tensor<?x768xf16, #graph.dims<#tokens>>
!heads = tensor<?x12x64xf16, #graph.dims<#tokens>>
!q = tensor<?x8x64xf16, #graph.dims<#tokens>>
!k = tensor<?x2x64xf16, #graph.dims<#tokens>>
!cache = tensor<?x2x16x64xf16, #graph.dims<#pages>>
!starts = tensor<?xi32, #graph.dims<#sequences + 1>>
!positions = tensor<?xi32, #graph.dims<#tokens>>
!table = tensor<?x256xi32, #graph.dims<#sequences>>
!s = tensor<?x8x4096xf32, #graph.dims<#tokens>>
func.func @merged(%x: !x {graph.name = "x"}, %w: !w {graph.name = "w"},
                  %keys: !cache {graph.name = "keys", graph.updated},
                  %values: !cache {graph.name = "values", graph.updated},
                  %starts: !starts {graph.name = "starts"}, %at: !positions {graph.name = "positions"},
                  %table: !table {graph.name = "page_table"}) -> (!q {graph.name = "y"}) {
  %flat = graph.matmul %x, %w : !x, !w -> !flat
  %heads = graph.reshape %flat : !flat -> !heads
  %q = graph.slice %heads starts <0, 0, 0> steps [1, 1, 1] : !heads -> !q
  %k = graph.slice %heads starts <0, 8, 0> steps [1, 1, 1] : !heads -> !k
  %v = graph.slice %heads starts <0, 10, 0> steps [1, 1, 1] : !heads -> !k
  %y = graph.paged_attention %q, %k, %v cache %keys, %values starts %starts positions %at
      pages %table [] : (!q, !k, !k, !cache, !cache, !starts, !positions, !table) -> !q {
  ^bb0(%p: !s):
    %eighth = graph.constant dense<0.125> : tensor<f32>
    %scale = graph.broadcast %eighth : tensor<f32> -> !s
    %s = graph.binary mul %p, %scale : !s
    graph.yield %s : !s
  }
  return %y : !q
}

// -----

// FP32 runs on the FMA units. Positions that a launch computes cannot be read before the wait.
// CHECK: kernel.mainloop "rl::pagedAttention<{{.*}}rl::FmaProducts>"
// CHECK-NOT: kernel.awaits_itself
// CHECK: plan.entry @computed_positions
// CUDA: void paged_attention_
// CUDA-NEXT: rl::awaitEarlierLaunches();
!q = tensor<1x2x6xf32>
!cache = tensor<4x2x16x6xf32>
!one = tensor<1xi32>
!starts = tensor<2xi32>
!table = tensor<1x4xi32>
!s = tensor<1x2x64xf32>
func.func @computed_positions(%q: !q {graph.name = "q"}, %keys: !cache {graph.name = "keys", graph.updated},
                              %values: !cache {graph.name = "values", graph.updated},
                              %starts: !starts {graph.name = "starts"}, %n: !one {graph.name = "n"},
                              %table: !table {graph.name = "page_table"}) -> (!q {graph.name = "y"}) {
  %at = graph.unary abs %n : !one
  %y = graph.paged_attention %q, %q, %q cache %keys, %values starts %starts positions %at
      pages %table [] : (!q, !q, !q, !cache, !cache, !starts, !one, !table) -> !q {
  ^bb0(%p: !s):
    graph.yield %p : !s
  }
  return %y : !q
}

// -----

// The epilogue quantizes in blocks.
// CHECK: kernel.all_reduce max {{.*}} over 2
// CHECK: plan.entry @blocks
// CHECK: plan.launch paged_attention
// CHECK-NOT: plan.launch
!q = tensor<1x2x32xf16>
!cache = tensor<4x2x16x32xf16>
!one = tensor<1xi32>
!starts = tensor<2xi32>
!table = tensor<1x4xi32>
!s = tensor<1x2x64xf32>
!blocks = tensor<1x4x16xf16>
!peaks = tensor<1x4x1xf16>
!codes = tensor<1x4x16xf4E2M1FN>
func.func @blocks(%q: !q {graph.name = "q"}, %keys: !cache {graph.name = "keys", graph.updated},
                  %values: !cache {graph.name = "values", graph.updated},
                  %starts: !starts {graph.name = "starts"}, %at: !one {graph.name = "positions"},
                  %table: !table {graph.name = "page_table"})
    -> (!codes {graph.name = "codes"}, !peaks {graph.name = "scales"}) {
  %y = graph.paged_attention %q, %q, %q cache %keys, %values starts %starts positions %at
      pages %table [] : (!q, !q, !q, !cache, !cache, !starts, !one, !table) -> !q {
  ^bb0(%p: !s):
    graph.yield %p : !s
  }
  %blocks = graph.reshape %y : !q -> !blocks
  %sizes = graph.unary abs %blocks : !blocks
  %peaks = graph.reduce max %sizes axes [2] : !blocks -> !peaks
  %scales = graph.broadcast %peaks : !peaks -> !blocks
  %codes = graph.quantize %blocks, %scales : !blocks, !blocks -> !codes
  return %codes, %peaks : !codes, !peaks
}

// -----

!q = tensor<1x2x8xf16>
!cache = tensor<4x2x16x8xf16>
!one = tensor<1xi32>
!starts = tensor<2xi32>
!table = tensor<1x4xi32>
!s = tensor<1x2x64xf32>
func.func @read_only(%q: !q, %keys: !cache {graph.updated}, %values: !cache, %starts: !starts,
                     %at: !one, %table: !table) -> !q {
  // expected-error @+1 {{needs caches that are updated inputs with no other use}}
  %y = graph.paged_attention %q, %q, %q cache %keys, %values starts %starts positions %at
      pages %table [] : (!q, !q, !q, !cache, !cache, !starts, !one, !table) -> !q {
  ^bb0(%p: !s):
    graph.yield %p : !s
  }
  return %y : !q
}
