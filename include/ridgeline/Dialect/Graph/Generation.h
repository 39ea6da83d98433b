// The graph dialect's ops for generating tokens: paged attention and sampling.

#pragma once

#include "ridgeline/Dialect/Graph/Graph.h"

#define GET_OP_CLASSES
#include "ridgeline/Dialect/Graph/GenerationOps.h.inc"

namespace ridgeline::graph {

/// The tokens in one page of a cache.
inline constexpr int64_t pageTokens = 16;

/// A unit attribute on an argument that a run updates in place: a cache of paged attention.
inline constexpr llvm::StringLiteral updatedAttrName = "graph.updated";

} // namespace ridgeline::graph
