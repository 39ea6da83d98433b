// The weight-only mainloop for a few rows, whose time is that of reading the weights once. No
// warp uses what another has read, so operands go from global memory straight into registers.

#pragma once

#include "ComputedRows.cuh"
#include "NarrowWeights.cuh"

namespace rl {

struct UnpackingSkinnyConfig {
  int tileM;
  int tileN;
  int stages;
  int warpsK;
  /// Whether the depth may end inside a warp's step, where activations must then be zeros.
  bool overruns;
};

/// Deals out one step of an operand, as `CopyPlan` does. Each thread has `span` adjacent elements
/// of the depth, and a pass is a row, counted from the lane's first.
template <int rowCount, int span, int threads, bool isOperandA>
struct RunPlan {
  static constexpr OperandAccess access = {Major::K, span, /*ragged=*/false};
  static constexpr int rows = rowCount;
  static constexpr bool isKMajor = true;
  static constexpr int depth = threads / 8 * span;
  static constexpr int linesPerPass = 1;

  RL_DEVICE static int getLine(int pass) {
    return pass + (isOperandA ? StripSums<1>::getLoadedRow() : threadIdx.x % 32 / 4 * 4);
  }
  RL_DEVICE static int getPosition() { return (threadIdx.x / 32 * 4 + threadIdx.x % 4) * span; }
};

/// The values of four columns in one block, or zeros unless `exists`.
template <class Value>
RL_DEVICE Vec<unsigned, sizeof(Value)> loadFactors(const Value *address, bool exists) {
  return loadVector<sizeof(Value), sizeof(Value)>(reinterpret_cast<const unsigned *>(address), 0,
                                                  exists);
}

/// A block computes `tileM` x `tileN` results, and its warps share the depth: in a step, each lane
/// takes 16 bytes of each of its columns. Registers hold `stages` steps, each of which is loaded
/// again as soon as it is multiplied. The loop has no barrier.
template <UnpackingSkinnyConfig config, class OperandA, class Weights, class Split, class Epilogue>
RL_DEVICE void unpackingSkinnyMatmul(const MatmulShape &shape, const OperandA &a, const Weights &b,
                                     const Split &split, const Epilogue &epilogue) {
  using T = typename OperandA::Element;
  constexpr int threads = config.warpsK * 32;
  constexpr int groups = config.tileM / 8;
  constexpr int strips = config.tileN / stripColumns;
  constexpr int span = 128 / Weights::bits;
  constexpr int eighths = span / 8;
  constexpr int blocks = Weights::blockDepth == runDepth ? span / runDepth : 1;
  using PlanA = RunPlan<config.tileM, span, threads, /*isOperandA=*/true>;
  using PlanB = RunPlan<config.tileN, 16, threads, /*isOperandA=*/false>;
  constexpr int tileK = PlanA::depth;

  TileOrigin origin = locateTile<config.tileM, config.tileN>(shape, split.getTile());
  DepthRange range = split.template getRange<tileK>(shape.k);
  Cursor<PlanB, StridedOperand<unsigned char>> cursorB(b.getBytes(), origin, origin.column, shape.n,
                                                       b.countBytes(range.end),
                                                       b.countBytes(range.first));
  int column = origin.column + PlanB::getLine(0);

  // Codes that do not exist keep their old bits, which are finite and meet zeros.
  struct Stage {
    unsigned codes[strips][4][4];
    typename Weights::Factors factors[strips][blocks];
    unsigned activations[eighths][groups][4];
  } stages[config.stages] = {};
  auto fetchWeights = [&](Stage &stage, int depth) __attribute__((always_inline)) {
#pragma unroll
    for (int index = 0; index < strips * 4; ++index) {
      auto piece = cursorB.get(index / 4 * stripColumns + index % 4);
      loadWords<Reading::Once>(stage.codes[index / 4][index % 4], piece.address, piece.count != 0);
    }
    if constexpr (Weights::blockDepth > 0) {
#pragma unroll
      for (int index = 0; index < strips * blocks; ++index) {
        auto &factors = stage.factors[index / blocks][index % blocks];
        int block = unsigned(depth) / Weights::blockDepth + index % blocks;
        int first = column + index / blocks * stripColumns;
        bool exists = depth + index % blocks * runDepth < range.end &&
                      (shape.n % config.tileN == 0 || first < shape.n);
        factors.scales = loadFactors(b.scales + (block * b.scaleStride + first), exists);
        if constexpr (Weights::isShifted)
          factors.zeros = loadFactors(b.zeros + (block * b.zeroStride + first), exists);
      }
    }
    cursorB.advance();
  };

  // The first weights are on their way while the block prepares its rows.
  int depth = range.first + PlanA::getPosition();
#pragma unroll
  for (int index = 0; index < config.stages; ++index)
    fetchWeights(stages[index], depth + index * tileK);
  Cursor<PlanA, StridedOperand<T>> cursorA(
      prepareRows<config.tileM, threads, span>(a, shape, origin, range), origin, origin.row,
      shape.m, range.end, range.first);
  auto fetchRows = [&](Stage &stage) __attribute__((always_inline)) {
#pragma unroll
    for (int index = 0; index < groups * eighths; ++index) {
      int eighth = index % eighths;
      unsigned (&words)[4] = stage.activations[eighth][index / eighths];
      auto piece = cursorA.get(index / eighths * 8);
      if constexpr (config.overruns)
        words[0] = words[1] = words[2] = words[3] = 0;
      bool exists =
          piece.count != 0 && (!config.overruns || depth + eighth / 2 * runDepth < range.end);
      if constexpr (isComputed<OperandA>)
        loadWords<Reading::Shared>(
            words, piece.address - threadIdx.x % 4 * (span - 8) + eighth * 4 * 8, exists);
      else
        loadWords<Reading::Repeated>(words, piece.address + eighth * 8, exists);
    }
    cursorA.advance();
    depth += tileK;
  };
  // Rows in shared memory are near enough to be read in their own step, which spares registers.
  constexpr bool fetchesRowsAhead = !isComputed<OperandA>;
  if constexpr (fetchesRowsAhead) {
#pragma unroll
    for (Stage &stage : stages)
      fetchRows(stage);
  }

  StripSums<groups> sums[strips];
  // Unpacking takes time, so a warp skips the steps of which it has no part.
  int left = range.end - range.first - int(threadIdx.x / 32 * 4 * span);
#pragma unroll 1
  while (left > 0) {
#pragma unroll
    for (Stage &stage : stages) {
      if (left <= 0)
        break;
      Stage &rows = fetchesRowsAhead ? stage : stages[0];
      if constexpr (!fetchesRowsAhead)
        fetchRows(rows);
#pragma unroll
      for (int eighth = 0; eighth < eighths; ++eighth) {
#pragma unroll
        for (int strip = 0; strip < strips; ++strip)
          sums[strip].template add<Weights>(stage.codes[strip], eighth,
                                            stage.factors[strip][eighth * blocks / eighths],
                                            rows.activations[eighth]);
      }
      fetchWeights(stage, fetchesRowsAhead ? depth : depth + (config.stages - 1) * tileK);
      if constexpr (fetchesRowsAhead)
        fetchRows(stage);
      left -= tileK;
    }
  }

  // Each warp fills a plane, and the planes lie one below the other.
  using Result = ResultTile<config.tileM, config.tileN, config.warpsK>;
#pragma unroll
  for (int strip = 0; strip < strips; ++strip)
    sums[strip].template store<Result>(threadIdx.x / 32 * config.tileM, strip * stripColumns);
  __syncthreads();
  if (split.template combine<threads>(Result(), shape.m - origin.row))
    Result::template drain<threads>(shape, origin, epilogue);
}

} // namespace rl
