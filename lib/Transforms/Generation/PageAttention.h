// Replaces a decoder's attention over its past by `graph.paged_attention`.

#pragma once

#include "Caches.h"
#include "PerToken.h"

#include "ridgeline/Transforms/Simplify/AttentionMatch.h"

namespace ridgeline::generation {

struct CachedAttention {
  graph::AttentionMatch match;
  int64_t heads;
  CacheUse keys, values;
};

/// `context` multiplies weights by values that grow with the past. Fails with a diagnostic.
mlir::FailureOr<CachedAttention> matchCachedAttention(graph::MatmulOp context, const Expr &past);

/// The arguments of a step that attention takes.
struct Paging {
  mlir::Value keyCache, valueCache, starts, positions, pageTable;
};

/// The counterpart of the context's result; null after a diagnostic.
mlir::Value pageAttention(mlir::OpBuilder &position, CachedAttention &attention,
                          const Paging &paging, const PerToken &step, const Expr &past);

} // namespace ridgeline::generation
