// RUN: ridgeline-opt %s --start-launches-early=gpu=h100 | FileCheck %s
// RUN: ridgeline-opt %s --start-launches-early=gpu=l40s | FileCheck %s --check-prefix=ADA

// ADA-NOT: {{await_earlier|admit_later| early }}

#n = #graph.symbol<"n", 0:4:8>
#cost = #kernel.cost<flops = 0, bytes = 0, bound = "latency", nanoseconds = 0>
kernel.func @k attributes {threads = 32} { kernel.yield }

// The wait covers the arena, but not the model's input. The signal follows it.
// CHECK-LABEL: kernel.func @middle
// CHECK-NEXT: ^bb0(%{{.*}}: memref<?xf32>, %[[IN:.*]]: memref<?xf32>, %[[OUT:.*]]: memref<?xf32>)
// CHECK-NEXT: kernel.await_earlier %[[IN]], %[[OUT]] :
// CHECK-NEXT: kernel.admit_later
// CHECK-NEXT: kernel.yield
kernel.func @middle attributes {threads = 32} {
^bb0(%x: memref<?xf32>, %in: memref<?xf32>, %out: memref<?xf32>):
  kernel.yield
}

// CHECK-LABEL: kernel.func @matmul
// CHECK-NOT: kernel.await_earlier
// CHECK: kernel.mainloop
// CHECK-NEXT: ^bb0
// CHECK-NEXT: kernel.admit_later
kernel.func @matmul attributes {threads = 32} {
  %size = arith.constant 1 : i32
  kernel.mainloop "multiply" from "Multiply.cuh"(%size : i32) epilogue {
  ^bb0(%batch: i32, %row: i32, %column: i32, %sums: vector<8xf32>):
  }
  kernel.yield
}

// A mainloop that stores its epilogue's values signals by itself.
// CHECK-LABEL: kernel.func @storing
// CHECK-NOT: kernel.admit_later
kernel.func @storing attributes {threads = 32} {
  %size = arith.constant 1 : i32
  kernel.mainloop "multiply" from "Multiply.cuh"(%size : i32) epilogue {
  ^bb0(%batch: i32, %row: i32, %column: i32, %sums: vector<8xf32>, %values: memref<?xf16>):
  }
  kernel.yield
}

// Prefetches precede the wait. A mainloop that waits for memory admits such a launch at once.
// CHECK-LABEL: kernel.func @decoding
// CHECK-NEXT: ^bb0
// CHECK-NEXT: kernel.prefetch
// CHECK-NEXT: kernel.await_earlier
// CHECK-NEXT: kernel.admit_later
// CHECK-NEXT: kernel.mainloop
kernel.func @decoding attributes {threads = 32} {
^bb0(%weights: memref<?xf32>):
  kernel.prefetch %weights pieces 2 stride 128 bytes 64 per_block 1 : memref<?xf32>
  kernel.mainloop "multiply" from "Multiply.cuh"(%weights : memref<?xf32>) epilogue {
  ^bb0(%batch: i32, %row: i32, %column: i32, %sums: vector<8xf32>):
  }
  kernel.yield
}

// One that keeps its SMs busy does not.
// CHECK-LABEL: kernel.func @busy
// CHECK-NOT: kernel.admit_later
// CHECK: kernel.mainloop
// CHECK-NEXT: ^bb0
// CHECK-NEXT: kernel.admit_later
kernel.func @busy attributes {threads = 32} {
  %size = arith.constant 1 : i32
  kernel.mainloop "multiply" from "Multiply.cuh"(%size : i32) epilogue {
  ^bb0(%batch: i32, %row: i32, %column: i32, %sums: vector<8xf32>):
  }
  kernel.yield
}

// Nor does one whose wait is still to come.
// CHECK-LABEL: kernel.func @patient
// CHECK-NOT: kernel.admit_later
// CHECK: kernel.mainloop
// CHECK-NEXT: ^bb0
// CHECK-NEXT: kernel.admit_later
kernel.func @patient attributes {threads = 32} {
  %size = arith.constant 1 : i32
  kernel.mainloop "attend" from "Attend.cuh"(%size : i32) {kernel.awaits_itself} epilogue {
  ^bb0(%batch: i32, %row: i32, %column: i32, %sums: vector<8xf32>):
  }
  kernel.yield
}

// CHECK-LABEL: plan.entry @decode
// CHECK-COUNT-4: early grid
#computing = #kernel.cost<flops = 0, bytes = 0, bound = "compute", nanoseconds = 0>
plan.entry @decode {
  %data = graph.mapped "w" at 0 : tensor<64xf32>
  %w = plan.weight %data : tensor<64xf32>
  %0 = plan.launch matmul @busy reads() writes() grid <1> arguments [] {cost = #computing, schedule = {}}
  %1 = plan.launch matmul @decoding reads(%w) writes() after(%0) grid <1> arguments [#kernel.address<0>] {cost = #cost, schedule = {}}
  %again = plan.launch matmul @decoding reads(%w) writes() after(%1) grid <1> arguments [#kernel.address<0>] {cost = #cost, schedule = {}}
  %2 = plan.launch matmul @patient reads() writes() after(%again) grid <1> arguments [] {cost = #cost, schedule = {}}
  %3 = plan.launch matmul @decoding reads(%w) writes() after(%2) grid <1> arguments [#kernel.address<0>] {cost = #cost, schedule = {}}
}

// CHECK-LABEL: plan.entry @stored
// CHECK: early grid
plan.entry @stored {
  %0 = plan.launch matmul @storing reads() writes() grid <1> arguments [] {cost = #cost, schedule = {}}
  %1 = plan.launch loop @k reads() writes() after(%0) grid <1> arguments [] {cost = #cost, schedule = {}}
}

// CHECK-LABEL: plan.entry @chain
// CHECK: plan.launch matmul
// CHECK-COUNT-2: plan.launch loop @middle {{.*}} early grid
plan.entry @chain {
  %x = plan.input "x" : tensor<64xf32>
  %a = plan.buffer : tensor<64xf32>
  %b = plan.buffer : tensor<64xf32>
  %c = plan.buffer : tensor<64xf32>
  %0 = plan.launch matmul @matmul reads() writes(%a) grid <1> arguments [] {cost = #cost, schedule = {}}
  %1 = plan.launch loop @middle reads(%x, %a) writes(%b) after(%0) grid <1> arguments [#kernel.address<0>, #kernel.address<1>, #kernel.address<2>] {cost = #cost, schedule = {}}
  %2 = plan.launch loop @middle reads(%x, %b) writes(%c) after(%1) grid <1> arguments [#kernel.address<0>, #kernel.address<1>, #kernel.address<2>] {cost = #cost, schedule = {}}
}

// Only the first branch of a fork starts early, and a join does not.
// CHECK-LABEL: plan.entry @diamond
// CHECK: plan.launch
// CHECK-NEXT: early grid
// CHECK-NOT: early
plan.entry @diamond {
  %0 = plan.launch loop @k reads() writes() grid <1> arguments [] {cost = #cost, schedule = {}}
  %1 = plan.launch loop @k reads() writes() after(%0) grid <1> arguments [] {cost = #cost, schedule = {}}
  %2 = plan.launch loop @k reads() writes() after(%0) grid <1> arguments [] {cost = #cost, schedule = {}}
  %3 = plan.launch loop @k reads() writes() after(%1, %2) grid <1> arguments [] {cost = #cost, schedule = {}}
}

// Nor do the neighbours of a launch that may be skipped.
// CHECK-LABEL: plan.entry @skippable
// CHECK-NOT: early
plan.entry @skippable {
  %0 = plan.launch loop @k reads() writes() grid <1> arguments [] {cost = #cost, schedule = {}}
  %1 = plan.launch loop @k reads() writes() after(%0) grid <#n> arguments [] {cost = #cost, schedule = {}}
  %2 = plan.launch loop @k reads() writes() after(%1) grid <1> arguments [] {cost = #cost, schedule = {}}
}
