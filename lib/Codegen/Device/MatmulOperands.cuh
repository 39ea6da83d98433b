// Matmul operands in global memory, and the cursors with which threads walk along their depth.

#pragma once

#include "MatmulTile.cuh"

namespace rl {

/// A batch of matrices with any strides, in elements. Here and for images the pointer has no type,
/// since a generated kernel declares unsigned bytes as signed ones.
template <class T>
struct StridedOperand {
  using Element = T;

  const void *data;
  int batchStrides[3];
  int rowStride;
  int depthStride;
};

/// Tap `t` of output position `o` reads input position `o * stride + t * dilation - leadingPad`.
struct WindowAxis {
  int input;
  int output;
  int window;
  int stride;
  int dilation;
  int leadingPad;
};

/// Dense channels-last images, with a row per (image, output pixel) and a depth per (tap, channel).
template <class T, int rank>
struct Im2colOperand {
  using Element = T;

  const void *data;
  int channels;
  WindowAxis axes[rank];
  /// A pixel holds `channels` for each group, and the batch says which group to read.
  int groups = 1;
};

/// How an operand may be read.
struct OperandAccess {
  Major major;
  /// The elements of one aligned load. If there are several, they are adjacent.
  int width;
  /// Whether the end of the operand can fall inside a load.
  bool ragged;
};

/// Deals out one step of an operand, `rows` by `depth` elements, to `threads` threads.
///
/// A line runs along the major axis and is cut into pieces of one load each. A thread takes the
/// same piece of every `linesPerPass`th line, so adjacent lanes read adjacent memory.
template <OperandAccess operandAccess, int rowCount, int depthCount, int threads>
struct CopyPlan {
  static constexpr OperandAccess access = operandAccess;
  static constexpr int rows = rowCount;
  static constexpr int depth = depthCount;
  static constexpr bool isKMajor = access.major == Major::K;
  static constexpr int lineLength = isKMajor ? depth : rows;
  static constexpr int lines = isKMajor ? rows : depth;
  static constexpr int piecesPerLine = lineLength / access.width;
  static constexpr int linesPerPass = threads / piecesPerLine;
  static constexpr int passes = lines / linesPerPass;
  static_assert(passes * threads * access.width == rows * depth, "threads share a step evenly");

  RL_DEVICE static int getLine(int pass) {
    return threadIdx.x / piecesPerLine + pass * linesPerPass;
  }
  RL_DEVICE static int getPosition() { return threadIdx.x % piecesPerLine * access.width; }
};

/// One load. Only the first `count` elements exist; the others count as zero and must not be read.
template <class T>
struct Piece {
  const T *address;
  int count;
};

/// Yields a thread's pieces of the current step, and moves on to the next. All steps past the end
/// of the depth are empty, so a pipeline may run ahead without a test.
template <class Plan, class Operand>
class Cursor;

template <class Plan, class T>
class Cursor<Plan, StridedOperand<T>> {
public:
  /// Starts at `firstRow` of an operand with `rows` rows, in the batch of `origin`, and covers the
  /// depths from `start` up to `depth`.
  RL_DEVICE Cursor(const StridedOperand<T> &operand, const TileOrigin &origin, int firstRow,
                   int rows, int depth, int start = 0)
      : lineStride(Plan::isKMajor ? operand.rowStride : operand.depthStride),
        depthStride(operand.depthStride) {
    int row = firstRow + (Plan::isKMajor ? Plan::getLine(0) : Plan::getPosition());
    int firstDepth = start + (Plan::isKMajor ? Plan::getPosition() : Plan::getLine(0));
    // A constant number of whole tiles folds every test of the rows away.
    rowsLeft = rows % Plan::rows == 0 ? Plan::rows : rows - row;
    depthLeft = depth - firstDepth;
    long long offset = (long long)row * operand.rowStride + (long long)firstDepth * depthStride;
#pragma unroll
    for (int axis = 0; axis < 3; ++axis)
      offset += (long long)origin.batch[axis] * operand.batchStrides[axis];
    address = static_cast<const T *>(operand.data) + offset;
  }

  RL_DEVICE Piece<T> get(int pass) const {
    constexpr int width = Plan::access.width;
    int linesLeft = Plan::isKMajor ? rowsLeft : depthLeft;
    int elementsLeft = Plan::isKMajor ? depthLeft : rowsLeft;
    int line = pass * Plan::linesPerPass;
    int count = Plan::access.ragged ? min(elementsLeft, width) : width;
    return {address + (long long)line * lineStride,
            line < linesLeft && elementsLeft > 0 ? count : 0};
  }

  /// For a caller that knows the step to lie within the depth.
  RL_DEVICE bool hasRow(int pass) const
    requires(Plan::isKMajor)
  {
    return pass * Plan::linesPerPass < rowsLeft;
  }

  RL_DEVICE void advance() {
    address += (long long)Plan::depth * depthStride;
    depthLeft -= Plan::depth;
  }

private:
  const T *address;
  int lineStride;
  int depthStride;
  int rowsLeft;
  int depthLeft;
};

/// An element's offset is the sum of its window's corner, which is fixed for each of a thread's
/// rows, and its tap and channel, which all those rows share. A piece lies within one tap, but the
/// pieces of a step need not, so few channels waste nothing.
template <class Plan, class T, int rank>
class Cursor<Plan, Im2colOperand<T, rank>> {
  static_assert(Plan::isKMajor && !Plan::access.ragged);

public:
  RL_DEVICE Cursor(const Im2colOperand<T, rank> &operand, const TileOrigin &origin, int firstRow,
                   int rows, int depth, int start = 0)
      : operand(operand), depth(depth), position(start + Plan::getPosition()) {
#pragma unroll
    for (int pass = 0; pass < Plan::passes; ++pass) {
      // Rows past the end repeat the last one. Their results are dropped.
      unsigned rest = min(firstRow + Plan::getLine(pass), rows - 1);
#pragma unroll
      for (int index = rank - 1; index >= 0; --index) {
        const WindowAxis &axis = operand.axes[index];
        corners[pass][index] = rest % axis.output * axis.stride - axis.leadingPad;
        rest /= axis.output;
      }
      cornerOffsets[pass] = flatten(rest, corners[pass]) + origin.flatBatch * operand.channels;
    }
    locateTap();
  }

  RL_DEVICE Piece<T> get(int pass) const {
    bool exists = position < depth;
#pragma unroll
    for (int index = 0; index < rank; ++index)
      exists &= unsigned(corners[pass][index] + tap[index]) < operand.axes[index].input;
    return {static_cast<const T *>(operand.data) + int(cornerOffsets[pass] + tapOffset),
            exists ? Plan::access.width : 0};
  }

  RL_DEVICE void advance() {
    position += Plan::depth;
    locateTap();
  }

private:
  /// The offset of a pixel. It is linear, so it holds for pixels in the padding too.
  RL_DEVICE unsigned flatten(unsigned image, const int (&pixel)[rank]) const {
    unsigned offset = image;
#pragma unroll
    for (int index = 0; index < rank; ++index)
      offset = offset * operand.axes[index].input + pixel[index];
    return offset * operand.channels * operand.groups;
  }

  RL_DEVICE void locateTap() {
    unsigned rest = position / operand.channels;
    unsigned channel = position - rest * operand.channels;
#pragma unroll
    for (int index = rank - 1; index >= 0; --index) {
      const WindowAxis &axis = operand.axes[index];
      tap[index] = (index == 0 ? rest : rest % axis.window) * axis.dilation;
      rest /= axis.window;
    }
    tapOffset = flatten(0, tap) + channel;
  }

  Im2colOperand<T, rank> operand;
  unsigned depth;
  unsigned position;
  int corners[Plan::passes][rank];
  unsigned cornerOffsets[Plan::passes];
  int tap[rank];
  unsigned tapOffset;
};

} // namespace rl
