// Tests which weight-only problems the mainloops take, their schedules, and their price and FP4's.

#include "Problems.h"
#include "ridgeline/Target/ScaleTiles.h"

#include <gmock/gmock.h>

namespace ridgeline::test {
namespace {

using testing::HasSubstr;
using enum ElementType;
using enum MatmulFamily;

constexpr WeightFormat int8Weights = {F16, I8};
constexpr WeightFormat int4Weights = {F16, U4, 128, F16, /*hasZeros=*/true};
constexpr WeightFormat nvfp4Weights = {F16, F4E2M1, 16, F8E4M3};
constexpr WeightFormat mxfp4Weights = {F16, F4E2M1, 32, F8E8M0};
constexpr WeightFormat commonFormats[] = {int8Weights, int4Weights, nvfp4Weights, mxfp4Weights};

/// The weights of a large language model's feed-forward layer.
constexpr int64_t width = 14336, depth = 4096;

std::string refusal(MatmulFamily family, const MatmulProblem &problem) {
  return explainRefusal(family, problem, getGpu("a100")).value_or("accepted");
}

/// With a result that is stored as FP16.
Cost priceBest(MatmulProblem problem, const Gpu &gpu) {
  problem.denseResult = F16;
  problem.epilogueBytes = 2;
  return price(problem, chooseSchedule(problem, gpu), gpu);
}

double getGain(const MatmulProblem &problem, const Gpu &gpu) {
  return priceBest(makeMatmul(problem.m, problem.n, problem.k), gpu).microseconds /
         priceBest(problem, gpu).microseconds;
}

double getWeightBits(const WeightFormat &format) {
  int factorBits = getBitWidth(format.scale) + (format.hasZeros ? 16 : 0);
  return getBitWidth(format.code) + (format.block ? double(factorBits) / format.block : 0);
}

TEST(WeightRefusal, NamesWhatIsWrong) {
  EXPECT_THAT(refusal(Unpacking, makeMatmul(8, 64, 64)), HasSubstr("narrow weights"));
  EXPECT_THAT(refusal(Unpacking, makeWeightOnly(8, 64, 72, int8Weights)),
              HasSubstr("multiple of 16"));
  EXPECT_THAT(refusal(Unpacking, makeWeightOnly(8, 64, 96, {F16, I4, 48})),
              HasSubstr("power of two"));
  EXPECT_THAT(refusal(Unpacking, makeWeightOnly(8, 64, 64, {F16, I4, 32, F32})),
              HasSubstr("a type that no mainloop reads"));
  EXPECT_THAT(refusal(UnpackingSkinny, makeWeightOnly(33, 64, 64, int8Weights)),
              HasSubstr("more than 32 rows"));

  MatmulProblem problem = makeWeightOnly(8, 64, 64, nvfp4Weights);
  problem.bScales = BlockValues{F8E4M3, kMajor(4)};
  EXPECT_THAT(refusal(Unpacking, problem), HasSubstr("row for each block"));
  problem.b = mnMajor(64);
  EXPECT_THAT(refusal(Unpacking, problem), HasSubstr("operand B is not contiguous"));
}

// No other family is there to fall back on.
TEST(WeightSchedules, EveryGpuHasBothFamiliesForEveryFormat) {
  for (const Gpu &gpu : getGpus())
    for (WeightFormat format : {int8Weights, int4Weights, nvfp4Weights, mxfp4Weights,
                                WeightFormat{BF16, U8, 16, BF16, /*hasZeros=*/true}})
      for (MatmulFamily family : {Unpacking, UnpackingSkinny})
        EXPECT_THAT(legalSchedules(makeWeightOnly(16, 1, 128, format), gpu),
                    testing::Contains(testing::Field(&MatmulSchedule::family, family)))
            << gpu.name.str();
}

// A step of 4-bit weights is deeper than any other.
TEST(WeightSchedules, SurviveTheirFields) {
  for (const WeightFormat &format : commonFormats)
    for (const MatmulSchedule &schedule :
         legalSchedules(makeWeightOnly(1, 64, depth, format), getGpu("a100")))
      EXPECT_EQ(llvm::expectedToOptional(MatmulSchedule::fromFields(schedule.toFields())),
                schedule);
}

TEST(WeightSchedules, TilesFollowTheRows) {
  for (const char *name : {"a100", "l40s", "h100"}) {
    auto choose = [&](int64_t rows) {
      return chooseSchedule(makeWeightOnly(rows, width, depth, int4Weights), getGpu(name));
    };
    EXPECT_EQ(choose(1).family, UnpackingSkinny) << name;
    EXPECT_EQ(choose(1).tileM, 8) << name;
    EXPECT_EQ(choose(32).tileM, 32) << name;
    EXPECT_GE(choose(4096).tileM, 64) << name;
  }
}

TEST(WeightPrice, CountsCodesScalesAndZeroPoints) {
  for (const WeightFormat &format : commonFormats) {
    MatmulProblem problem = makeWeightOnly(1, width, depth, format);
    EXPECT_EQ(price(problem, {Unpacking, 64, 128, 64, 4, 1, 4}, getGpu("a100")).bytes,
              width * depth * getWeightBits(format) / 8 + 2 * (width + depth));
  }
}

TEST(WeightPrice, FewRowsGainButNoMoreThanTheBytesSaved) {
  for (const Gpu &gpu : getGpus())
    for (const WeightFormat &format : commonFormats)
      for (int64_t rows : {1, 8, 16, 32}) {
        double gain = getGain(makeWeightOnly(rows, width, depth, format), gpu);
        SCOPED_TRACE(testing::Message() << gpu.name.str() << " " << getName(format.code) << " "
                                        << format.block << ", rows: " << rows);
        EXPECT_GT(gain, 1.2);
        EXPECT_LT(gain, 16 / getWeightBits(format));
      }
}

// So many tiles that the last wave, which each tile size fills differently, hardly counts.
TEST(WeightPrice, ManyRowsPayForWideningAndOnHopperForMmaSync) {
  for (const WeightFormat &format : commonFormats) {
    MatmulProblem problem = makeWeightOnly(8192, 8192, 8192, format);
    EXPECT_LT(getGain(problem, getGpu("a100")), 1);
    EXPECT_GT(getGain(problem, getGpu("a100")), 0.8);
    const Gpu &hopper = getGpu("h100");
    EXPECT_LT(getGain(problem, hopper), hopper.architecture.mmaSyncShare);
  }
}

TEST(Fp4Price, LiesBetweenFp8AndThePeak) {
  constexpr int64_t size = 4096;
  for (const char *name : {"rtx5090", "spark"}) {
    const Gpu &gpu = getGpu(name);
    MatmulProblem problem = makeMatmul(size, size, size, F4E2M1);
    problem.block = 16;
    problem.aScales = problem.bScales = BlockValues{F8E4M3, kMajor(size / 16)};
    EXPECT_EQ(chooseSchedule(problem, gpu).family, TmaBlockScaled);
    EXPECT_GT(getGain(problem, gpu), getGain(makeMatmul(size, size, size, F8E4M3), gpu));
    Cost cost = priceBest(problem, gpu);
    EXPECT_LT(cost.flops / cost.microseconds * 1e-6, gpu.fp4Teraflops);
  }
}

TEST(Fp4Price, OnTcgen05LiesBetweenFp8AndThePeak) {
  constexpr int64_t size = 8192;
  for (const char *name : {"b200", "thor"}) {
    const Gpu &gpu = getGpu(name);
    MatmulProblem problem = makeMatmul(size, size, size, F4E2M1);
    assumeBlockScales(problem, 16, gpu);
    MatmulSchedule schedule = chooseSchedule(problem, gpu);
    EXPECT_EQ(schedule.family, Tcgen05BlockScaled);
    EXPECT_EQ(schedule.cluster, 2);
    EXPECT_GT(getGain(problem, gpu), getGain(makeMatmul(size, size, size, F8E4M3), gpu));
    Cost cost = priceBest(problem, gpu);
    EXPECT_LT(cost.flops / cost.microseconds * 1e-6, gpu.fp4Teraflops);
  }
}

TEST(Fp4Price, ADeepProductWithFewResultsIsSplit) {
  MatmulProblem problem = makeMatmul(16, 256, 65536, F4E2M1);
  assumeBlockScales(problem, 32, getGpu("b200"));
  EXPECT_GT(chooseSchedule(problem, getGpu("b200")).splitK, 1);
}

} // namespace
} // namespace ridgeline::test
