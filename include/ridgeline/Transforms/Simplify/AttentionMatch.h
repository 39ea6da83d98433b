// Finds matmul -> elementwise ops -> softmax -> matmul, however an exporter spelled it.

#pragma once

#include "ridgeline/Dialect/Graph/Graph.h"

namespace ridgeline::graph {

struct AttentionMatch {
  MatmulOp products;
  /// The ops from there to the softmax, in order.
  llvm::SmallVector<mlir::Operation *> chain;
  SoftmaxOp softmax;
  bool zeroesNan = false;
  MatmulOp context;
};

/// Nothing else may use the scores or the weights, and reshapes must leave their last `keptAxes`
/// alone. `accepts` says whether a matmul may be the first.
std::optional<AttentionMatch> matchAttention(MatmulOp context, int64_t keptAxes,
                                             llvm::function_ref<bool(MatmulOp)> accepts);

} // namespace ridgeline::graph
