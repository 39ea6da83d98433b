// What one block of an attention schedule takes from its SM.

#pragma once

#include "Family.h"
#include "ridgeline/Target/Attention.h"

namespace ridgeline {

/// The rows of one `tcgen05` product, and so of one warpgroup's softmax.
constexpr int tensorMemoryLanes = 128;

/// With sums in registers, the tallest tile whose keys blocks may split.
constexpr int maxSplitRows = 64;

/// A line of TMA's widest swizzle, in elements.
constexpr int tmaLineLength = 64;

/// In all batches. Of a paged problem it is a bound, which `rl::PagedBlock` explains.
Expr countRowTiles(const AttentionProblem &problem, const AttentionSchedule &schedule);

/// A paged sequence is taken to be half as long as it may be.
inline int64_t getTypicalKeys(const AttentionProblem &problem) {
  return problem.paging ? (problem.keys.getTypical() + 1) / 2 : problem.keys.getTypical();
}

/// Of the keys and values in global memory.
inline int getStoredBytes(const AttentionProblem &problem) {
  return getByteWidth(problem.paging ? problem.paging->storedType : problem.type);
}

/// The elements that a row of `size` takes in shared memory.
int getStoredWidth(int size, const AttentionSchedule &schedule);

Footprint getFootprint(const AttentionProblem &problem, const AttentionSchedule &schedule);

/// The `polynomials` that make a `tcgen05` softmax with this score function cheapest.
int choosePolynomials(const ScoreWork &score, const Architecture &architecture);

} // namespace ridgeline
