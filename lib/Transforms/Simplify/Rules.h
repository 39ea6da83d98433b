// The rules of `simplify-ops`. None of them changes a value.

#pragma once

#include "ridgeline/Transforms/Simplify/Rewrite.h"

namespace ridgeline::graph {

/// Replaces an op on constants by its result, unless that takes much more room than they do.
mlir::Value foldConstants(mlir::Operation *op, Builder &builder);

/// Replaces integers or booleans that the ranges prove to be all one constant, such as the causal
/// mask of a single query.
mlir::Value foldUniform(mlir::Operation *op, Builder &builder);

/// Replaces an op whose result or operands are statically empty.
mlir::Value removeEmptyTensors(mlir::Operation *op, Builder &builder);

/// Replaces a scan or a sort of rows that have at most one element.
mlir::Value removeTrivialOrders(mlir::Operation *op, Builder &builder);

/// Merges and cancels the ops that only move elements, and brings broadcasts to the outside.
mlir::Value simplifyMovement(mlir::Operation *op, Builder &builder);

/// Applies algebraic identities, and merges casts.
mlir::Value simplifyArithmetic(mlir::Operation *op, Builder &builder);

/// Does elementwise work once, before a broadcast, rather than on every copy.
mlir::Value hoistAboveBroadcasts(mlir::Operation *op, Builder &builder);

} // namespace ridgeline::graph
