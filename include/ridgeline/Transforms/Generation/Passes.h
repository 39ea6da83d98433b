// The Generation stage: a decoder becomes a step with a paged cache.

#pragma once

#include "mlir/Pass/Pass.h"

namespace ridgeline {

#define GEN_PASS_DECL
#define GEN_PASS_REGISTRATION
#include "ridgeline/Transforms/Generation/Passes.h.inc"

} // namespace ridgeline
