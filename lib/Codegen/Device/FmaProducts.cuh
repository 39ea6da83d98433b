// A warp's two products in one step of attention, in exact FP32 and for heads of any size.
//
// Scores and sums lie in the registers where `mma.sync` would leave them, so that the softmax and
// all that follows it are shared with the tensor cores' kernels.

#pragma once

#include "AttentionTile.cuh"
#include "Minifloats.cuh"

namespace rl {

/// A `PanelTile` of floats. Unless its source `isAligned` floats, it is filled through registers,
/// an element at a time.
template <int rows, int size, bool isAligned>
struct FloatTile : PanelTile<float, rows, size> {
  using Panels = PanelTile<float, rows, size>;

  template <class Source>
  RL_DEVICE static void copyChunk(SharedAddress chunk, const Source *source, int length) {
    if constexpr (isAligned) {
      Panels::copyChunk(chunk, source, length);
    } else {
      Vec<float, 4> floats;
#pragma unroll
      for (int index = 0; index < 4; ++index)
        floats[index] = convert<float>(index < length ? source[index] : Source{});
      getShared<Vec<float, 4>>(chunk) = floats;
    }
  }

  template <int threads, class GetAddress>
  RL_DEVICE static void fill(SharedAddress tile, PanelShare share, int rowsLeft,
                             const GetAddress &getAddress) {
    Panels::template forEachChunk<threads>(
        share, getAddress, [&](int down, unsigned offset, const auto *source, int length) {
          copyChunk(tile + offset, source, down < rowsLeft ? length : 0);
        });
  }

  /// `count` elements of one chunk. This is `locate` in bytes, because NVRTC 13.0 can lose the
  /// rounding of a lane's column to its chunk, and then adds the remainder twice.
  template <int count>
  RL_DEVICE static Vec<float, count> read(SharedAddress tile, unsigned row, unsigned column) {
    return getShared<Vec<float, count>>(tile + column / 32 * Panels::panelBytes + row * 128 +
                                        (column % 32 * 4 ^ row % 8 * 16));
  }
};

template <AttentionConfig config, class T>
struct FmaProducts : WarpShare<config> {
  using WarpShare<config>::strips, WarpShare<config>::keys;
  static_assert(strips == 1 && keys % 8 == 0);
  /// The rows of all operands start on a multiple of this many elements.
  static constexpr int alignment =
      isSame<T, float> && config.headSize % 4 == 0 && config.valueSize % 4 == 0 ? 4 : 1;
  using QueryTile = FloatTile<config.tileRows, config.headSize, alignment == 4>;
  using KeyTile = FloatTile<config.tileKeys, config.headSize, alignment == 4>;
  using ValueTile = FloatTile<config.tileKeys, config.valueSize, alignment == 4>;

  RL_DEVICE void multiplyKeys(float (&scores)[1][keys / 2], SharedAddress queryTile,
                              SharedAddress keyTile) const {
    unsigned row = this->firstRow + threadIdx.x % 32 / 4;
    unsigned pair = this->firstKey + threadIdx.x % 4 * 2;
#pragma unroll 4
    for (unsigned column = 0; column < config.headSize; column += 4) {
      Vec<float, 4> queries[2] = {QueryTile::template read<4>(queryTile, row, column),
                                  QueryTile::template read<4>(queryTile, row + 8, column)};
#pragma unroll
      for (int index = 0; index < keys / 4; ++index) {
        auto key = KeyTile::template read<4>(keyTile, pair + index / 2 * 8 + index % 2, column);
#pragma unroll
        for (int term = 0; term < 8; ++term) {
          float &score = scores[0][index / 2 * 4 + term % 2 * 2 + index % 2];
          score = fmaf(queries[term % 2][term / 2], key[term / 2], score);
        }
      }
    }
  }

  /// The four lanes of a row each have a quarter of its weights and a quarter of its sums.
  RL_DEVICE void multiplyValues(float (&outputs)[1][ValueTile::width / 2],
                                const float (&weights)[1][keys / 2],
                                SharedAddress valueTile) const {
#pragma unroll
    for (int key = 0; key < keys; ++key) {
      float factors[2];
#pragma unroll
      for (int line = 0; line < 2; ++line)
        factors[line] =
            __shfl_sync(~0u, weights[0][key / 8 * 4 + line * 2 + key % 2], key % 8 / 2, 4);
#pragma unroll
      for (int column = 0; column < config.valueSize; column += 8) {
        auto values = ValueTile::template read<2>(valueTile, this->firstKey + key,
                                                  column + threadIdx.x % 4 * 2);
#pragma unroll
        for (int index = 0; index < 4; ++index) {
          float &sum = outputs[0][column / 2 + index];
          sum = fmaf(factors[index / 2], values[index % 2], sum);
        }
      }
    }
  }
};

} // namespace rl
