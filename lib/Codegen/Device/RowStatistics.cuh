// An epilogue that also needs the mean and the power of each row of A, as a folded norm does.

#pragma once

#include "Access.cuh"
#include "MatmulTile.cuh"

namespace rl {

struct RowMoments {
  float mean;
  /// The mean of the squares, after centring if the rows are centred.
  float power;
};

/// A matrix whose rows are contiguous, start on 16 bytes and are whole multiples of 16 bytes long.
template <class T, bool centered>
struct MeasuredRows {
  const T *data;
  int rowStride;
  int length;

  /// A whole warp calls this. Each `team` adjacent lanes share a row, and all get its moments.
  RL_DEVICE RowMoments measure(int row, unsigned team) const {
    // Distances from one of the row's own elements give the variance in a single pass, and without
    // the cancellation that a large mean would cause.
    const T *elements = data + (long long)row * rowStride;
    return measureAround(centered ? convert<float>(elements[0]) : 0.0f, elements, team);
  }

  /// For a whole warp. If that element is an outlier, a single pass loses digits that FP32 rows
  /// have, so those take a second one around the mean.
  RL_DEVICE RowMoments measureClosely(int row) const {
    RowMoments moments = measure(row, 32);
    if constexpr (centered && isSame<T, float>)
      return measureAround(moments.mean, data + (long long)row * rowStride, 32);
    return moments;
  }

  RL_DEVICE RowMoments measureAround(float pivot, const T *elements, unsigned team) const {
    constexpr int width = 16 / sizeof(T);
    constexpr int loadsInFlight = 8;
    float sum = 0;
    float squares = 0;
    int stride = team * width;
#pragma unroll 1
    for (int first = (threadIdx.x & (team - 1)) * width; first < length;
         first += loadsInFlight * stride) {
      Vec<T, width> pieces[loadsInFlight] = {};
#pragma unroll
      for (int load = 0; load < loadsInFlight; ++load)
        if (first + load * stride < length)
          pieces[load] = loadVector<width, width>(elements, first + load * stride);
#pragma unroll
      for (int load = 0; load < loadsInFlight; ++load) {
        if (centered && first + load * stride >= length)
          break;
#pragma unroll
        for (int index = 0; index < width; ++index) {
          float distance = convert<float>(pieces[load][index]) - pivot;
          sum += distance;
          squares = fmaf(distance, distance, squares);
        }
      }
    }
#pragma unroll 1
    for (unsigned distance = team / 2; distance > 0; distance /= 2) {
      squares += __shfl_xor_sync(~0u, squares, distance);
      if constexpr (centered)
        sum += __shfl_xor_sync(~0u, sum, distance);
    }
    float share = 1.0f / length;
    if constexpr (!centered)
      return {0.0f, squares * share};
    float shift = sum * share;
    return {pivot + shift, fmaxf(squares * share - shift * shift, 0.0f)};
  }
};

/// The team of lanes that has measured a row also hands its sums to the epilogue, so the moments
/// need neither shared memory nor a barrier. The rows were just written or read, and are in L2.
template <class Rows, class Function>
struct MeasuringEpilogue {
  Rows rows;
  Function function;

  /// `load(row, column)` gives the sums at a place in the tile, of which `height` rows and at most
  /// `width` columns exist.
  template <int columns, int threads, class Load>
  RL_DEVICE void drain(const MatmulShape &shape, const TileOrigin &origin, int height, int width,
                       unsigned thread, const Load &load) const {
    static_assert(threads % 32 == 0, "shuffles need whole warps");
    int teamBits = height * 32 <= threads ? 5 : height * 16 <= threads ? 4 : 3;
    int team = 1 << teamBits;
    width = min(columns, width);
#pragma unroll 1
    for (int first = thread / 32 * 32 >> teamBits; first < height; first += threads >> teamBits) {
      int row = first + (threadIdx.x % 32 >> teamBits);
      RowMoments moments = rows.measure(origin.row + min(row, height - 1), team);
#pragma unroll 1
      for (int column = (threadIdx.x & (team - 1)) * epilogueWidth; row < height && column < width;
           column += team * epilogueWidth)
        function(origin.row + row, origin.column + column, load(row, column), moments);
    }
  }

  /// Eight lanes take a row of a panel, so each such team meets every fourth row of the strip.
  RL_DEVICE auto prepareForStrip(int firstRow, int height) const {
    constexpr int team = 8, teams = 4, turns = 4;
    RowMoments moments[turns] = {};
#pragma unroll 1
    for (int first = 0; first < height; first += teams) {
      int row = min(first + int(threadIdx.x % 32 / team), height - 1);
      RowMoments measured = rows.measure(firstRow + row, team);
      // An index that is not constant would put the array in local memory.
#pragma unroll
      for (int turn = 0; turn < turns; ++turn)
        if (first == turn * teams)
          moments[turn] = measured;
    }
    return [=, *this](int, int row, int column, Vec<float, epilogueWidth> sums)
               __attribute__((always_inline)) {
                 RowMoments own = moments[0];
#pragma unroll
                 for (int turn = 1; turn < turns; ++turn)
                   if (row - firstRow >= turn * teams)
                     own = moments[turn];
                 function(row, column, sums, own);
               };
  }
};

template <class Rows, class Function>
inline constexpr bool drainsItself<MeasuringEpilogue<Rows, Function>> = true;

/// As `bindEpilogue`, for a function that takes a row's mean and power after its sums.
template <auto function, class Rows, class... Arguments>
RL_DEVICE auto bindMeasuringEpilogue(Rows rows, Arguments... arguments) {
  auto bound = [=](int row, int column, Vec<float, epilogueWidth> sums, RowMoments moments)
                   __attribute__((always_inline)) {
                     function(0, row, column, sums, moments.mean, moments.power, arguments...);
                   };
  return MeasuringEpilogue<Rows, decltype(bound)>{rows, bound};
}

} // namespace rl
