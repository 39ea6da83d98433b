// Watches the host memory that the runtime and its scheduler allocate, by replacing `malloc`.
#pragma once

#include <cstdint>

namespace ridgeline::engine {

/// The blocks that are live in the whole process, and their size.
int64_t countLiveBlocks();
int64_t countLiveBytes();

/// While one lives, it counts what the runtime allocates on this thread. The simulator stands for
/// the driver, so its allocations are not counted.
class AllocationWatch {
public:
  /// The allocation with the number `failing`, from 1, fails.
  explicit AllocationWatch(uint64_t failing = 0);
  AllocationWatch(const AllocationWatch &) = delete;
  ~AllocationWatch();

  const uint64_t failing;
  uint64_t count = 0;
};

} // namespace ridgeline::engine
