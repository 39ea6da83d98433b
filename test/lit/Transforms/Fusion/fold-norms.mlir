// RUN: ridgeline-opt %s --form-groups --fold-norms | FileCheck %s --implicit-check-not=kernel.group

!x = tensor<8x64xf16>
!w = tensor<64x64xf16>

// The gain is halved twice on its way into the weights, and the epilogue makes up for that.
// CHECK-LABEL: @layer_norm
// CHECK: kernel.group matmul
// CHECK: graph.matmul {{.*}} -> tensor<8x64xf32>
// CHECK-COUNT-2: graph.reduce mean
// CHECK: graph.unary rsqrt
// CHECK: graph.constant dense<4.0
// CHECK: graph.cast {{.*}}graph.unrounded
func.func @layer_norm(%x: !x) -> !x {
  %n = graph.norm centered %x epsilon 1.0e-5 : !x
  %three = graph.constant dense<3.0> : tensor<f16>
  %gain = graph.broadcast %three : tensor<f16> -> !x
  %h = graph.binary mul %n, %gain : !x
  %rows = graph.mapped "w" at 0 : !w
  %w = graph.transpose %rows [1, 0] : !w -> !w
  %y = graph.matmul %h, %w : !x, !w -> !x
  return %y : !x
}

// CHECK-LABEL: @residual
// CHECK: kernel.group row{{.*}}its result has other users
// CHECK: kernel.group matmul
func.func @residual(%x: !x, %w: !w) -> !x {
  %n = graph.norm %x epsilon 1.0e-5 : !x
  %p = graph.matmul %n, %w : !x, !w -> !x
  %y = graph.binary add %p, %n : !x
  return %y : !x
}

// The identity does not hold, so the matmul's blocks compute their rows as the norm's launch did.
// CHECK-LABEL: @quantized_rows
// CHECK: kernel.group matmul
// CHECK: graph.norm
// CHECK: %[[CODES:.*]] = graph.quantize
// CHECK: graph.matmul %[[CODES]]
!codes = tensor<8x64xi8>
!bytes = tensor<64x64xi8>
func.func @quantized_rows(%x: !x, %scale: !x, %rows: !bytes) -> tensor<8x64xi32> {
  %n = graph.norm %x epsilon 1.0e-5 : !x
  %q = graph.quantize %n, %scale : !x, !x -> !codes
  %w = graph.transpose %rows [1, 0] : !bytes -> !bytes
  %y = graph.matmul %q, %w : !codes, !bytes -> tensor<8x64xi32>
  return %y : tensor<8x64xi32>
}

// Likewise if the input may be too large for the narrow type.
// CHECK-LABEL: @wide_input
// CHECK: kernel.group matmul
// CHECK: graph.norm {{.*}} : tensor<8x64xf32>
func.func @wide_input(%x: tensor<8x64xf32>, %rows: !w) -> !x {
  %n = graph.norm %x epsilon 1.0e-5 : tensor<8x64xf32>
  %h = graph.cast %n : tensor<8x64xf32> -> !x
  %w = graph.transpose %rows [1, 0] : !w -> !w
  %y = graph.matmul %h, %w : !x, !w -> !x
  return %y : !x
}

// CHECK-LABEL: @centered_fp32
// CHECK: kernel.group matmul
// CHECK: graph.norm centered
!few = tensor<8x64xf32>
!wide = tensor<64x64xf32>
func.func @centered_fp32(%x: !few, %w: !wide) -> !few {
  %n = graph.norm centered %x epsilon 1.0e-5 : !few
  %y = graph.matmul %n, %w : !few, !wide -> !few
  return %y : !few
}

// CHECK-LABEL: @many_rows
// CHECK: kernel.group row{{.*}}would lose FP32's digits, and its rows are too many or too long
// CHECK: kernel.group matmul
func.func @many_rows(%x: !wide, %w: !wide) -> !wide {
  %n = graph.norm centered %x epsilon 1.0e-5 : !wide
  %y = graph.matmul %n, %w : !wide, !wide -> !wide
  return %y : !wide
}

// CHECK-LABEL: @many_blocks
// CHECK: kernel.group row{{.*}}quantized, and normalising the rows in every block would take
// CHECK: kernel.group matmul
!batch = tensor<32x2048xf16>
!head = tensor<2048x65536xi8>
func.func @many_blocks(%x: !batch, %rows: tensor<65536x2048xi8>) -> tensor<32x65536xf32> {
  %n = graph.norm %x epsilon 1.0e-5 : !batch
  %w = graph.transpose %rows [1, 0] : tensor<65536x2048xi8> -> !head
  %y = graph.matmul %n, %w : !batch, !head -> tensor<32x65536xf32>
  return %y : tensor<32x65536xf32>
}

// CHECK-LABEL: @computed_input
// CHECK: kernel.group row{{.*}}only rows that are in memory
// CHECK: kernel.group matmul
func.func @computed_input(%x: !few, %w: !wide) -> !few {
  %square = graph.binary mul %x, %x : !few
  %n = graph.norm centered %square epsilon 1.0e-5 : !few
  %y = graph.matmul %n, %w : !few, !wide -> !few
  return %y : !few
}

// CHECK-LABEL: @second_reduction
// CHECK: kernel.group row{{.*}}with elementwise ops after that
// CHECK: kernel.group matmul
func.func @second_reduction(%x: !few, %w: !wide) -> !few {
  %n = graph.norm centered %x epsilon 1.0e-5 : !few
  %again = graph.norm %n epsilon 1.0e-5 : !few
  %y = graph.matmul %again, %w : !few, !wide -> !few
  return %y : !few
}

// CHECK-LABEL: @large
// CHECK: kernel.group row{{.*}}reading the rows again there would take
// CHECK: kernel.group matmul
!large = tensor<4096x4096xf16>
func.func @large(%x: !large) -> !large {
  %n = graph.norm %x epsilon 1.0e-5 : !large
  %rows = graph.mapped "w" at 0 : !large
  %w = graph.transpose %rows [1, 0] : !large -> !large
  %y = graph.matmul %n, %w : !large, !large -> !large
  return %y : !large
}

// Another variant may fold it, so this one multiplies by the same weights.
// CHECK-LABEL: @large_variant
// CHECK: kernel.group row{{.*}}reading the rows again there would take
// CHECK-NOT: graph.binary
// CHECK: kernel.yield
// CHECK: kernel.group matmul
// CHECK: graph.matmul {{.*}} -> tensor<4096x4096xf32>
// CHECK: graph.constant dense<4.0
func.func @large_variant(%x: !large) -> !large attributes {graph.variant_size = #graph.expr<1>} {
  %n = graph.norm %x epsilon 1.0e-5 : !large
  %three = graph.constant dense<3.0> : tensor<f16>
  %gain = graph.broadcast %three : tensor<f16> -> !large
  %h = graph.binary mul %n, %gain : !large
  %rows = graph.mapped "w" at 0 : !large
  %w = graph.transpose %rows [1, 0] : !large -> !large
  %y = graph.matmul %h, %w : !large, !large -> !large
  return %y : !large
}
