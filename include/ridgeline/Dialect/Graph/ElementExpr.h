// The elements of integer and boolean tensors that follow from their own coordinates and the
// dimensions, however large the tensors are. With the variable k < past + 1:
//
//   scan sum of ones [past + 1]           at k   is  k + 1
//   compare le iota [past + 1], past      at k   is  1

#pragma once

#include "ridgeline/Dialect/Graph/Graph.h"

namespace ridgeline::graph {

/// The element at `coordinates`, which lie inside the tensor; a boolean is 0 or 1. None if it
/// depends on data, on a comparison that the ranges do not decide, or on more than a few ops.
std::optional<Expr> findElement(mlir::Value tensor, llvm::ArrayRef<Expr> coordinates);

/// The one value of all elements.
std::optional<Expr> findUniformElement(mlir::Value tensor);

} // namespace ridgeline::graph
