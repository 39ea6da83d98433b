// The matmuls of a decode step: their schedules, their computed rows and their prefetches.

#include "Problems.h"
#include "ridgeline/Target/ComputedRows.h"
#include "ridgeline/Target/Prefetch.h"

#include <gtest/gtest.h>

namespace ridgeline::test {
namespace {

/// The columns and the depth of a layer's four products, at a width of 2048.
constexpr std::pair<int, int> layer[] = {{3072, 2048}, {2048, 2048}, {16384, 2048}, {2048, 8192}};
constexpr ComputedRows rmsNorm = {.instructions = 3.5};

TEST(Decode, EveryProductOfALayerSpreadsOverMostSms) {
  const Gpu &gpu = getGpu("h100");
  for (int rows : {1, 8, 16, 32})
    for (auto [n, k] : layer) {
      MatmulProblem problem = makeMatmul(rows, n, k);
      MatmulSchedule schedule = chooseSchedule(problem, gpu);
      EXPECT_GE(describeMainloop(problem, schedule, gpu).blocks.getTypical(), 96)
          << rows << " x " << n << " x " << k << ": " << schedule.toString();
    }
}

TEST(Decode, ComputedRowsMustFitSharedMemory) {
  for (const char *name : {"l4", "a100", "h100"})
    for (int depth : {64, 2048, 5120}) {
      const Gpu &gpu = getGpu(name);
      MatmulProblem problem = makeWeightOnly(3, 512, depth, {ElementType::F16, ElementType::I8});
      std::vector<MatmulSchedule> schedules = legalSchedules(problem, rmsNorm, gpu);
      EXPECT_FALSE(schedules.empty()) << name << ", " << depth;
      for (const MatmulSchedule &schedule : schedules) {
        MainloopCall call = describeMainloop(problem, schedule, gpu);
        describeComputedRows(problem, schedule, gpu, call);
        EXPECT_GT(call.sharedBytes, schedule.tileM * depth * 2);
        EXPECT_LT(call.sharedBytes * call.minBlocksPerSm, gpu.architecture.sharedBytesPerSm);
        EXPECT_GT(price(problem, rmsNorm, schedule, gpu).microseconds,
                  price(problem, schedule, gpu).microseconds);
      }
    }
  EXPECT_TRUE(legalSchedules(makeMatmul(3, 512, 8192), rmsNorm, getGpu("l4")).empty());
  EXPECT_TRUE(legalSchedules(makeMatmul(33, 512, 64), rmsNorm, getGpu("h100")).empty());
}

TEST(Decode, PrefetchesStayInsideTheWeightAndWithinAQuarterOfL2) {
  const Gpu &gpu = getGpu("h100");
  for (auto [n, k] : {std::pair(75, 2600), {2048, 8192}, {128256, 2048}}) {
    MatmulProblem problem = makeMatmul(1, n, k);
    int64_t bytes = int64_t{n} * k * 2;
    for (const MatmulSchedule &schedule : legalSchedules(problem, gpu)) {
      SCOPED_TRACE(schedule.toString());
      MainloopCall call = describeMainloop(problem, schedule, gpu);
      std::optional<Prefetch> prefetch =
          Prefetcher(problem, schedule, call.minBlocksPerSm, gpu).getMatrix(bytes);
      ASSERT_TRUE(prefetch.has_value());
      auto [pieces, stride, each, perBlock] = prefetch.value_or(Prefetch());
      EXPECT_EQ(pieces * stride, bytes);
      EXPECT_TRUE(each > 0 && each <= stride && each % 16 == 0 && stride % 16 == 0);
      int64_t firstWave = std::min<int64_t>(pieces, perBlock * call.minBlocksPerSm * gpu.smCount);
      EXPECT_LE(firstWave * each, gpu.l2Megabytes * (1 << 20) / 4);
    }
  }
}

TEST(Decode, OnlyFewRowsOnAGpuWithEarlyLaunchesPrefetch) {
  auto prefetches = [](int rows, const char *name) {
    MatmulProblem problem = makeMatmul(rows, 512, 512);
    const Gpu &gpu = getGpu(name);
    return Prefetcher(problem, chooseSchedule(problem, gpu), 1, gpu).getWhole(1024).has_value();
  };
  EXPECT_TRUE(prefetches(32, "h100"));
  EXPECT_FALSE(prefetches(32, "a100"));
  EXPECT_FALSE(prefetches(512, "h100"));
}

} // namespace
} // namespace ridgeline::test
