// What all matmul mainloops share: which tile a block computes, and how it reaches the epilogue.

#pragma once

#include "Closures.cuh"
#include "ProductTypes.cuh"
#include "SharedMemory.cuh"

namespace rl {

struct MatmulShape {
  int m;
  int n;
  int k;
  /// Outermost first, padded with leading ones.
  int batch[3];
};

/// The axis along which an operand's elements are adjacent: the depth, or its m or n rows.
enum class Major { K, MN };

RL_DEVICE int countTiles(int extent, int tile) {
  return (unsigned(extent) + tile - 1) / tile;
}

/// The shuffle proves to ptxas that the index is uniform, as descriptors have to be. Branches on
/// it then leave the warp converged.
RL_DEVICE int getUniformWarp() {
  return __shfl_sync(0xffffffff, threadIdx.x / 32, 0);
}

/// Where a block's tile lies in the result.
struct TileOrigin {
  int flatBatch;
  int batch[3];
  int row;
  int column;
};

/// Blocks go down a band of eight tile rows before they move right. Those that run together then
/// cover a squarish patch, whose operands are more likely to stay in L2 than a long strip's.
template <int tileM, int tileN>
RL_DEVICE TileOrigin locateTile(const MatmulShape &shape, unsigned index) {
  constexpr unsigned bandHeight = 8;
  unsigned tileRows = countTiles(shape.m, tileM);
  unsigned tileColumns = countTiles(shape.n, tileN);
  bool isBatched = shape.batch[0] * shape.batch[1] * shape.batch[2] > 1;
  unsigned batch = isBatched ? index / (tileRows * tileColumns) : 0;
  unsigned tile = index - batch * tileRows * tileColumns;

  unsigned bandStart = tile / (bandHeight * tileColumns) * bandHeight;
  unsigned inBand = tile - bandStart * tileColumns;
  unsigned height = min(bandHeight, tileRows - bandStart);
  return {.flatBatch = int(batch),
          .batch = {int(batch / shape.batch[2] / shape.batch[1]),
                    int(batch / shape.batch[2] % shape.batch[1]), int(batch % shape.batch[2])},
          .row = int(bandStart + inBand % height) * tileM,
          .column = int(inBand / height) * tileN};
}

/// How many adjacent columns one call of an epilogue receives.
inline constexpr int epilogueWidth = 8;

/// Whether an epilogue goes through a tile in its own order, with a `drain` of its own.
template <class Epilogue>
inline constexpr bool drainsItself = false;

/// The epilogue with which one warp drains `height` rows from `row`, at most 16, by panels of 64
/// columns. One that has work to do for each row does it here, once for all the panels.
template <class Epilogue>
RL_DEVICE auto prepareForStrip(const Epilogue &epilogue, int row, int height) {
  if constexpr (requires { epilogue.prepareForStrip(row, height); })
    return epilogue.prepareForStrip(row, height);
  else
    return epilogue;
}

/// A block's accumulators on their way through shared memory, where they replace the operands.
///
/// That frees the epilogue from every family's register layout, lets one copy of it run in a loop,
/// and gives it all the registers. Warps that split the depth each fill a plane of partial sums.
template <int rows, int columns, int planes = 1, class Sum = float>
struct ResultTile {
  static_assert(columns % 32 == 0, "a row is a whole number of passes over the banks");
  static constexpr int bytes = planes * rows * columns * sizeof(Sum);

  /// Rows are dense, with their 16-byte chunks permuted inside each 128-byte line. The first term
  /// spreads the four rows that half a warp writes from tensor-core fragments. The second spreads
  /// the two lines from which eight lanes read every other chunk. The pattern repeats every 8 rows
  /// and every 64 columns.
  RL_DEVICE static Sum *at(unsigned row, unsigned column, int plane = 0) {
    unsigned index = row * columns + column;
    index ^= (row % 4 * 8) ^ (index / 32 % 2 * 4);
    return getSharedMemory<Sum>() + plane * rows * columns + index;
  }

  /// Stores a warp's strip of 16 rows, held as `mma.sync` and `wgmma` leave it: of every 8 columns,
  /// lane `l` has the pair at `l % 4 * 2`, in row `l / 4` and in the row 8 below. A tile of 8
  /// rows drops those.
  template <int count>
  RL_DEVICE static void storeFragments(int row, int column, const Sum (&sums)[count]) {
    unsigned lane = threadIdx.x % 32;
#pragma unroll
    for (int index = 0; index < count; index += 2) {
      int down = index / 2 % 2 * 8;
      int right = index / 4 * 8;
      if (down >= rows)
        continue;
      Sum *pair = at(row + lane / 4, column + lane % 4 * 2 + right % 64);
      *reinterpret_cast<Vec<Sum, 2> *>(pair + down * columns + right / 64 * 64) = {sums[index],
                                                                                   sums[index + 1]};
    }
  }

  /// Hands the part of the tile that lies inside the result to `epilogue`. Whole warps of
  /// `threads` threads call this, after a barrier that follows their stores. Unless they are the
  /// block's first, each gives its index among them.
  template <int threads, class Epilogue>
  RL_DEVICE static void drain(const MatmulShape &shape, const TileOrigin &origin,
                              const Epilogue &epilogue, unsigned thread = threadIdx.x) {
    drainPart<threads>(shape, origin, 0, min(rows, shape.m - origin.row), shape.n - origin.column,
                       epilogue, thread);
  }

  /// The same for the `height` rows from `firstRow`, which is the one at `origin`, and for no more
  /// than their first `width` columns.
  template <int threads, class Epilogue>
  RL_DEVICE static void drainPart(const MatmulShape &shape, const TileOrigin &origin, int firstRow,
                                  int height, int width, const Epilogue &epilogue,
                                  unsigned thread) {
    if constexpr (drainsItself<Epilogue>) {
      epilogue.template drain<columns, threads>(
          shape, origin, height, width, thread,
          [=](int row, int column)
              __attribute__((always_inline)) { return load(firstRow + row, column); });
    } else {
      constexpr int chunksPerRow = columns / epilogueWidth;
      unsigned chunks = height * chunksPerRow;
#pragma unroll 1
      for (unsigned chunk = thread; chunk < chunks; chunk += threads) {
        int row = chunk / chunksPerRow;
        int column = chunk % chunksPerRow * epilogueWidth;
        if (column < width)
          epilogue(origin.flatBatch, origin.row + row, origin.column + column,
                   load(firstRow + row, column));
      }
    }
  }

private:
  RL_DEVICE static Vec<Sum, epilogueWidth> load(int row, int column) {
    Vec<Sum, epilogueWidth> sums;
#pragma unroll
    for (int plane = 0; plane < planes; ++plane) {
#pragma unroll
      for (int first = 0; first < epilogueWidth; first += 4) {
        auto part = *reinterpret_cast<const Vec<Sum, 4> *>(at(row, column + first, plane));
#pragma unroll
        for (int index = 0; index < 4; ++index)
          sums[first + index] =
              plane == 0 ? part[index] : addSums(sums[first + index], part[index]);
      }
    }
    return sums;
  }
};

} // namespace rl
