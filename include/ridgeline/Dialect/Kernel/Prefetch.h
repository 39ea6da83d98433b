// The kernel dialect's op for prefetching weights.

#pragma once

#include "ridgeline/Dialect/Kernel/Kernel.h"

#define GET_OP_CLASSES
#include "ridgeline/Dialect/Kernel/PrefetchOps.h.inc"

namespace ridgeline::kernel {

/// The first op of `function` that is not a prefetch. If the function waits, this is its wait.
inline mlir::Operation *skipPrefetches(FuncOp function) {
  return &*llvm::find_if_not(*function.getBody(), llvm::IsaPred<PrefetchOp>);
}

} // namespace ridgeline::kernel
