// Programmatic dependent launch, which exists from sm_90, and what a launch can do before its wait.

#pragma once

#include "Types.cuh"

namespace rl {

/// Returns once the launches that this one depends on have ended and their writes are visible.
/// Without a programmatic edge they already have.
RL_DEVICE void awaitEarlierLaunches() {
  asm volatile("griddepcontrol.wait;" ::: "memory");
}

/// Lets the GPU start a programmatic dependent once all blocks have called this or ended. It
/// orders no memory, and a block may call it any number of times.
RL_DEVICE void admitLaterLaunches() {
  asm volatile("griddepcontrol.launch_dependents;");
}

/// Asks L2 for the first `bytes` of each of `pieces` pieces, which start `stride` bytes apart. Each
/// block in turn takes `perBlock` of them. That is no access, so it may precede the wait.
template <int pieces, int stride, int bytes, int perBlock>
RL_DEVICE void prefetchPieces(const void *buffer) {
  constexpr int sectorBytes = 32;
  // A thread asks for a sector. A warp asks TMA for anything longer, one piece at a time.
  constexpr int team = bytes <= sectorBytes ? 1 : 32;
  static_assert(team == 1 || (bytes % 16 == 0 && stride % 16 == 0));
  if (blockIdx.x > (pieces - 1) / perBlock || threadIdx.x % team != 0)
    return;
  unsigned first = blockIdx.x * perBlock, end = min(first + perBlock, pieces);
#pragma unroll 1
  for (unsigned piece = first + threadIdx.x / team; piece < end; piece += blockDim.x / team) {
    const char *address = static_cast<const char *>(buffer) + (long long)piece * stride;
    if constexpr (team == 1)
      asm volatile("prefetch.global.L2 [%0];" ::"l"(address));
    else
      asm volatile("cp.async.bulk.prefetch.L2.global [%0], %1;" ::"l"(address), "n"(bytes));
  }
}

} // namespace rl
