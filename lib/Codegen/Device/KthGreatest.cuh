// Radix selection by a block: finds where the k greatest of some floats end, without moving them.

#pragma once

#include "Types.cuh"

namespace rl {

inline constexpr int leastInt = -0x7fffffff - 1, greatestInt = 0x7fffffff;

/// Numbers the floats other than NaN in order and with no gaps. Both zeros are 0.
RL_DEVICE int toOrdinal(float x) {
  int bits = __float_as_int(x);
  return bits < 0 ? leastInt - bits : bits;
}

RL_DEVICE float fromOrdinal(int ordinal) {
  return __int_as_float(ordinal < 0 ? leastInt - ordinal : ordinal);
}

/// The sum of `count` over the threads up to this one, and over the whole block.
template <int threads>
RL_DEVICE Vec<int, 2> accumulateCounts(int count, int (&warpTotals)[threads / 32]) {
  int lane = threadIdx.x % 32, warp = threadIdx.x / 32;
#pragma unroll
  for (int distance = 1; distance < 32; distance *= 2) {
    int earlier = __shfl_up_sync(~0u, count, distance);
    count += lane >= distance ? earlier : 0;
  }
  if (lane == 31)
    warpTotals[warp] = count;
  __syncthreads();
  int total = lane < threads / 32 ? warpTotals[lane] : 0;
  return {count + __reduce_add_sync(~0u, lane < warp ? total : 0), __reduce_add_sync(~0u, total)};
}

/// Of some values above `floor`, none above `peak`, gives a floor that only the `k` greatest and
/// their equals are above. If there are fewer than `k`, that is `floor` itself.
///
/// All threads call `forEach(bound, visit)`. Between them they must visit each value above `bound`
/// once, and may visit others.
///
/// A pass counts the ordinals from `top` down to `top - span` in a bin for each thread, and goes on
/// in the bin of the kth. It ends when all of that bin stays, which mostly takes one pass or two.
template <int threads, class ForEach>
RL_DEVICE float raiseFloor(float floor, float peak, int k, ForEach forEach) {
  static_assert(threads >= 32 && 1024 % threads == 0, "whole warps, and a bin for each digit");
  struct Bin {
    int index, wanted, count;
  };
  __shared__ int counts[threads], warpTotals[threads / 32];
  __shared__ Bin found;
  unsigned top = toOrdinal(peak), span = top - toOrdinal(floor) - 1;
  while (true) {
    int shift = max(__clz(threads - 1) - __clz(span), 0);
    counts[threadIdx.x] = 0;
    __syncthreads();
    forEach(floor, [&](float value) {
      if (unsigned distance = top - toOrdinal(value); distance <= span)
        atomicAdd(&counts[distance >> shift], 1);
    });
    __syncthreads();
    int count = counts[threadIdx.x];
    Vec<int, 2> sums = accumulateCounts<threads>(count, warpTotals);
    if (sums[1] < k)
      return floor;
    if (int before = sums[0] - count; before < k && k <= sums[0])
      found = {int(threadIdx.x), k - before, count};
    __syncthreads();
    Bin bin = found;
    unsigned skipped = unsigned(bin.index) << shift;
    top -= skipped;
    span = min(span - skipped, (1u << shift) - 1);
    floor = fromOrdinal(top - span - 1);
    k = bin.wanted;
    if (k == bin.count || span == 0)
      return floor;
  }
}

} // namespace rl
