// The meaning of `graph.paged_attention`: its result, and what it writes to its caches.

#pragma once

#include "Interpreter.h"
#include "ridgeline/Dialect/Graph/Generation.h"

namespace ridgeline::reference {

llvm::Expected<Tensor> computePagedAttention(const Interpreter &interpreter,
                                             graph::PagedAttentionOp op,
                                             llvm::ArrayRef<Tensor> operands, Integers shape);

/// Copies of the cache of keys and of that of values, with the rows that the op writes.
llvm::Expected<std::array<Tensor, 2>> computeUpdatedCaches(llvm::ArrayRef<Tensor> operands);

} // namespace ridgeline::reference
