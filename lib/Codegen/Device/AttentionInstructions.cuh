// One wrapper for each PTX instruction that attention needs and a matmul does not.

#pragma once

#include "Types.cuh"

namespace rl {

/// Two to the power of `x`, to within two units in the last place, and 0 below 2^-126.
RL_DEVICE float exp2Approximately(float x) {
  asm("ex2.approx.ftz.f32 %0, %0;" : "+f"(x));
  return x;
}

/// Rounds two floats to nearest even, into one word.
template <class T>
RL_DEVICE unsigned packPair(float low, float high) {
  unsigned word;
  if constexpr (isSame<T, Half>)
    asm("cvt.rn.f16x2.f32 %0, %1, %2;" : "=r"(word) : "f"(high), "f"(low));
  else
    asm("cvt.rn.bf16x2.f32 %0, %1, %2;" : "=r"(word) : "f"(high), "f"(low));
  return word;
}

/// As `copyAsync`, for 8 bytes, which cannot bypass L1. They are all read, or else all zero.
RL_DEVICE void copyHalfChunkAsync(unsigned destination, const void *source, bool exists) {
  asm volatile("cp.async.ca.shared.global [%0], [%1], 8, %2;" ::"r"(destination), "l"(source),
               "r"(exists ? 8 : 0)
               : "memory");
}

/// A barrier among `threads` threads of whole warps, which tells each whether any had a `vote`.
template <int identifier, int threads>
RL_DEVICE bool syncAndVote(bool vote) {
  unsigned any = vote;
  asm volatile("{ .reg .pred p; setp.ne.u32 p, %0, 0; bar.red.or.pred p, %1, %2, p; "
               "selp.u32 %0, 1, 0, p; }"
               : "+r"(any)
               : "n"(identifier), "n"(threads)
               : "memory");
  // This proves to ptxas that a branch on the result leaves the warp converged.
  return __any_sync(~0u, any);
}

/// The two sides of a barrier that completes when `threads` threads have waited or arrived.
template <int threads>
RL_DEVICE void syncThreadsAt(int identifier) {
  asm volatile("bar.sync %0, %1;" ::"r"(identifier), "n"(threads) : "memory");
}
template <int threads>
RL_DEVICE void arriveAt(int identifier) {
  asm volatile("bar.arrive %0, %1;" ::"r"(identifier), "n"(threads) : "memory");
}

} // namespace rl
