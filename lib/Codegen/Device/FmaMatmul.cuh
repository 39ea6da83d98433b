// The general mainloop: register tiles of exact FP32 or INT32, for any type, strides and alignment.

#pragma once

#include "ComputedRows.cuh"
#include "Minifloats.cuh"

namespace rl {

RL_DEVICE float multiplyAdd(float x, float y, float sum) {
  return fmaf(x, y, sum);
}
RL_DEVICE int multiplyAdd(int x, int y, int sum) {
  return addSums(x * y, sum);
}

/// One step of an operand on its way through registers into shared memory, where it lies in the
/// type of the sums with its rows adjacent, whatever its type and major axis were.
template <class T, class Plan>
class FmaTile {
  using Sum = SumOf<T>;
  static constexpr int width = Plan::access.width;
  static_assert(!Plan::access.ragged, "a load is wholly inside the operand or wholly outside");
  static_assert(Plan::depth == 16 || Plan::depth == 32);

public:
  static constexpr int elements = Plan::rows * Plan::depth;

  /// Starts to load the cursor's step, and advances the cursor.
  template <class Cursor>
  RL_DEVICE void fetch(Cursor &cursor) {
#pragma unroll
    for (int pass = 0; pass < Plan::passes; ++pass) {
      Piece<T> piece = cursor.get(pass);
      pieces[pass] = {};
      if (piece.count != 0)
        pieces[pass] = *reinterpret_cast<const Vec<T, width> *>(piece.address);
    }
    cursor.advance();
  }

  /// Writes what was fetched to `tile`.
  RL_DEVICE void store(Sum *tile) const {
    constexpr int run = Plan::isKMajor ? 1 : width < 4 ? width : 4;
#pragma unroll
    for (int pass = 0; pass < Plan::passes; ++pass) {
#pragma unroll
      for (int first = 0; first < width; first += run) {
        Vec<Sum, run> values;
#pragma unroll
        for (int index = 0; index < run; ++index)
          values[index] = widen(pieces[pass][first + index]);
        int line = Plan::getLine(pass);
        int position = Plan::getPosition();
        int offset = Plan::isKMajor
                         ? locate(line, position + first / 4 * 4) + first % 4 * Plan::rows
                         : locate(position + first, line);
        *reinterpret_cast<Vec<Sum, run> *>(tile + offset) = values;
      }
    }
  }

  /// Reads four rows out of every `spacing`, from `firstRow`, at depth `firstDepth + depth`. The
  /// first term is a multiple of four and the second a constant, which joins the address for free.
  template <int spacing, int count>
  RL_DEVICE static void read(Vec<Sum, 4> (&quads)[count], const Sum *tile, int firstRow,
                             int firstDepth, int depth) {
#pragma unroll
    for (int index = 0; index < count; ++index) {
      int down = index * spacing;
      int offset = locate(firstRow + down % 32, firstDepth + depth / 4 * 4);
      quads[index] = *reinterpret_cast<const Vec<Sum, 4> *>(tile + offset + down / 32 * 32 +
                                                            depth % 4 * Plan::rows);
    }
  }

private:
  RL_DEVICE static Sum widen(T element) {
    if constexpr (isByteInteger<T>)
      return element;
    else
      return convert<float>(element);
  }

  /// Lanes that transpose a K-major operand store to depths four apart, which would share a bank.
  /// So each four depths have their own permutation of the groups of four rows.
  RL_DEVICE static int locate(unsigned row, unsigned depth) {
    unsigned key = Plan::isKMajor ? depth / 4 * (128 / Plan::depth) % Plan::rows : 0;
    return depth * Plan::rows + (row ^ key);
  }

  Vec<T, width> pieces[Plan::passes];
};

struct FmaConfig {
  int tileM;
  int tileN;
  int tileK;
  int warpsM;
  int warpsN;
  int warpsK;
  OperandAccess a;
  OperandAccess b;
};

/// A warp is 4 x 8 lanes, each with a 4 x 4 patch of every 16 x 32 results. At 8 x 8 results a
/// thread, four 16-byte reads feed 64 multiply-adds. Small tiles keep such a ratio, and still have
/// a warp for each of an SM's schedulers, by splitting each step's depth among the warps.
template <FmaConfig config, class OperandA, class B, class Split, class Epilogue>
RL_DEVICE void fmaMatmul(const MatmulShape &shape, const OperandA &a, const StridedOperand<B> &b,
                         const Split &split, const Epilogue &epilogue) {
  using A = typename OperandA::Element;
  using Sum = SumOf<A>;
  constexpr int threads = config.warpsM * config.warpsN * config.warpsK * 32;
  constexpr int patchRows = config.tileM / config.warpsM / 16;
  constexpr int patchColumns = config.tileN / config.warpsN / 32;
  constexpr int warpDepth = config.tileK / config.warpsK;
  static_assert(warpDepth % 4 == 0);

  using PlanA = CopyPlan<config.a, config.tileM, config.tileK, threads>;
  using PlanB = CopyPlan<config.b, config.tileN, config.tileK, threads>;
  using TileA = FmaTile<A, PlanA>;
  using TileB = FmaTile<B, PlanB>;
  using Quad = Vec<Sum, 4>;
  constexpr int stageElements = TileA::elements + TileB::elements;

  TileOrigin origin = locateTile<config.tileM, config.tileN>(shape, split.getTile());
  DepthRange range = split.template getRange<config.tileK>(shape.k);
  auto rowsOfA = prepareRows<config.tileM, threads>(a, shape, origin, range);
  Cursor<PlanA, decltype(rowsOfA)> cursorA(rowsOfA, origin, origin.row, shape.m, range.end,
                                           range.first);
  Cursor<PlanB, StridedOperand<B>> cursorB(b, origin, origin.column, shape.n, range.end,
                                           range.first);
  unsigned warp = threadIdx.x / 32;
  unsigned lane = threadIdx.x % 32;
  int firstColumn = warp % config.warpsN * patchColumns * 32 + lane % 8 * 4;
  int firstRow = warp / config.warpsN % config.warpsM * patchRows * 16 + lane / 8 * 4;
  int plane = config.warpsK == 1 ? 0 : warp / (config.warpsN * config.warpsM);

  Quad sums[patchRows * 4][patchColumns] = {};
  auto multiply = [&](const Sum *stage) __attribute__((always_inline)) {
#pragma unroll
    for (int depth = 0; depth < warpDepth; ++depth) {
      Quad rows[patchRows], columns[patchColumns];
      TileA::template read<16>(rows, stage, firstRow, plane * warpDepth, depth);
      TileB::template read<32>(columns, stage + TileA::elements, firstColumn, plane * warpDepth,
                               depth);
#pragma unroll
      for (int row = 0; row < patchRows * 4; ++row) {
#pragma unroll
        for (int column = 0; column < patchColumns * 4; ++column) {
          Sum &sum = sums[row][column / 4].data[column % 4];
          sum = multiplyAdd(rows[row / 4].data[row % 4], columns[column / 4].data[column % 4], sum);
        }
      }
    }
  };

  // Two stages need one barrier a step: a warp that stores to a stage has passed the barrier that
  // every warp reached after it last read that stage.
  TileA tileA;
  TileB tileB;
  tileA.fetch(cursorA);
  tileB.fetch(cursorB);
#pragma unroll 1
  for (int steps = range.steps; steps > 0; --steps) {
    Sum *stage = getSharedMemory<Sum>() + steps % 2 * stageElements;
    tileA.store(stage);
    tileB.store(stage + TileA::elements);
    __syncthreads();
    tileA.fetch(cursorA);
    tileB.fetch(cursorB);
    multiply(stage);
  }

  __syncthreads();
  using Result = ResultTile<config.tileM, config.tileN, config.warpsK, Sum>;
#pragma unroll
  for (int row = 0; row < patchRows * 4; ++row) {
#pragma unroll
    for (int patch = 0; patch < patchColumns; ++patch)
      *reinterpret_cast<Quad *>(Result::at(firstRow + row % 4, firstColumn + patch * 32, plane) +
                                row / 4 * 16 * config.tileN) = sums[row][patch];
  }
  __syncthreads();
  if (split.template combine<threads>(Result(), shape.m - origin.row))
    Result::template drain<threads>(shape, origin, epilogue);
}

} // namespace rl
