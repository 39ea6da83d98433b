// The mainloop for a few rows, whose time is that of reading operand B once. No warp uses what
// another has read, so operands go from global memory straight into `mma.sync` fragments.

#pragma once

#include "AmpereInstructions.cuh"
#include "ComputedRows.cuh"

namespace rl {

struct SkinnyConfig {
  int tileM;
  int tileN;
  int stages;
  int warpsK;
  /// Whether the depth may end inside a warp's step, whose rest must then be zeros.
  bool overruns;
  /// Whether the operands are FP32 that may not be rounded to TF32.
  bool isExact;
};

/// Deals out one step of a K-major operand, as `CopyPlan` does. Each warp takes its own 64 bytes of
/// depth. Of every 8 rows, lane `l` takes row `l / 4`, as in a fragment, and 16 adjacent bytes.
///
/// A fragment would give that lane other depths. But a sum does not depend on which depth is called
/// which, as long as both operands agree.
template <class T, int rowCount, int warps>
struct FragmentPlan {
  static constexpr OperandAccess access = {Major::K, 16 / sizeof(T), /*ragged=*/false};
  static constexpr int rows = rowCount;
  static constexpr bool isKMajor = true;
  static constexpr int depth = warps * 4 * access.width;
  static constexpr int linesPerPass = 8;
  static constexpr int passes = rows / linesPerPass;

  RL_DEVICE static int getLine(int pass) { return threadIdx.x % 32 / 4 + pass * linesPerPass; }
  RL_DEVICE static int getPosition() {
    return (threadIdx.x / 32 * 4 + threadIdx.x % 4) * access.width;
  }
};

/// Starts to load the cursor's step into `words`, and advances the cursor. If the step
/// `mayOverrun` the depth, what does not exist becomes zero. If not, only rows can be missing, and
/// they keep their values.
template <Reading reading, bool mayOverrun, int passes, class Cursor>
RL_DEVICE void fetchFragments(unsigned (&words)[passes][4], Cursor &cursor) {
#pragma unroll
  for (int pass = 0; pass < passes; ++pass) {
    auto piece = cursor.get(pass);
    if constexpr (mayOverrun)
      words[pass][0] = words[pass][1] = words[pass][2] = words[pass][3] = 0;
    loadWords<reading>(words[pass], piece.address,
                       mayOverrun ? piece.count != 0 : cursor.hasRow(pass));
  }
  cursor.advance();
}

/// A warp's sums over its own depths, on the tensor cores.
template <SkinnyConfig config, class A, class B>
class WarpSums {
public:
  RL_DEVICE void add(const unsigned (&wordsA)[config.tileM / 8][4],
                     const unsigned (&wordsB)[config.tileN / 8][4], int /*height*/) {
    SumOf<A> products[config.tileN / 2] = {};
    SumOf<A> *target = hasShortSums<A> ? products : sums;
#pragma unroll
    for (int word = 0; word < 4; word += 2) {
      // With 8 rows, the lower half of the instruction is zeros, and its sums are dropped.
      const unsigned *upper = wordsA[0], *lower = wordsA[config.tileM / 8 - 1];
      unsigned lowerMask = config.tileM == 8 ? ~ones : ones;
      unsigned rows[4] = {prepare(upper[word]) & ones, prepare(lower[word]) & lowerMask,
                          prepare(upper[word + 1]) & ones, prepare(lower[word + 1]) & lowerMask};
#pragma unroll
      for (int pass = 0; pass < config.tileN / 8; ++pass) {
        unsigned columns[2] = {prepare(wordsB[pass][word]), prepare(wordsB[pass][word + 1])};
        mmaSync<A, B>(target + pass * 4, rows, columns);
      }
    }
    if constexpr (hasShortSums<A>)
      promote(sums, products);
  }

  template <class Result>
  RL_DEVICE void store(int firstRow) const {
    Result::storeFragments(firstRow, 0, sums);
  }

private:
  RL_DEVICE static unsigned prepare(unsigned word) {
    return isSame<A, float> ? roundToTf32(word) : word;
  }

  /// A mask that ptxas cannot fold. A fragment needs adjacent registers, where ptxas gathers plain
  /// copies anew for each instruction, but puts computed values once. TF32's are computed anyway.
  unsigned ones = isSame<A, float> ? ~0u : __ballot_sync(~0u, true);
  SumOf<A> sums[config.tileN / 2] = {};
};

/// The same on the FMA units. A lane keeps its columns and depths, and gets those depths of each of
/// the `height` rows from the lane that loaded them.
template <SkinnyConfig config>
  requires(config.isExact)
class WarpSums<config, float, float> {
  static constexpr int rows = 8, passes = config.tileN / 8;
  static_assert(config.tileM == rows);

public:
  RL_DEVICE void add(const unsigned (&wordsA)[1][4], const unsigned (&wordsB)[passes][4],
                     int height) {
#pragma unroll
    for (int row = 0; row < rows; ++row) {
      if (row > 0 && row >= height)
        break;
#pragma unroll
      for (int word = 0; word < 4; ++word) {
        float x = __uint_as_float(__shfl_sync(~0u, wordsA[0][word], row * 4 + threadIdx.x % 4));
#pragma unroll
        for (int pass = 0; pass < passes; ++pass)
          sums[row][pass] = fmaf(x, __uint_as_float(wordsB[pass][word]), sums[row][pass]);
      }
    }
  }

  template <class Result>
  RL_DEVICE void store(int firstRow) const {
#pragma unroll
    for (int index = 0; index < rows * passes; ++index) {
      float sum = sums[index / passes][index % passes];
      sum += __shfl_xor_sync(~0u, sum, 1);
      sum += __shfl_xor_sync(~0u, sum, 2);
      if (threadIdx.x % 4 == 0)
        *Result::at(firstRow + index / passes, index % passes * 8 + threadIdx.x % 32 / 4) = sum;
    }
  }

private:
  float sums[rows][passes] = {};
};

/// A block computes `tileM` x `tileN` results, and its warps share the depth. Registers hold
/// `stages` steps, each of which is loaded again as soon as it is multiplied. The loop has no
/// barrier.
template <SkinnyConfig config, class OperandA, class B, class Split, class Epilogue>
RL_DEVICE void skinnyMatmul(const MatmulShape &shape, const OperandA &a, const StridedOperand<B> &b,
                            const Split &split, const Epilogue &epilogue) {
  using A = typename OperandA::Element;
  static_assert(sizeof(A) == sizeof(B) && (config.tileM == 8 || config.tileM == 16));
  constexpr int threads = config.warpsK * 32;
  constexpr Reading readingOfA = isComputed<OperandA> ? Reading::Shared : Reading::Repeated;
  using PlanA = FragmentPlan<A, config.tileM, config.warpsK>;
  using PlanB = FragmentPlan<B, config.tileN, config.warpsK>;

  // The first weights are on their way while the block prepares its rows.
  TileOrigin origin = locateTile<config.tileM, config.tileN>(shape, split.getTile());
  DepthRange range = split.template getRange<PlanA::depth>(shape.k);
  Cursor<PlanB, StridedOperand<B>> cursorB(b, origin, origin.column, shape.n, range.end,
                                           range.first);
  unsigned wordsB[config.stages][PlanB::passes][4];
#pragma unroll
  for (auto &words : wordsB)
    fetchFragments<Reading::Once, /*mayOverrun=*/true>(words, cursorB);
  Cursor<PlanA, StridedOperand<A>> cursorA(
      prepareRows<config.tileM, threads>(a, shape, origin, range), origin, origin.row, shape.m,
      range.end, range.first);
  unsigned wordsA[config.stages][PlanA::passes][4];
#pragma unroll
  for (auto &words : wordsA)
    fetchFragments<readingOfA, /*mayOverrun=*/true>(words, cursorA);

  int height = min(config.tileM, shape.m - origin.row);
  WarpSums<config, A, B> sums;
  // A warp leaves the loop with its last load. Without that branch between the stages, ptxas would
  // put off all their loads to the end of a turn, and none would be in flight meanwhile.
  int depth = range.end - range.first - getUniformWarp() * 4 * PlanA::access.width;
  constexpr int turnDepth = config.stages * PlanA::depth;
#pragma unroll 1
  for (int left = depth - turnDepth; left > 0; left -= turnDepth) {
#pragma unroll
    for (int stage = 0; stage < config.stages; ++stage) {
      if (left <= stage * PlanA::depth)
        goto drain;
      sums.add(wordsA[stage], wordsB[stage], height);
      fetchFragments<Reading::Once, config.overruns>(wordsB[stage], cursorB);
      fetchFragments<readingOfA, config.overruns>(wordsA[stage], cursorA);
    }
  }
drain:
  // Whichever stage it left at, each holds one step that is still to be multiplied.
#pragma unroll
  for (int stage = 0; stage < config.stages; ++stage) {
    if (stage * PlanA::depth < depth)
      sums.add(wordsA[stage], wordsB[stage], height);
  }

  // Each warp fills a plane, and the planes lie one below the other. A tile of 16 columns takes
  // half of each row, and its depth is never split.
  using Result = ResultTile<config.tileM, (config.tileN + 31) / 32 * 32, config.warpsK, SumOf<A>>;
  sums.template store<Result>(threadIdx.x / 32 * config.tileM);
  __syncthreads();
  if (split.template combine<threads>(Result(), shape.m - origin.row))
    Result::template drainPart<threads>(shape, origin, 0, height,
                                        min(config.tileN, shape.n - origin.column), epilogue,
                                        threadIdx.x);
}

} // namespace rl
