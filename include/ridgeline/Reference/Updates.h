// What a run of a model leaves in the inputs that it updates.

#pragma once

#include "ridgeline/Reference/Evaluate.h"

namespace ridgeline::reference {

/// The model's inputs after a run: copies of the caches of paged attention with their new rows, and
/// the others as they are. `evaluate` gives the results, and writes to no input.
llvm::Expected<std::vector<Tensor>> evaluateUpdates(mlir::func::FuncOp model,
                                                    llvm::ArrayRef<Tensor> inputs);

} // namespace ridgeline::reference
