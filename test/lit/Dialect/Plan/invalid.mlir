// RUN: ridgeline-opt %s --split-input-file --verify-diagnostics

// Coming later in the text orders nothing.
#cost = #kernel.cost<flops = 0, bytes = 0, bound = "latency", nanoseconds = 0>
kernel.func @k attributes {threads = 32} { kernel.yield }
plan.entry @main {
  %a = plan.buffer : tensor<64xf32>
  %0 = plan.launch loop @k reads() writes(%a) grid <1> arguments [] {cost = #cost, schedule = {}}
  // expected-error @+1 {{reads buffer 0 without depending on its write}}
  %1 = plan.launch loop @k reads(%a) writes() grid <1> arguments [] {cost = #cost, schedule = {}}
}

// -----

#cost = #kernel.cost<flops = 0, bytes = 0, bound = "latency", nanoseconds = 0>
kernel.func @k attributes {threads = 32} { kernel.yield }
plan.entry @main {
  %a = plan.buffer : tensor<64xf32>
  // expected-error @+1 {{without depending on its write}}
  %0 = plan.launch loop @k reads(%a) writes() grid <1> arguments [] {cost = #cost, schedule = {}}
  %1 = plan.launch loop @k reads() writes(%a) after(%0) grid <1> arguments [] {cost = #cost, schedule = {}}
}

// -----

// A launch does not work in place.
#cost = #kernel.cost<flops = 0, bytes = 0, bound = "latency", nanoseconds = 0>
kernel.func @k attributes {threads = 32} { kernel.yield }
plan.entry @main {
  %a = plan.buffer : tensor<64xf32>
  // expected-error @+1 {{without depending on its write}}
  %0 = plan.launch loop @k reads(%a) writes(%a) grid <1> arguments [] {cost = #cost, schedule = {}}
}

// -----

// Outputs are read on the same terms.
#cost = #kernel.cost<flops = 0, bytes = 0, bound = "latency", nanoseconds = 0>
kernel.func @k attributes {threads = 32} { kernel.yield }
plan.entry @main {
  %y = plan.output "y" : tensor<4xf32>
  %0 = plan.launch loop @k reads() writes(%y) grid <1> arguments [] {cost = #cost, schedule = {}}
  // expected-error @+1 {{without depending on its write}}
  %1 = plan.launch loop @k reads(%y) writes() grid <1> arguments [] {cost = #cost, schedule = {}}
}

// -----

#cost = #kernel.cost<flops = 0, bytes = 0, bound = "latency", nanoseconds = 0>
kernel.func @k attributes {threads = 32} { kernel.yield }
plan.entry @main {
  %a = plan.buffer : tensor<64xf32>
  %0 = plan.launch loop @k reads() writes(%a) grid <1> arguments [] {cost = #cost, schedule = {}}
  // expected-error @+1 {{already written}}
  %1 = plan.launch loop @k reads() writes(%a) after(%0) grid <1> arguments [] {cost = #cost, schedule = {}}
}

// -----

#cost = #kernel.cost<flops = 0, bytes = 0, bound = "latency", nanoseconds = 0>
kernel.func @k attributes {threads = 32} { kernel.yield }
plan.entry @main {
  %x = plan.input "x" : tensor<4xf32>
  // expected-error @+1 {{can only write outputs and slots}}
  %0 = plan.launch loop @k reads() writes(%x) grid <1> arguments [] {cost = #cost, schedule = {}}
}

// -----

plan.entry @main {
  %none = plan.output "none" : tensor<0x4xf32>
  // expected-error @+1 {{is never written}}
  %y = plan.output "y" : tensor<4xf32>
}

// -----

// An operand and a result of one launch are live together.
#cost = #kernel.cost<flops = 0, bytes = 0, bound = "latency", nanoseconds = 0>
kernel.func @k attributes {threads = 32} { kernel.yield }
plan.entry @main arena 256 {
  %a = plan.buffer at 0 : tensor<64xf32>
  %b = plan.buffer at 0 : tensor<64xf32>
  %0 = plan.launch loop @k reads() writes(%a) grid <1> arguments [] {cost = #cost, schedule = {}}
  // expected-error @+2 {{overwrites the arena at 0}}
  // expected-note @+1 {{this use does not precede the write}}
  %1 = plan.launch loop @k reads(%a) writes(%b) after(%0) grid <1> arguments [] {cost = #cost, schedule = {}}
}

// -----

// Run in the order of the text this would be right, but launch 1 may still be running.
#cost = #kernel.cost<flops = 0, bytes = 0, bound = "latency", nanoseconds = 0>
kernel.func @k attributes {threads = 32} { kernel.yield }
plan.entry @main arena 256 {
  %a = plan.buffer at 0 : tensor<64xf32>
  %b = plan.buffer at 0 : tensor<64xf32>
  %0 = plan.launch loop @k reads() writes(%a) grid <1> arguments [] {cost = #cost, schedule = {}}
  // expected-note @+1 {{this use does not precede the write}}
  %1 = plan.launch loop @k reads(%a) writes() after(%0) grid <1> arguments [] {cost = #cost, schedule = {}}
  %2 = plan.launch loop @k reads(%a) writes() after(%0) grid <1> arguments [] {cost = #cost, schedule = {}}
  // expected-error @+1 {{overwrites the arena at 0}}
  %3 = plan.launch loop @k reads() writes(%b) after(%2) grid <1> arguments [] {cost = #cost, schedule = {}}
}

// -----

// The head of `a` has a new tenant, and its tail is still its own.
#cost = #kernel.cost<flops = 0, bytes = 0, bound = "latency", nanoseconds = 0>
kernel.func @k attributes {threads = 32} { kernel.yield }
plan.entry @main arena 768 {
  %a = plan.buffer at 0 : tensor<192xf32>
  %b = plan.buffer at 0 : tensor<64xf32>
  %c = plan.buffer at 512 : tensor<64xf32>
  %0 = plan.launch loop @k reads() writes(%a) grid <1> arguments [] {cost = #cost, schedule = {}}
  // expected-note @+1 {{this use does not precede the write}}
  %1 = plan.launch loop @k reads(%a) writes() after(%0) grid <1> arguments [] {cost = #cost, schedule = {}}
  %2 = plan.launch loop @k reads() writes(%b) after(%1) grid <1> arguments [] {cost = #cost, schedule = {}}
  // expected-error @+1 {{overwrites the arena at 512}}
  %3 = plan.launch loop @k reads() writes(%c) after(%0) grid <1> arguments [] {cost = #cost, schedule = {}}
}

// -----

// The overlap is one element, and only at the maximum.
#n = #graph.symbol<"n", 1:1:65>
#cost = #kernel.cost<flops = 0, bytes = 0, bound = "latency", nanoseconds = 0>
kernel.func @k attributes {threads = 32} { kernel.yield }
plan.entry @main arena 512 {
  %a = plan.buffer at 0 : tensor<?xf32, #graph.dims<#n>>
  %b = plan.buffer at 256 : tensor<64xf32>
  %0 = plan.launch loop @k reads() writes(%a) grid <1> arguments [] {cost = #cost, schedule = {}}
  // expected-error @+1 {{overwrites the arena at 256}}
  %1 = plan.launch loop @k reads() writes(%b) after(%0) grid <1> arguments [] {cost = #cost, schedule = {}}
  // expected-note @+1 {{this use does not precede the write}}
  %2 = plan.launch loop @k reads(%a) writes() after(%1) grid <1> arguments [] {cost = #cost, schedule = {}}
}

// -----

plan.entry @main arena 511 {
  // expected-error @+1 {{does not fit in the arena}}
  %a = plan.buffer at 256 : tensor<64xf32>
}

// -----

plan.entry @main arena 1024 {
  // expected-error @+1 {{a multiple of 256}}
  %a = plan.buffer at 16 : tensor<64xf32>
}

// -----

plan.entry @main arena 1024 {
  // expected-error @+1 {{exactly when the arena has a size}}
  %a = plan.buffer : tensor<64xf32>
}

// -----

plan.entry @main {
  // expected-error @+1 {{has no place in a plan}}
  %0 = graph.iota axis 0 : tensor<4xi32>
}

// -----

// A cycle.
#cost = #kernel.cost<flops = 0, bytes = 0, bound = "latency", nanoseconds = 0>
kernel.func @k attributes {threads = 32} { kernel.yield }
plan.entry @main {
  // expected-error @+1 {{expects its operands to be defined before it}}
  %0 = plan.launch loop @k reads() writes() after(%1) grid <1> arguments [] {cost = #cost, schedule = {}}
  %1 = plan.launch loop @k reads() writes() after(%0) grid <1> arguments [] {cost = #cost, schedule = {}}
}

// -----

#cost = #kernel.cost<flops = 0, bytes = 0, bound = "latency", nanoseconds = 0>
kernel.func @k attributes {threads = 32} { kernel.yield }
plan.entry @main {
  %a = plan.buffer : tensor<64xf32>
  // expected-error @+1 {{has an invalid argument}}
  %0 = plan.launch loop @k reads() writes(%a) grid <1> arguments [#kernel.address<1>] {cost = #cost, schedule = {}}
}

// -----

#cost = #kernel.cost<flops = 0, bytes = 0, bound = "latency", nanoseconds = 0>
kernel.func @k attributes {threads = 32} { kernel.yield }
plan.entry @main {
  // expected-error @+1 {{expects a kernel with a parameter per argument}}
  %0 = plan.launch loop @k reads() writes() grid <1> arguments [#kernel.fault_word] {cost = #cost, schedule = {}}
}

// -----

#cost = #kernel.cost<flops = 0, bytes = 0, bound = "latency", nanoseconds = 0>
kernel.func @k attributes {threads = 32} { ^bb0(%w: memref<?xf32>): kernel.yield }
plan.entry @main {
  %a = plan.buffer : tensor<32xf32>
  // expected-error @+1 {{expects its last write to be a slot that only holds its workspace}}
  %0 = plan.launch loop @k reads() writes(%a) grid <1> arguments [#kernel.workspace<64>] {cost = #cost, schedule = {}}
}

// -----

// Parallel branches cannot share a workspace.
#cost = #kernel.cost<flops = 0, bytes = 0, bound = "latency", nanoseconds = 0>
kernel.func @k attributes {threads = 32} { ^bb0(%w: memref<?xf32>): kernel.yield }
plan.entry @main arena 256 {
  %a = plan.buffer at 0 : tensor<64xf32>
  %b = plan.buffer at 0 : tensor<64xf32>
  // expected-note @+1 {{this use does not precede the write}}
  %0 = plan.launch loop @k reads() writes(%a) grid <1> arguments [#kernel.workspace<64>] {cost = #cost, schedule = {}}
  // expected-error @+1 {{overwrites the arena at 0}}
  %1 = plan.launch loop @k reads() writes(%b) grid <1> arguments [#kernel.workspace<64>] {cost = #cost, schedule = {}}
}

// -----

#cost = #kernel.cost<flops = 0, bytes = 0, bound = "latency", nanoseconds = 0>
kernel.func @k attributes {threads = 32} { kernel.yield }
plan.entry @main {
  %0 = plan.launch loop @k reads() writes() grid <1> arguments [] {cost = #cost, schedule = {}}
  // expected-error @+1 {{starts early, but its kernel does not begin by waiting}}
  %1 = plan.launch loop @k reads() writes() after(%0) early grid <1> arguments [] {cost = #cost, schedule = {}}
}

// -----

#cost = #kernel.cost<flops = 0, bytes = 0, bound = "latency", nanoseconds = 0>
kernel.func @k attributes {threads = 32} {
^bb0(%result: memref<?xf32>):
  kernel.await_earlier
  kernel.yield
}
plan.entry @main {
  %a = plan.buffer : tensor<64xf32>
  // expected-error @+1 {{its kernel's wait does not cover parameter 0}}
  %0 = plan.launch loop @k reads() writes(%a) early grid <1> arguments [#kernel.address<0>] {cost = #cost, schedule = {}}
}

// -----

// Nothing orders the uses of an updated input, since it is not among a launch's writes.
#cost = #kernel.cost<flops = 0, bytes = 0, bound = "latency", nanoseconds = 0>
kernel.func @k attributes {threads = 32} { kernel.yield }
plan.entry @main {
  // expected-error @+1 {{is updated, so only one launch may use it}}
  %a = plan.input "cache" updated : tensor<64xf32>
  %0 = plan.launch loop @k reads(%a) writes() grid <1> arguments [] {cost = #cost, schedule = {}}
  %1 = plan.launch loop @k reads(%a) writes() after(%0) grid <1> arguments [] {cost = #cost, schedule = {}}
}
