// The enums of the kernel dialect.

#ifndef RIDGELINE_KERNEL_ENUMS
#define RIDGELINE_KERNEL_ENUMS

include "ridgeline/Dialect/Enum.td"

// What fixes a kernel's thread pattern. Convolution is a matmul whose left operand is im2col.
def Kernel_RootKind : Ridgeline_Enum<"RootKind", "::ridgeline::kernel", [
  ["Loop", "loop"], ["Row", "row"], ["Matmul", "matmul"], ["Convolution", "convolution"],
  ["Attention", "attention"], ["Column", "column"], ["Scan", "scan"], ["Sort", "sort"],
  ["Suppress", "suppress"], ["Custom", "custom"], ["PagedAttention", "paged_attention"],
  ["Sample", "sample"]]>;

def Kernel_Combiner : Ridgeline_Enum<"Combiner", "::ridgeline::kernel", [
  ["Add", "add"], ["Mul", "mul"], ["Min", "min"], ["Max", "max"],
  ["MinUnsigned", "min_unsigned"], ["MaxUnsigned", "max_unsigned"]]>;

#endif
