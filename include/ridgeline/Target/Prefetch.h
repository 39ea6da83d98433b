// Which of its weights a matmul of few rows asks L2 for before it waits for the launch before it.
//
// Such a launch is over in microseconds, so DRAM would idle for much of it: while the predecessor
// drains, and while this one starts. Weights depend on no launch, and can fill that gap.

#pragma once

#include "ridgeline/Target/Matmul.h"

namespace ridgeline {

/// The first `bytes` of each of `pieces` pieces of a buffer, which start `stride` bytes apart. Each
/// block in turn takes `perBlock` of them.
struct Prefetch {
  int64_t pieces = 0;
  int64_t stride = 0;
  int64_t bytes = 0;
  int64_t perBlock = 0;
};

class Prefetcher {
public:
  /// `resident` blocks of the schedule fit an SM.
  Prefetcher(const MatmulProblem &problem, const MatmulSchedule &schedule, int resident,
             const Gpu &gpu);

  /// What each block reads first of operand B, whose buffer has that many bytes.
  std::optional<Prefetch> getMatrix(int64_t bufferBytes) const;
  /// All of a small buffer, such as scales or a bias, shared among the blocks that start first.
  std::optional<Prefetch> getWhole(int64_t bufferBytes) const;

private:
  const MatmulProblem &problem;
  int splits;
  int64_t blocks, firstWave;
  /// For the first wave together. Zero if the launch prefetches nothing.
  int64_t budget = 0;
};

} // namespace ridgeline
