// Proves that an additive mask hides nothing, as a causal one does not for a sequence's last token.

#pragma once

#include "mlir/IR/Value.h"

namespace ridgeline::generation {

/// Whether every element is a zero, of either sign.
bool isAlwaysZero(mlir::Value mask);

} // namespace ridgeline::generation
