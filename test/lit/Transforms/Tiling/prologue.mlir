// DEFINE: %{gpu} = h100
// DEFINE: %{tile} = ridgeline-opt %s --form-groups=gpu=%{gpu} --fold-norms=gpu=%{gpu} \
// DEFINE:   --select-schedules=gpu=%{gpu} --expand-row-ops --tile-groups=gpu=%{gpu}
// RUN: %{tile} | FileCheck %s --check-prefixes=CHECK,EARLY --implicit-check-not=kernel.prefetch
// REDEFINE: %{gpu} = a100
// RUN: %{tile} | FileCheck %s --implicit-check-not=kernel.prefetch

// The gain is fetched whole and the weights by rows, but never the input.
// CHECK: kernel.func
// EARLY: kernel.prefetch {{.*}} pieces 16 stride 32 bytes 32 {{.*}} memref<?xf16>
// EARLY-NEXT: kernel.prefetch {{.*}} pieces 96 stride 256 bytes 256 per_block 32 : memref<?xi8>
// CHECK: kernel.closure "normalize"
// CHECK: math.rsqrt
// CHECK: kernel.yield {{.*}} : vector<8xf16>
// CHECK: "rl::RowBuffer<rl::Half, 256, 288,
// CHECK: "rl::MeasuredRows<rl::Half, true>"
// CHECK: "rl::ComputedRows"
// CHECK: kernel.mainloop "rl::unpackingSkinnyMatmul
!x = tensor<3x256xf16>
func.func @normalized(%x: !x) -> tensor<3x96xf32> {
  %n = graph.norm centered %x epsilon 1.0e-5 : !x
  %vector = graph.mapped "w" at 0 : tensor<256xf16>
  %gain = graph.broadcast %vector : tensor<256xf16> -> !x
  %h = graph.binary mul %n, %gain : !x
  %rows = graph.mapped "w" at 512 : tensor<96x256xi8>
  %w = graph.transpose %rows [1, 0] : tensor<96x256xi8> -> tensor<256x96xi8>
  %y = graph.matmul %h, %w : !x, tensor<256x96xi8> -> tensor<3x96xf32>
  return %y : tensor<3x96xf32>
}
