// A warp's two products in one step of attention, on tensor cores.

#pragma once

#include "OnlineSoftmax.cuh"

namespace rl {

template <AttentionConfig config, class T>
struct MmaSyncProducts : WarpShare<config> {
  using WarpShare<config>::strips, WarpShare<config>::keys;
  static_assert(strips > 0 && keys % 16 == 0);
  using QueryTile = PanelTile<T, config.tileRows, config.headSize>;
  using KeyTile = PanelTile<T, config.tileKeys, config.headSize>;
  using ValueTile = PanelTile<T, config.tileKeys, config.valueSize>;
  /// The rows of all operands start on a multiple of this many elements.
  static constexpr int alignment = 8;

  RL_DEVICE void multiplyKeys(float (&scores)[strips][keys / 2], SharedAddress queryTile,
                              SharedAddress keyTile) const {
#pragma unroll
    for (int slice = 0; slice < KeyTile::slices; ++slice) {
      unsigned a[strips][4], b[4];
#pragma unroll
      for (int strip = 0; strip < strips; ++strip)
        QueryTile::template read<false>(a[strip], queryTile, queryLane, strip, slice);
#pragma unroll
      for (int run = 0; run < keys / 16; ++run) {
        KeyTile::template read<false>(b, keyTile, keyLane, run, slice);
#pragma unroll
        for (int part = 0; part < 2 * strips; ++part)
          mmaSync<T>(&scores[part / 2][run * 8 + part % 2 * 4], a[part / 2], &b[part % 2 * 2]);
      }
    }
  }

  RL_DEVICE void multiplyValues(float (&outputs)[strips][ValueTile::width / 2],
                                const float (&weights)[strips][keys / 2],
                                SharedAddress valueTile) const {
    unsigned a[strips][keys / 4], b[4];
#pragma unroll
    for (int strip = 0; strip < strips; ++strip)
      packWeights<T>(a[strip], weights[strip]);
#pragma unroll
    for (int run = 0; run < keys / 16; ++run) {
#pragma unroll
      for (int slice = 0; slice < ValueTile::slices; ++slice) {
        ValueTile::template read<true>(b, valueTile, valueLane, run, slice);
#pragma unroll
        for (int part = 0; part < 2 * strips; ++part)
          mmaSync<T>(&outputs[part / 2][slice * 8 + part % 2 * 4], &a[part / 2][run * 4],
                     &b[part % 2 * 2]);
      }
    }
  }

  unsigned queryLane = QueryTile::locateLane(this->firstRow, /*downFirst=*/true);
  unsigned keyLane = KeyTile::locateLane(this->firstKey, /*downFirst=*/false);
  unsigned valueLane = ValueTile::locateLane(this->firstKey, /*downFirst=*/true);
};

} // namespace rl
