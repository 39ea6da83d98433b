// Draws from rows of logits, by sorting them and in double precision.

#include "Operations.h"

#include <cmath>
#include <limits>
#include <vector>

using namespace ridgeline;
using namespace ridgeline::reference;

/// The output function of SplitMix64.
static uint64_t scramble(uint64_t x) {
  x = (x ^ x >> 30) * 0xbf58476d1ce4e5b9;
  x = (x ^ x >> 27) * 0x94d049bb133111eb;
  return x ^ x >> 31;
}

/// Exponentially distributed, and a function of its arguments alone.
static double getTime(uint64_t seed, uint64_t position) {
  uint64_t bits = scramble(scramble(seed) + (position + 1) * 0x9e3779b97f4a7c15) | 1;
  return -std::log1p(-std::ldexp(double(bits), -64));
}

static int32_t sampleRow(llvm::ArrayRef<float> logits, float temperature, int32_t k, float p,
                         uint64_t seed) {
  std::vector<int32_t> kept;
  for (auto [position, logit] : llvm::enumerate(logits))
    if (logit > -INFINITY)
      kept.push_back(int32_t(position));
  if (kept.empty())
    return -1;
  auto isGreater = [&](int32_t lhs, int32_t rhs) { return logits[lhs] > logits[rhs]; };
  if (!(temperature >= std::numeric_limits<float>::min()))
    return *llvm::min_element(kept, isGreater);

  llvm::stable_sort(kept, isGreater);
  auto keepDownTo = [&](int32_t last) {
    kept.erase(llvm::upper_bound(kept, last, isGreater), kept.end());
  };
  float peak = logits[kept.front()];
  auto getWeight = [&](int32_t position) {
    float difference = logits[position] == peak ? 0 : logits[position] - peak;
    return std::isinf(difference) ? 0 : std::exp(double(difference) / temperature);
  };
  if (k > 0 && k < std::ssize(kept))
    keepDownTo(kept[k - 1]);
  if (p < 1) {
    double total = 0, reached = 0;
    for (int32_t position : kept)
      total += getWeight(position);
    keepDownTo(*std::find_if(kept.begin(), kept.end() - 1, [&](int32_t position) {
      reached += getWeight(position);
      return reached >= p * total;
    }));
  }
  std::pair<double, int32_t> winner = {INFINITY, kept.front()};
  for (int32_t position : kept)
    winner = std::min(winner, {getTime(seed, position) / getWeight(position), position});
  return winner.second;
}

Tensor reference::evaluateSample(llvm::ArrayRef<Tensor> operands) {
  Tensor logits = operands[0].convert(ElementType::F32), temperatures = operands[1].dense();
  Tensor ks = operands[2].dense(), ps = operands[3].dense(), seeds = operands[4].dense();
  Tensor result = Tensor::allocate(ElementType::I32, seeds.getShape());
  size_t length = logits.getShape().back();
  for (int64_t row = 0; row < result.getCount(); ++row)
    result.getData<int32_t>()[row] = sampleRow(
        {logits.getData<float>() + row * length, length}, temperatures.getData<float>()[row],
        ks.getData<int32_t>()[row], ps.getData<float>()[row], seeds.getData<uint64_t>()[row]);
  return result;
}
