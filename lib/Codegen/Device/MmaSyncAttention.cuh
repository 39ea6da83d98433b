// Attention for sm_80 and later, in the manner of FlashAttention 2: `cp.async` and `mma.sync`.

#pragma once

#include "AttentionResult.cuh"
#include "MmaSyncProducts.cuh"

namespace rl {

/// Copies one tile of keys or values after another. Keys past the range become zeros and are not
/// read, so a pipeline may run ahead without a test.
template <class Tile, int threads, AttentionConfig config, class T>
class KeyCursor {
public:
  RL_DEVICE KeyCursor(const AttentionBlock<config> &block, const AttentionOperand<T> &operand,
                      KeyRange range)
      : rowStride(operand.rowStride), share(Tile::getShare()) {
    int first = range.begin * config.tileKeys + share.row;
    keysLeft = min(range.end * config.tileKeys, block.shape.keys) - first;
    source = operand.getMatrix(block.origin) + ((long long)first * rowStride + share.column);
  }

  RL_DEVICE void fetch(SharedAddress tile) {
    Tile::template fill<threads>(tile, share, keysLeft,
                                 [&](int down) { return source + (long long)down * rowStride; });
    commitCopies();
    source += (long long)config.tileKeys * rowStride;
    keysLeft -= config.tileKeys;
  }

private:
  int rowStride;
  PanelShare share;
  const T *source;
  int keysLeft;
};

/// A block keeps its queries in shared memory, and each warp its rows of the result in registers.
/// Keys and values take turns in the pipeline, `stages` tiles of each. Whenever the block turns
/// from one to the other, the tile that it leaves is filled again, so even a single stage overlaps
/// every copy with a product.
template <AttentionConfig config, class T, class Score, class Epilogue>
RL_DEVICE void mmaSyncAttention(const AttentionShape &shape, const AttentionOperand<T> &queries,
                                const AttentionOperand<T> &keys, const AttentionOperand<T> &values,
                                const Score &score, const Epilogue &epilogue) {
  using Products = MmaSyncProducts<config, T>;
  using KeyTile = typename Products::KeyTile;
  using ValueTile = typename Products::ValueTile;
  using QueryTile = typename Products::QueryTile;
  constexpr int threads = Products::threads;
  constexpr int stageBytes = KeyTile::bytes + ValueTile::bytes;

  const SharedAddress queryTile = getSharedAddress();
  const SharedAddress firstStage = queryTile + QueryTile::bytes;
  const SharedAddress lastStage = firstStage + (config.stages - 1) * stageBytes;
  const AttentionBlock<config> block(shape);
  block.template fillQueries<QueryTile, threads>(queryTile, queries);

  const Products products;
  OnlineSoftmax<config, Products::strips> softmax(block, products.firstRow);
  float outputs[Products::strips][ValueTile::width / 2] = {};

  auto visit = [&](KeyRange range) __attribute__((always_inline)) {
    KeyCursor<KeyTile, threads, config, T> keyCursor(block, keys, range);
    KeyCursor<ValueTile, threads, config, T> valueCursor(block, values, range);
    auto turn = [] {
      waitForCopies<2 * config.stages - 2>();
      __syncthreads();
    };
#pragma unroll
    for (int stage = 0; stage < config.stages; ++stage) {
      SharedAddress start = firstStage + stage * stageBytes;
      keyCursor.fetch(start);
      if (stage < config.stages - 1)
        valueCursor.fetch(start + KeyTile::bytes);
    }

    SharedAddress current = firstStage, previous = lastStage;
#pragma unroll 1
    for (int index = range.begin; index < range.end; ++index) {
      turn();
      valueCursor.fetch(previous + KeyTile::bytes);
      float scores[Products::strips][Products::keys / 2] = {};
      products.multiplyKeys(scores, queryTile, current);

      turn();
      keyCursor.fetch(current);
      softmax.weigh(scores, index * config.tileKeys + products.firstKey, score);
      softmax.correct(outputs);
      products.multiplyValues(outputs, scores, current + KeyTile::bytes);
      previous = current;
      if constexpr (config.stages > 1)
        current = current == lastStage ? firstStage : current + stageBytes;
    }
    waitForCopies<0>();
    __syncthreads();
  };
  block.visitKeys(visit, [&] { return syncAndVote<2, threads>(softmax.needsHiddenKeys()); });
  finishAttention(block, softmax, outputs, products.plane, epilogue);
}

} // namespace rl
