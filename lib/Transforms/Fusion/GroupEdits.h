// Edits of groups that are already formed.

#pragma once

#include "ridgeline/Dialect/Kernel/Kernel.h"

namespace ridgeline::fusion {

/// The operand of its group that `value` stands for; null if it is computed there.
mlir::Value getOutside(mlir::Value value);

/// The argument that stands for `operand` in the body of `group`, added if there is none.
mlir::Value getInside(kernel::GroupOp group, mlir::Value operand);

/// Erases the ops of `block` that nothing uses, and the operands that its groups do not.
void removeUnused(mlir::Block &block);

} // namespace ridgeline::fusion
