// A matmul's left operand that its own kernel computes from a norm, which then precedes the root:
//
//   %unit    = graph.norm %x
//   %scaled  = graph.binary mul %unit, %gain      any elementwise ops and reshapes
//   %codes   = graph.quantize %scaled, %scale
//   %product = graph.matmul %codes, %weights

#pragma once

#include "ridgeline/Dialect/Kernel/Kernel.h"
#include "ridgeline/Target/ComputedRows.h"

#include "llvm/ADT/SetVector.h"

namespace ridgeline {

struct NormalizedOperand {
  graph::NormOp norm;
  /// The argument of the group that the norm reads, through reshapes and casts that lose nothing.
  mlir::Value source;
  /// The ops that the operand is computed by.
  llvm::SetVector<mlir::Operation *> ops;

  /// None if the left operand of `root` is anything else, or if no mainloop could compute it.
  static std::optional<NormalizedOperand> find(mlir::Operation *root);
  ComputedRows describe() const;
};

} // namespace ridgeline
