// Rows of queries, keys or values in shared memory, laid out as TMA would swizzle them.

#pragma once

#include "AmpereInstructions.cuh"

namespace rl {

/// Hides where a value came from, or the compiler would derive it from the thread's index again in
/// every turn of a loop.
RL_DEVICE unsigned keepInRegister(unsigned value) {
  return __shfl_sync(~0u, value, threadIdx.x);
}

/// The first 16 bytes that a thread copies to a `PanelTile`, and their byte offset in it.
struct PanelShare {
  int row;
  int column;
  unsigned offset;
};

/// `rows` rows of `size` elements, padded with zeros and cut into panels whose lines are 64 or 128
/// bytes long. So a head of 80 elements takes three panels of 32, and need not be a power of two.
/// Within a panel, chunks of 16 bytes are permuted as by `locateChunk`.
template <class T, int rows, int size,
          int lineBytes = (size + 31) / 32 * sizeof(T) % 4 == 0 ? 128 : 64>
struct PanelTile {
  using Element = T;
  static constexpr int rowLength = size;
  static constexpr int lineLength = lineBytes / sizeof(T);
  static constexpr int chunks = lineBytes / 16;
  static constexpr int panels = (size + lineLength - 1) / lineLength;
  static constexpr int width = panels * lineLength;
  static constexpr int panelBytes = rows * lineBytes;
  static constexpr int bytes = panels * panelBytes;
  /// How many runs of 16 elements, the depth of one tensor-core instruction, are not all padding.
  static constexpr int slices = (size + 15) / 16;
  static_assert((sizeof(T) == 4 || size % 8 == 0) && rows % 16 == 0);

  /// The byte offset of a chunk of the first panel.
  RL_DEVICE static unsigned locate(unsigned row, unsigned chunk) {
    return row * lineBytes + (chunk ^ (lineBytes == 64 ? row / 2 % 4 : row % 8)) * 16;
  }

  RL_DEVICE static PanelShare getShare() {
    int row = threadIdx.x / chunks, chunk = threadIdx.x % chunks;
    return {row, chunk * (lineLength / chunks), locate(row, chunk)};
  }

  /// Deals the tile out to the block's first `threads` threads. For each of its rows, `down` below
  /// its first, a thread calls `getAddress(down)`, and then `visit(down, offset, address, length)`
  /// for its chunk of each panel. `length` elements of the row lie at or after that chunk.
  template <int threads, class GetAddress, class Visit>
  RL_DEVICE static void forEachChunk(PanelShare share, const GetAddress &getAddress,
                                     const Visit &visit) {
    constexpr int rowsPerPass = threads / chunks;
    static_assert(rowsPerPass % 8 == 0, "every pass has the same swizzle");
#pragma unroll
    for (int down = 0; down < rows; down += rowsPerPass) {
      if (down + rowsPerPass > rows && share.row + down >= rows)
        break;
      const auto *source = getAddress(down);
#pragma unroll
      for (int panel = 0; panel < panels; ++panel)
        visit(down, share.offset + (down * lineBytes + panel * panelBytes),
              source + panel * lineLength, size - panel * lineLength - share.column);
    }
  }

  /// Starts to copy a chunk, which becomes zeros unless `length` is positive.
  RL_DEVICE static void copyChunk(SharedAddress chunk, const T *source, int length) {
    copyAsync(chunk, source, length > 0 ? 16 : 0);
  }

  /// Those threads start to copy the tile. From `rowsLeft` rows down, its rows become zeros.
  template <int threads, class GetAddress>
  RL_DEVICE static void fill(SharedAddress tile, PanelShare share, int rowsLeft,
                             const GetAddress &getAddress) {
    forEachChunk<threads>(
        share, getAddress, [&](int down, unsigned offset, const T *source, int length) {
          copyAsync(tile + offset, source, down < rowsLeft && length > 0 ? 16 : 0);
        });
  }

  /// Where a lane points `ldmatrix` to read 16 rows by 16 elements as four matrices. They go down
  /// the rows first, or else along them.
  RL_DEVICE static unsigned locateLane(int firstRow, bool downFirst) {
    unsigned lane = threadIdx.x % 32;
    unsigned low = lane / 8 % 2, high = lane / 16;
    return keepInRegister(
        locate(firstRow + (downFirst ? low : high) * 8 + lane % 8, downFirst ? high : low));
  }

  /// Reads a slice of the 16 rows that lie `strip` times 16 below those of `laneOffset`.
  template <bool transpose>
  RL_DEVICE static void read(unsigned (&words)[4], SharedAddress tile, unsigned laneOffset,
                             int strip, int slice) {
    constexpr int slicesPerLine = lineBytes / 32;
    loadMatrices<transpose>(words, tile + (laneOffset ^ slice % slicesPerLine * 32) +
                                       slice / slicesPerLine * panelBytes + strip * 16 * lineBytes);
  }
};

} // namespace rl
