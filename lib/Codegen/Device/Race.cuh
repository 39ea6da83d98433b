// Draws in proportion to weights, as a race: each position takes an exponential time divided by its
// weight, and the earliest wins. A time depends only on the seed and the position, so any set of
// positions can race in any order, and dropping a loser changes nothing.

#pragma once

#include "Elementwise.cuh"
#include "KthGreatest.cuh"

namespace rl {

/// A position and its logit. The greater score leads, and of equal ones the earlier position.
struct Runner {
  int score = leastInt;
  int position = greatestInt;
  float logit = -infinity<float>();
};

RL_DEVICE Runner findWarpLeader(Runner own) {
  int score = __reduce_max_sync(~0u, own.score);
  int position = __reduce_min_sync(~0u, own.score == score ? own.position : greatestInt);
  bool leads = own.score == score && own.position == position;
  int logit = __reduce_max_sync(~0u, leads ? __float_as_int(own.logit) : leastInt);
  return {score, position, __int_as_float(logit)};
}

template <int threads>
RL_DEVICE Runner findBlockLeader(Runner own) {
  __shared__ Vec<int, 4> leaders[threads / 32];
  own = findWarpLeader(own);
  if (threadIdx.x % 32 == 0)
    leaders[threadIdx.x / 32] = {own.score, own.position, __float_as_int(own.logit)};
  __syncthreads();
  Vec<int, 4> other = leaders[threadIdx.x % (threads / 32)];
  // The next call writes to the same array.
  __syncthreads();
  return findWarpLeader({other[0], other[1], __int_as_float(other[2])});
}

class Race {
public:
  RL_DEVICE Race(float temperature, long long seed)
      : scale(fmaxf(1.44269504f / temperature, 0x1p-149f)), stream(scramble(seed)) {}

  /// Relative to that of `peak`, which is no less than `logit`.
  RL_DEVICE float getWeight(float logit, float peak) const {
    float weight = getLogWeight(logit, peak);
    asm("ex2.approx.ftz.f32 %0, %0;" : "+f"(weight));
    return weight;
  }

  RL_DEVICE Runner enter(float logit, float peak, int position) const {
    return {toOrdinal(getLogWeight(logit, peak) - takeLog(getTime(position))), position, logit};
  }

private:
  /// The output function of SplitMix64.
  RL_DEVICE static unsigned long long scramble(unsigned long long x) {
    x = (x ^ x >> 30) * 0xbf58476d1ce4e5b9;
    x = (x ^ x >> 27) * 0x94d049bb133111eb;
    return x ^ x >> 31;
  }

  RL_DEVICE static float takeLog(float x) {
    asm("lg2.approx.ftz.f32 %0, %0;" : "+f"(x));
    return x;
  }

  /// In base 2. The minimum turns the NaN of an infinite peak, less itself, into 0.
  RL_DEVICE float getLogWeight(float logit, float peak) const {
    return fminf((logit - peak) * scale, 0);
  }

  /// -ln(1 - u). Unlikely positions win by short times, so a small u keeps 24 of its 64 bits, and
  /// takes a series: near 1 the hardware's logarithm has only an absolute bound on its error.
  RL_DEVICE float getTime(int position) const {
    float u = __ull2float_rz(scramble(stream + (position + 1ull) * 0x9e3779b97f4a7c15) | 1);
    u = __fmul_rn(u, 0x1p-64f);
    float series = fmaf(fmaf(fmaf(fmaf(u, 1 / 5.f, 1 / 4.f), u, 1 / 3.f), u, 1 / 2.f), u, 1);
    return u < 1 / 16.f ? u * series : -0.693147181f * takeLog(1 - u);
  }

  /// Finite and above 0, so that it makes no NaN of a difference.
  float scale;
  unsigned long long stream;
};

} // namespace rl
