// Decides which ops each kernel computes and which values live in memory. It changes no IR.

#pragma once

#include "ridgeline/Target/Gpu.h"
#include "ridgeline/Target/Roots/Domain.h"

#include <deque>

namespace ridgeline::fusion {

/// One future launch.
struct Kernel {
  kernel::RootKind root = kernel::RootKind::Loop;
  /// Why its work is not part of a neighbouring launch, if that was refused.
  std::string reason;
  /// In program order. An op that is cheap to repeat may be in several kernels.
  llvm::SmallVector<mlir::Operation *> ops;
  /// The values that this kernel, and no other, stores.
  llvm::SmallVector<mlir::Value> results;
};

/// The kernels that compute the values which `body` returns. Each stored value is a result of one.
/// Their dependencies have no cycles, but they come in no useful order.
std::deque<Kernel> planKernels(mlir::Block &body, const Gpu &gpu);

/// The value that must be in memory for a mainloop to read `operand` of the matmul or convolution
/// `root`: the operand itself, or something that it is a strided view of. The search does not look
/// behind a value that `isStored`. `canPad` tells whether a value's layout is the compiler's
/// choice.
mlir::Value chooseOperandBase(mlir::Operation *root, mlir::Value operand,
                              llvm::function_ref<bool(mlir::Value)> isStored,
                              llvm::function_ref<bool(mlir::Value)> canPad);

/// The same for all operands of either attention op. Those after the queries, keys and values must
/// be in memory themselves.
llvm::SmallVector<mlir::Value> chooseAttentionBases(mlir::Operation *attention,
                                                    llvm::function_ref<bool(mlir::Value)> isStored);

} // namespace ridgeline::fusion
