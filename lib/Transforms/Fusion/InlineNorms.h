// Moves a norm's group, as it is, in front of the matmul that reads it, whose blocks then each
// normalise their own rows. No weight and no rounding changes, so it suits any quantized matmul.

#pragma once

#include "ridgeline/Dialect/Kernel/Kernel.h"
#include "ridgeline/Target/Gpu.h"

namespace ridgeline::fusion {

/// Replaces `user`, whose left operand is the only use of `rows`, or says why that cannot be done
/// or would not pay.
std::optional<std::string> inlineNorm(kernel::GroupOp rows, kernel::GroupOp user, const Gpu &gpu);

} // namespace ridgeline::fusion
