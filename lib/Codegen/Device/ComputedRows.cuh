// A left operand that is not in memory: each block normalises its own few rows into shared memory.

#pragma once

#include "MatmulOperands.cuh"
#include "RowStatistics.cuh"
#include "SplitK.cuh"

namespace rl {

/// From the byte `start` of shared memory on: the moments of a tile's rows, and then the rows, each
/// `depth` elements long and `pitch` elements after the last.
template <class T, int length, int rowPitch, int firstByte>
struct RowBuffer {
  using Element = T;
  static constexpr int depth = length;
  static constexpr int pitch = rowPitch;
  static constexpr int start = firstByte;
};

/// `function(row, column, mean, power)` gives eight adjacent elements of the operand, from the
/// moments of that row of `source`.
template <class Buffer, class Source, class Function>
struct ComputedRows {
  using Element = typename Buffer::Element;

  Buffer buffer;
  Source source;
  Function function;
};

template <class Operand>
inline constexpr bool isComputed = false;
template <class... Parts>
inline constexpr bool isComputed<ComputedRows<Parts...>> = true;

/// An operand in memory needs nothing.
template <int tileM, int threads, int span = 8, class Operand>
RL_DEVICE Operand prepareRows(const Operand &operand, const MatmulShape &, const TileOrigin &,
                              const DepthRange &) {
  return operand;
}

/// The whole block computes its `range` of the tile's rows, and gets them as an operand.
///
/// Four lanes that each read `span` adjacent elements, eight at a time, would meet in the banks. So
/// their first eights lie side by side, then their second eights, and so on: with a span of 16, the
/// chunks 0 to 7 lie in the order 0 2 4 6 1 3 5 7.
template <int tileM, int threads, int span = 8, class Buffer, class Source, class Function>
RL_DEVICE auto prepareRows(const ComputedRows<Buffer, Source, Function> &operand,
                           const MatmulShape &shape, const TileOrigin &origin,
                           const DepthRange &range) {
  using T = typename Buffer::Element;
  constexpr int width = 8;
  static_assert(Buffer::depth % width == 0 && Buffer::pitch * sizeof(T) % 16 == 0);
  RowMoments *moments = getSharedPart<RowMoments, Buffer::start>();
  T *rows = getSharedPart<T, Buffer::start + tileM * sizeof(RowMoments)>();
  int height = min(tileM, shape.m - origin.row);

#pragma unroll 1
  for (int row = threadIdx.x / 32; row < height; row += threads / 32) {
    RowMoments measured = operand.source.measureClosely(origin.row + row);
    if (threadIdx.x % 32 == 0)
      moments[row] = measured;
  }
  __syncthreads();

  // A thread goes down its columns, so that it loads their gains once. The rows are now in L1.
  constexpr unsigned team = Buffer::depth / width < threads ? Buffer::depth / width : threads;
  constexpr unsigned teams = threads / team;
  constexpr unsigned parts = span / width;
  unsigned end = threadIdx.x < teams * team ? range.end / width : 0;
#pragma unroll 1
  for (unsigned chunk = range.first / width + threadIdx.x % team; chunk < end; chunk += team) {
    unsigned place = chunk / (4 * parts) * 4 * parts + chunk % parts * 4 + chunk / parts % 4;
#pragma unroll 2
    for (int row = threadIdx.x / team; row < height; row += teams) {
      auto values =
          operand.function(origin.row + row, chunk * width, moments[row].mean, moments[row].power);
      *reinterpret_cast<decltype(values) *>(rows + row * Buffer::pitch + place * width) = values;
    }
  }
  __syncthreads();
  return StridedOperand<T>{rows - (long long)origin.row * Buffer::pitch, {}, Buffer::pitch, 1};
}

} // namespace rl
