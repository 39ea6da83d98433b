// Attention for the new tokens of many sequences, over a paged cache that they join.

#pragma once

#include "AttentionResult.cuh"
#include "DependentLaunch.cuh"
#include "FmaProducts.cuh"
#include "MmaSyncProducts.cuh"
#include "PagedRows.cuh"

namespace rl {

/// The pipeline is that of `mmaSyncAttention`, with `Products` on tensor cores or on FMA units.
///
/// A step for one token is a chain of round trips: the starts, the page table, the cache, and then
/// the queries. Only the last needs the launch before this one, so the others come before the wait.
template <AttentionConfig config, template <AttentionConfig, class> class Family, class T,
          class Stored, class Score, class Epilogue>
RL_DEVICE void pagedAttention(const AttentionShape &shape, const AttentionOperand<T> &queries,
                              const AttentionOperand<Stored> &keys,
                              const AttentionOperand<Stored> &values,
                              const PagedSequences &sequences, const PagedCache<Stored> &cache,
                              const Score &score, const Epilogue &epilogue) {
  using Products = Family<config, T>;
  using QueryTile = typename Products::QueryTile;
  using Keys = PagedRows<config, typename Products::KeyTile, Stored>;
  using Values = PagedRows<config, typename Products::ValueTile, Stored>;
  constexpr bool overlapsLaunches = __CUDA_ARCH__ >= 900;
  static_assert(config.diagonal == Diagonal::Ends);

  const PagedBlock<config> block(shape, sequences);
  const KeyRange range = block.visible;
  const SharedAddress queryTile = getSharedAddress();
  const Keys keyRows(block, queryTile + QueryTile::bytes, cache.keys, keys);
  const Values valueRows(block, queryTile + QueryTile::bytes + Keys::bytes, cache.values, values);
  PageWindow<config> window;
  auto fetchStages = [&]<Rows rows>() __attribute__((always_inline)) {
#pragma unroll 1
    for (int stage = 0; stage < min(config.stages, range.end - range.begin); ++stage) {
      keyRows.template fetch<rows>(stage, range.begin + stage, window);
      valueRows.template fetch<rows>(stage, range.begin + stage, window);
    }
  };

  if (block.attends) {
    window = {block, range.begin};
    window.check(sequences, cache.pages);
    fetchStages.template operator()<Rows::Old>();
  }
  // Even an idle block waits, or this launch might end before the one that it follows.
  if constexpr (overlapsLaunches)
    awaitEarlierLaunches();
  if (block.attends) {
    block.template fillQueries<QueryTile, Products::threads>(queryTile, queries);
    fetchStages.template operator()<Rows::New>();
#pragma unroll
    for (int group = 0; group < 2 * config.stages - 1; ++group)
      commitCopies();
  }
  if (block.appends)
    appendToCache<Products::alignment>(block, sequences, cache, keys, values);
  if (!block.attends)
    return;

  const Products products;
  OnlineSoftmax<config, Products::strips> softmax(block, products.firstRow);
  float outputs[Products::strips][Products::ValueTile::width / 2] = {};
  // A warp sits out the keys that none of its rows sees, as most do for one token in a tall tile.
  int warpEnd = block.origin.row + products.firstRow < block.shape.rows
                    ? block.countVisibleKeys(products.firstRow + 16 * Products::strips - 1)
                    : 0;
  auto turn = [](const auto &rows, int stage) __attribute__((always_inline)) {
    waitForCopies<2 * config.stages - 2>();
    SharedAddress tile = rows.land(stage);
    __syncthreads();
    return tile;
  };

  int stage = 0, previous = 0;
#pragma unroll 1
  for (int index = range.begin; index < range.end; ++index) {
    PageWindow<config> next(block, index + 1);
    int firstKey = index * config.tileKeys + products.firstKey;
    bool works = __all_sync(~0u, firstKey < warpEnd);

    SharedAddress keyTile = turn(keyRows, stage);
    if (index > range.begin && index + config.stages - 1 < range.end)
      valueRows.fetch(previous, index + config.stages - 1, window);
    commitCopies();
    float scores[Products::strips][Products::keys / 2] = {};
    if (works)
      products.multiplyKeys(scores, queryTile, keyTile);

    SharedAddress valueTile = turn(valueRows, stage);
    if (index + config.stages < range.end)
      keyRows.fetch(stage, index + config.stages, window);
    commitCopies();
    if (works) {
      softmax.weigh(scores, firstKey, score);
      softmax.correct(outputs);
      products.multiplyValues(outputs, scores, valueTile);
    }

    next.check(sequences, cache.pages);
    window = next;
    previous = stage;
    stage = stage == config.stages - 1 ? 0 : stage + 1;
  }
  // With split keys, the epilogue's own signal would come only after the merge.
  if constexpr (overlapsLaunches)
    admitLaterLaunches();
  __syncthreads();
  finishAttention(block, softmax, outputs, products.plane, epilogue);
}

} // namespace rl
