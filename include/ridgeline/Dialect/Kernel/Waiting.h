// Lets a mainloop choose when to wait for the launch before it.

#pragma once

#include "llvm/ADT/StringRef.h"

namespace ridgeline::kernel {

/// A unit attribute on a `kernel.mainloop` that carries out its function's `kernel.await_earlier`.
/// Every thread waits, and until then touches nothing that another launch of the run writes.
inline constexpr llvm::StringLiteral awaitsItselfAttrName = "kernel.awaits_itself";

} // namespace ridgeline::kernel
