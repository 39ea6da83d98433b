// A softmax that sees its rows a tile of keys at a time, in the tensor cores' own registers.

#pragma once

#include "AttentionInstructions.cuh"
#include "AttentionTile.cuh"

namespace rl {

/// How a score becomes a weight, however the rows are dealt out to threads.
template <AttentionConfig config>
struct SoftmaxWeights {
  static constexpr float exponentScale = config.scale * 1.4426950408889634;
  /// A weight may reach 2 to this power, which is far from the end of FP16's range.
  static constexpr float headroom = 8;
  /// Up to here, the rounding of a scaled maximum does not show in a weight.
  static constexpr float greatestOffset = 1024;

  /// What to subtract from scores with this maximum, so that minus infinity always weighs nothing.
  RL_DEVICE static float getShift(float maximum) {
    return maximum == -infinity<float>() ? 0 : maximum;
  }

  RL_DEVICE static float get(float score, float shift) {
    return exp2Approximately((score - shift) * exponentScale);
  }
};

/// One warp's `strips` strips of 16 rows. Of every 8 keys of a strip, lane `l` has the pair at
/// `l % 4 * 2`, in row `l / 4` and in the row 8 below. So a thread has two *lines* of each strip,
/// and shares each row with three neighbours.
///
/// A weight is exp(score - maximum), where the maximum may lag: a warp raises its rows' maxima, and
/// corrects what it has summed, only when a weight would otherwise be too large. Most tiles after
/// the first therefore need no exchange between lanes, and leave the sums as they are.
template <AttentionConfig config, int strips>
class OnlineSoftmax {
  using Weights = SoftmaxWeights<config>;

public:
  static constexpr int lines = 2 * strips;

  RL_DEVICE OnlineSoftmax(const AttentionBlock<config> &block, int firstRow)
      : block(block), firstRow(firstRow), insideKeys(block.countVisibleKeys(firstRow)) {
#pragma unroll
    for (int line = 0; line < lines; ++line)
      maxima[line] = -infinity<float>();
  }

  /// Turns the products of the keys from `firstKey` on into their weights.
  template <int count, class Score>
  RL_DEVICE void weigh(float (&scores)[strips][count], int firstKey, const Score &score) {
    // The vote proves to ptxas that the warp stays converged, so it may use uniform registers.
    if (__all_sync(~0u, firstKey + 2 * count <= insideKeys))
      applyScore</*isInside=*/true>(scores, firstKey, score);
    else
      applyScore</*isInside=*/false>(scores, firstKey, score);

    // One multiply-add both shifts and scales a score, but with the shift rounded after scaling.
    // That will not do for a row that is masked with -3.4e38, or even -1e9, so those subtract
    // first.
    float greatest[lines], offsets[lines];
    bool fits = true;
#pragma unroll
    for (int line = 0; line < lines; ++line) {
      greatest[line] = scores[line / 2][line % 2 * 2];
      forEach(scores, line, [&](float x) { greatest[line] = fmaxf(greatest[line], x); });
      offsets[line] = -maxima[line] * Weights::exponentScale;
      fits &= fabsf(offsets[line]) <= Weights::greatestOffset;
      fits &= fmaf(greatest[line], Weights::exponentScale, offsets[line]) <= Weights::headroom;
    }
    hasMoved = __any_sync(~0u, !fits);
    if (hasMoved) {
#pragma unroll
      for (int line = 0; line < lines; ++line) {
        float shift = raiseMaximum(line, greatest[line]);
        forEach(scores, line, [&](float &x) { x -= shift; });
        offsets[line] = 0;
      }
    }
#pragma unroll
    for (int line = 0; line < lines; ++line) {
      forEach(scores, line, [&](float &x) {
        x = exp2Approximately(fmaf(x, Weights::exponentScale, offsets[line]));
        sums[line] += x;
      });
    }
  }

  /// Brings the weighted values so far to the maxima of the last call of `weigh`.
  template <int count>
  RL_DEVICE void correct(float (&outputs)[strips][count]) const {
    if (!hasMoved)
      return;
#pragma unroll
    for (int line = 0; line < lines; ++line)
      forEach(outputs, line, [&](float &x) { x *= corrections[line]; });
  }

  /// Whether a key past the diagonal might get a weight in one of this thread's rows.
  RL_DEVICE bool needsHiddenKeys() const {
    bool needs = false;
#pragma unroll
    for (int line = 0; line < lines; ++line)
      needs |= maxima[line] <= config.ceiling;
    return needs;
  }

  RL_DEVICE int getFirstRow() const { return firstRow; }
  RL_DEVICE int getTileRow(int line) const { return firstRow + line * 8 + threadIdx.x % 32 / 4; }

  /// The maximum of a line's row, and the sum of its weights.
  RL_DEVICE Vec<float, 2> getTotals(int line) const {
    float sum = sums[line] + __shfl_xor_sync(~0u, sums[line], 1);
    return {maxima[line], sum + __shfl_xor_sync(~0u, sum, 2)};
  }

  template <int count, class Visit>
  RL_DEVICE static void forEach(float (&values)[strips][count], int line, const Visit &visit) {
#pragma unroll
    for (int index = 0; index < count / 2; ++index)
      visit(values[line / 2][index / 2 * 4 + line % 2 * 2 + index % 2]);
  }

private:
  /// Takes in the greatest new score of each thread of a row, and returns the row's shift.
  RL_DEVICE float raiseMaximum(int line, float greatest) {
    greatest = fmaxf(greatest, maxima[line]);
    greatest = fmaxf(greatest, __shfl_xor_sync(~0u, greatest, 1));
    greatest = fmaxf(greatest, __shfl_xor_sync(~0u, greatest, 2));
    float shift = Weights::getShift(greatest);
    corrections[line] = Weights::get(maxima[line], shift);
    sums[line] *= corrections[line];
    maxima[line] = greatest;
    return shift;
  }

  /// Inside, all keys exist and none is past the diagonal, and the tests for both fold away.
  template <bool isInside, int count, class Score>
  RL_DEVICE void applyScore(float (&scores)[strips][count], int firstKey,
                            const Score &score) const {
#pragma unroll
    for (int index = 0; index < count; index += 4) {
      int key = firstKey + threadIdx.x % 4 * 2 + index * 2;
#pragma unroll
      for (int line = 0; line < lines; ++line) {
        int end = config.diagonal == Diagonal::Ends ? block.countVisibleKeys(getTileRow(line))
                                                    : block.shape.keys;
        int keys = isInside ? 2 : min(max(end - key, 0), 2);
        int row = block.getRow(getTileRow(line));
        __builtin_assume(row >= 0);
        float *pair = &scores[line / 2][index + line % 2 * 2];
        Vec<float, 2> result = score(block.origin.flatBatch, row, key, keys, isInside,
                                     Vec<float, 2>{pair[0], pair[1]});
        pair[0] = keys > 0 ? result[0] : -infinity<float>();
        pair[1] = keys > 1 ? result[1] : -infinity<float>();
      }
    }
  }

  const AttentionBlock<config> &block;
  int firstRow;
  int insideKeys;
  float maxima[lines];
  /// Of this thread's keys alone.
  float sums[lines] = {};
  /// Whether the last tile may have raised a maximum in this warp, and what that does to a weight.
  bool hasMoved;
  float corrections[lines];
};

/// Rounds a strip's weights to `T`. Every four words are then operand A for 16 keys.
template <class T, int count>
RL_DEVICE void packWeights(unsigned (&words)[count / 2], const float (&weights)[count]) {
#pragma unroll
  for (int index = 0; index < count / 2; ++index)
    words[index] = packPair<T>(weights[2 * index], weights[2 * index + 1]);
}

} // namespace rl
