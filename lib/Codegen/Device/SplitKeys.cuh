// Merges the results of blocks that each took a part of the keys for the same rows.

#pragma once

#include "Handover.cuh"
#include "OnlineSoftmax.cuh"

namespace rl {

/// One tile's part of the workspace. For each split and row, it has the row's `width` results as if
/// there were no other keys, and then its maximum and sum of weights, padded to 16 bytes.
template <AttentionConfig config, int width>
class PartialResults {
  using Weights = SoftmaxWeights<config>;
  using Results = Vec<float, epilogueWidth>;

public:
  RL_DEVICE explicit PartialResults(const AttentionBlock<config> &block) : block(block) {}

  RL_DEVICE void storeTotals(int tileRow, Vec<float, 2> totals) const {
    storePartial(at(block.split, tileRow) + width, {totals[0], totals[1]});
  }

  RL_DEVICE void store(int tileRow, int column, Results results) const {
    float *address = at(block.split, tileRow) + column;
    storePartial(address, {results[0], results[1], results[2], results[3]});
    storePartial(address + 4, {results[4], results[5], results[6], results[7]});
  }

  /// The block's first `threads` threads call this after their stores. Those of the block that
  /// comes last hand the merged rows to `epilogue`.
  template <int threads, class Epilogue>
  RL_DEVICE void merge(const Epilogue &epilogue) const {
    if (!arriveLast<threads>(block.shape.counters + block.tile, block.shape.splits))
      return;
    constexpr int chunksPerRow = (config.valueSize + epilogueWidth - 1) / epilogueWidth;
    unsigned chunks = min(config.tileRows, block.shape.rows - block.origin.row) * chunksPerRow;
#pragma unroll 1
    for (unsigned chunk = threadIdx.x; chunk < chunks; chunk += threads) {
      int row = chunk / chunksPerRow;
      int column = chunk % chunksPerRow * epilogueWidth;
      epilogue(block.origin.flatBatch, block.origin.row + row, column, gather(row, column));
    }
  }

private:
  RL_DEVICE float *at(int split, int tileRow) const {
    int part = block.firstPart + split;
    return block.shape.partials + (part * config.tileRows + tileRow) * (width + 4);
  }

  /// The same online softmax once more, over the splits. Their order is fixed, whichever block does
  /// this, so every run gives the same bits. The loads of a run of splits are in flight together.
  RL_DEVICE Results gather(int tileRow, int column) const {
    constexpr int run = config.splits < 4 ? config.splits : 4;
    Results results = {};
    float maximum = -infinity<float>(), sum = 0;
#pragma unroll 1
    for (int first = 0; first < block.shape.splits; first += run) {
      Vec<float, 4> totals[run], parts[run][2];
#pragma unroll
      for (int index = 0; index < run; ++index) {
        bool exists = first + index < block.shape.splits;
        const float *address = at(first + index, tileRow);
        totals[index] = loadPartial(address + width, exists);
        totals[index][0] = exists ? totals[index][0] : -infinity<float>();
        parts[index][0] = loadPartial(address + column, exists);
        parts[index][1] = loadPartial(address + column + 4, exists);
      }
#pragma unroll
      for (int index = 0; index < run; ++index) {
        float greatest = fmaxf(maximum, totals[index][0]), shift = Weights::getShift(greatest);
        float correction = Weights::get(maximum, shift);
        float weight = totals[index][1] * Weights::get(totals[index][0], shift);
        maximum = greatest;
        sum = sum * correction + weight;
#pragma unroll
        for (int lane = 0; lane < epilogueWidth; ++lane)
          results[lane] = results[lane] * correction + parts[index][lane / 4][lane % 4] * weight;
      }
    }
    float factor = __fdividef(1, sum);
#pragma unroll
    for (int lane = 0; lane < epilogueWidth; ++lane)
      results[lane] = sum > 0 ? results[lane] * factor : block.getUndefinedResult();
    return results;
  }

  const AttentionBlock<config> &block;
};

} // namespace rl
