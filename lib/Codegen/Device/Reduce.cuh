// Reductions across the lanes of a vector, the threads of a warp and the warps of a block.

#pragma once

#include "Elementwise.cuh"

namespace rl {

enum class Combiner { Add, Mul, Min, Max, MinUnsigned, MaxUnsigned };

template <Combiner combiner, class T>
RL_DEVICE T combine(T x, T y) {
  if constexpr (combiner == Combiner::Add)
    return add(x, y);
  else if constexpr (combiner == Combiner::Mul)
    return multiply(x, y);
  else if constexpr (combiner == Combiner::Min)
    return minimum(x, y);
  else if constexpr (combiner == Combiner::Max)
    return maximum(x, y);
  else if constexpr (combiner == Combiner::MinUnsigned)
    return minimumUnsigned(x, y);
  else
    return maximumUnsigned(x, y);
}

/// A butterfly, after which `threads` adjacent threads hold the same bits, or those of them that
/// are `width` apart.
template <Combiner combiner, int threads, int width = 1, class T>
RL_DEVICE T reduceInWarp(T x, unsigned members = ~0u) {
#pragma unroll
  for (int distance = threads / 2; distance >= width; distance /= 2)
    x = combine<combiner>(x, T(__shfl_xor_sync(members, +x, distance)));
  return x;
}

/// Combines `x` over `threads` adjacent threads: at most a warp, or else the whole block.
template <Combiner combiner, int threads, class T>
RL_DEVICE T allReduce(T x) {
  static_assert(threads <= 1024 && (threads & (threads - 1)) == 0, "a power of two within a block");
  if constexpr (threads <= 32) {
    return reduceInWarp<combiner, threads>(x);
  } else {
    constexpr int warps = threads / 32;
    __shared__ T partials[warps];
    x = reduceInWarp<combiner, 32>(x);
    if (threadIdx.x % 32 == 0)
      partials[threadIdx.x / 32] = x;
    __syncthreads();
    x = partials[threadIdx.x % warps];
    // A later reduction of the same kind writes to the same array.
    __syncthreads();
    return reduceInWarp<combiner, warps>(x);
  }
}

/// Lanes combine as a tree, which is both shorter and more accurate than a chain.
template <Combiner combiner, int threads, class T, int N>
RL_DEVICE T allReduce(Vec<T, N> x) {
  static_assert((N & (N - 1)) == 0, "the lanes halve evenly");
#pragma unroll
  for (int i = N - 1; i > 0; --i)
    x[i & (i - 1)] = combine<combiner>(x[i & (i - 1)], x[i]);
  return allReduce<combiner, threads>(x[0]);
}

/// As `allReduce`, where the warp's other threads may be elsewhere, as in an epilogue.
template <Combiner combiner, int threads, class X>
RL_DEVICE auto teamReduce(X x) {
  static_assert(threads < 32, "a team is part of a warp");
  unsigned members = ((1u << threads) - 1) << (threadIdx.x % 32 & ~(threads - 1u));
  return reduceInWarp<combiner, threads>(allReduce<combiner, 1>(x), members);
}

/// Combines each lane over the threads of a block that are `width` apart, in a fixed order. Only
/// the first warp gets the result.
template <Combiner combiner, int width, int threads, class T, int N>
RL_DEVICE Vec<T, N> reduceColumns(Vec<T, N> x) {
  static_assert(32 % width == 0 && threads >= 32 && 1024 % threads == 0, "whole teams and warps");
  constexpr int count = threads / 32 * width, readers = count < 32 ? count : 32;
  __shared__ T partials[N][count];
#pragma unroll
  for (int i = 0; i < N; ++i) {
    x[i] = reduceInWarp<combiner, 32, width>(x[i]);
    if (threadIdx.x % 32 < width)
      partials[i][threadIdx.x / 32 * width + threadIdx.x % 32] = x[i];
  }
  __syncthreads();
  if (threadIdx.x >= 32)
    return x;
#pragma unroll
  for (int i = 0; i < N; ++i) {
    x[i] = partials[i][threadIdx.x % readers];
#pragma unroll
    for (int next = readers; next < count; next += readers)
      x[i] = combine<combiner>(x[i], partials[i][next + threadIdx.x]);
    x[i] = reduceInWarp<combiner, readers, width>(x[i]);
  }
  return x;
}

template <Combiner combiner, int width, int threads, class T>
RL_DEVICE T reduceColumns(T x) {
  return reduceColumns<combiner, width, threads>(Vec<T, 1>{x})[0];
}

} // namespace rl
