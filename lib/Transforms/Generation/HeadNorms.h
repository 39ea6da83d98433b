// Makes one launch of the norms that some decoders apply to each head of queries and of keys.

#pragma once

#include "ridgeline/Dialect/Graph/Builder.h"

namespace ridgeline::generation {

/// Both are [tokens, heads, width]. If each is an RMS norm of its heads and then something linear,
/// such as a gain and a rotation, they become slices of one tensor that a single row kernel
/// computes.
void joinHeadNorms(graph::Builder &builder, mlir::Value &queries, mlir::Value &keys);

} // namespace ridgeline::generation
