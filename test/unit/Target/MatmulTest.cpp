// Tests which families accept which problems, how schedules print, and the described launches.

#include "Problems.h"
#include "ridgeline/Target/Mainloop.h"

#include <gmock/gmock.h>

namespace ridgeline::test {
namespace {

using testing::ElementsAre;
using testing::HasSubstr;

std::string refusal(MatmulFamily family, const MatmulProblem &problem, const char *gpu = "h100") {
  return explainRefusal(family, problem, getGpu(gpu)).value_or("accepted");
}

TEST(Refusal, TensorCoresNeedANarrowType) {
  EXPECT_THAT(refusal(MatmulFamily::MmaSync, makeMatmul(64, 64, 64, ElementType::F32)),
              HasSubstr("exact FP32"));
  MatmulProblem tf32 = makeMatmul(64, 64, 64, ElementType::F32, true);
  EXPECT_EQ(refusal(MatmulFamily::Wgmma, tf32), "accepted");
  tf32.b = mnMajor(64);
  EXPECT_THAT(refusal(MatmulFamily::MmaSync, tf32), HasSubstr("operand B is not contiguous along"));
}

TEST(Refusal, AlignmentMustHoldForEveryValueOfASymbol) {
  Expr k = makeSymbol("k", 1, 128, 128);
  MatmulProblem problem = makeMatmul(64, 64, k);
  EXPECT_EQ(refusal(MatmulFamily::Wgmma, problem), "accepted");
  problem.a = kMajor(k, 1);
  EXPECT_THAT(refusal(MatmulFamily::MmaSync, problem),
              HasSubstr("operand A are not multiples of 8"));
}

TEST(Refusal, OffsetsAndBatchStridesCountTowardsAlignment) {
  MatmulProblem problem = makeMatmul(64, 64, 64);
  problem.b.offset = 4;
  EXPECT_THAT(refusal(MatmulFamily::MmaSync, problem), HasSubstr("operand B"));
  problem.b.offset = 0;
  problem.batch = {2};
  problem.b.batchStrides = {0};
  std::get<StridedView>(problem.a).batchStrides = {4100};
  EXPECT_THAT(refusal(MatmulFamily::MmaSync, problem), HasSubstr("operand A"));
  problem.batch = {1};
  EXPECT_EQ(refusal(MatmulFamily::MmaSync, problem), "accepted");
}

TEST(Refusal, OneAxisMustBeContiguous) {
  MatmulProblem problem = makeMatmul(64, 64, 64);
  problem.a = StridedView{.rowStride = 512, .depthStride = 8};
  EXPECT_THAT(refusal(MatmulFamily::MmaSync, problem), HasSubstr("neither axis of operand A"));
  EXPECT_EQ(refusal(MatmulFamily::Fma, problem), "accepted");
}

TEST(Refusal, ImagesNeedWholeVectorsOfChannels) {
  EXPECT_THAT(refusal(MatmulFamily::MmaSync, makeConvolution(1, 3, 8, {makeAxis(32, 8)})),
              HasSubstr("channels"));
  MatmulProblem padded = makeConvolution(1, 8, 8, {makeAxis(32, 7)});
  EXPECT_EQ(refusal(MatmulFamily::MmaSync, padded), "accepted");
  EXPECT_THAT(refusal(MatmulFamily::Wgmma, padded), HasSubstr("multiple of 64"));
}

TEST(Refusal, WindowsMustFitAnIm2colMap) {
  auto judge = [](const std::vector<WindowAxis> &axes) {
    return refusal(MatmulFamily::Wgmma, makeConvolution(1, 64, 8, axes));
  };
  WindowAxis plain = makeAxis(40, 3), wide = makeAxis(40, 3, 1, 17);
  EXPECT_EQ(judge({plain, wide}), "accepted");
  EXPECT_THAT(judge({plain, plain, wide}), HasSubstr("too large"));
  EXPECT_THAT(judge({makeAxis(40, 3, 9)}), HasSubstr("strides"));
  EXPECT_THAT(judge({makeAxis(makeSymbol("size", 0, 8, 9), 1, 1, 1)}), HasSubstr("never empty"));
  plain.input = makeSymbol("size", 40, 40, 48);
  EXPECT_THAT(judge({plain}), HasSubstr("fixed padding"));
}

TEST(Refusal, WgmmaNeedsHopperAndStridesThatATensorMapHolds) {
  MatmulProblem problem = makeMatmul(64, 64, 64);
  EXPECT_EQ(refusal(MatmulFamily::Wgmma, problem, "b200"), "sm_100 has no wgmma");
  problem.a = StridedView{.offset = 63 * 64, .rowStride = -64};
  EXPECT_THAT(refusal(MatmulFamily::Wgmma, problem), HasSubstr("negative"));
  problem.a = StridedView{.rowStride = 0};
  EXPECT_THAT(refusal(MatmulFamily::Wgmma, problem), HasSubstr("overlap"));
  EXPECT_EQ(refusal(MatmulFamily::MmaSync, problem), "accepted");
}

TEST(Refusal, Tcgen05NeedsTensorMemoryAndTransposesOnlyFullLinesOfBytes) {
  MatmulProblem problem = makeMatmul(64, 64, 80, ElementType::I8);
  EXPECT_EQ(refusal(MatmulFamily::Tcgen05, problem, "rtx5090"), "sm_120 has no tcgen05");
  problem.b = mnMajor(64);
  EXPECT_EQ(refusal(MatmulFamily::Tcgen05, problem, "thor"), "accepted");
  problem.k = 64;
  EXPECT_THAT(refusal(MatmulFamily::Tcgen05, problem, "thor"), HasSubstr("along the depth"));
}

TEST(Refusal, SkinnyNeedsFewRowsAndWholeVectorsOfDepth) {
  MatmulProblem problem = makeMatmul(makeSymbol("rows", 1, 16, 512), 64, 64);
  EXPECT_EQ(refusal(MatmulFamily::Skinny, problem), "accepted");
  problem.b = mnMajor(64);
  EXPECT_THAT(refusal(MatmulFamily::Skinny, problem), HasSubstr("depth of operand B"));
  EXPECT_THAT(refusal(MatmulFamily::Skinny, makeMatmul(33, 64, 64)), HasSubstr("32 rows"));
  EXPECT_THAT(refusal(MatmulFamily::Skinny, makeMatmul(4, 64, 63)), HasSubstr("whole"));
}

TEST(LegalSchedules, ExistAndFitEveryGpu) {
  WindowAxis axis = makeAxis(9, 3);
  for (const Gpu &gpu : getGpus()) {
    for (const MatmulProblem &problem :
         {makeMatmul(512, 512, 512), makeMatmul(0, 0, 0),
          makeConvolution(1, 3, 5, {axis, axis, axis}, ElementType::F32)}) {
      std::vector<MatmulSchedule> schedules = legalSchedules(problem, gpu);
      EXPECT_FALSE(schedules.empty());
      for (const MatmulSchedule &schedule : schedules) {
        MainloopCall call = describeMainloop(problem, schedule, gpu);
        EXPECT_LE(call.sharedBytes, gpu.architecture.sharedBytesPerBlock);
        EXPECT_GE(call.minBlocksPerSm, 1);
        EXPECT_LE(call.minBlocksPerSm * call.threads, gpu.architecture.threadsPerSm);
      }
    }
  }
}

TEST(LegalSchedules, DependOnSharedMemory) {
  MatmulSchedule large{MatmulFamily::MmaSync, 128, 256, 64, 3, 2, 4};
  EXPECT_TRUE(isLegal(makeMatmul(512, 512, 512), large, getGpu("a100")));
  EXPECT_FALSE(isLegal(makeMatmul(512, 512, 512), large, getGpu("l4")));
  large.tileM = 100;
  EXPECT_FALSE(isLegal(makeMatmul(512, 512, 512), large, getGpu("a100")));
}

TEST(LegalSchedules, StoreByTmaOnlyWholePanelsOfALightDenseResult) {
  MatmulSchedule storing{MatmulFamily::Wgmma, 128, 256, 64, 4, 8, 1, 1, 1, 1, 0, 1};
  auto isLegalAfter = [&](auto change) {
    MatmulProblem problem = makeMatmul(500, 96, 70);
    problem.denseResult = ElementType::BF16;
    change(problem);
    return isLegal(problem, storing, getGpu("h100"));
  };
  EXPECT_TRUE(isLegalAfter([](MatmulProblem &) {}));
  EXPECT_FALSE(isLegalAfter([](MatmulProblem &it) { it.denseResult.reset(); }));
  EXPECT_FALSE(isLegalAfter([](MatmulProblem &it) { it.denseResult = ElementType::F32; }));
  EXPECT_FALSE(isLegalAfter([](MatmulProblem &it) { it.n = 104; }));
  EXPECT_FALSE(isLegalAfter([](MatmulProblem &it) { it.b = mnMajor(96); }));
  EXPECT_FALSE(isLegalAfter([](MatmulProblem &it) { it.epilogueInstructions = 20; }));
  EXPECT_FALSE(isLegalAfter([](MatmulProblem &it) {
    it.batch = {2};
    it.b.batchStrides = std::get<StridedView>(it.a).batchStrides = {0};
  }));
}

TEST(LegalSchedules, PassNoBlockOfAnEpilogueThroughTwoPanels) {
  MatmulProblem problem = makeMatmul(4096, 4096, 512);
  for (int block : {64, 128}) {
    problem.epilogueBlock = block;
    MatmulSchedule schedule = chooseSchedule(problem, getGpu("b200"));
    EXPECT_EQ(schedule.family, MatmulFamily::Tcgen05);
    EXPECT_EQ(schedule.isPersistent(), block == 64);
  }
}

TEST(Schedule, RoundTripsThroughFieldsInAnyOrder) {
  for (const MatmulSchedule &schedule : legalSchedules(makeMatmul(64, 64, 64), getGpu("h100"))) {
    std::vector<ScheduleField> fields = schedule.toFields();
    std::reverse(fields.begin(), fields.end());
    EXPECT_EQ(llvm::cantFail(MatmulSchedule::fromFields(fields)), schedule);
  }
}

TEST(Schedule, BadFieldsAreNamed) {
  auto replace = [](size_t index, const ScheduleField &field) {
    std::vector<ScheduleField> fields = MatmulSchedule{MatmulFamily::Fma, 16, 32, 32, 2}.toFields();
    fields[index] = field;
    return llvm::toString(MatmulSchedule::fromFields(fields).takeError());
  };
  EXPECT_THAT(replace(0, {"family", "wmma"}), HasSubstr("'family'"));
  EXPECT_THAT(replace(1, {"tile_m", "wide"}), HasSubstr("'tile_m'"));
  EXPECT_THAT(replace(2, {"tile_n", int64_t(1) << 32}), HasSubstr("'tile_n'"));
  EXPECT_THAT(replace(3, {"tile_z", 8}), HasSubstr("no field 'tile_z'"));
}

TEST(Mainloop, DescribesTensorMapsAndASymbolicGrid) {
  // Attention's second product: probabilities with padded rows, times values shared by all heads.
  Expr keys = makeSymbol("keys", 0, 100, 128);
  Expr batch = makeSymbol("batch", 1, 2, 8);
  MatmulProblem problem = makeMatmul(200, 64, keys);
  problem.batch = {batch, 12};
  Expr row = roundUp(keys, 8);
  problem.a = StridedView{0, {12 * 200 * row, 200 * row}, row, 1};
  problem.b = StridedView{16, {keys * 64, 0}, 1, 64};

  MainloopCall call =
      describeMainloop(problem, {MatmulFamily::Wgmma, 128, 64, 64, 4, 8}, getGpu("h100"));
  EXPECT_EQ(call.blocks, 24 * batch);
  EXPECT_EQ(call.threads, 288);
  const auto &a = std::get<TensorMapArgument>(call.arguments[1]);
  EXPECT_THAT(a.dimensions, ElementsAre(max(keys, 1), 200, 12, batch));
  EXPECT_THAT(a.byteStrides, ElementsAre(2 * row, 400 * row, 4800 * row));
  EXPECT_THAT(a.box, ElementsAre(64, 128, 1, 1));
  const auto &b = std::get<TensorMapArgument>(call.arguments[2]);
  EXPECT_EQ(b.base.offset, 16);
  EXPECT_THAT(b.dimensions, ElementsAre(64, max(keys, 1), batch));
  EXPECT_THAT(b.byteStrides, ElementsAre(128, 128 * keys));
  EXPECT_THAT(b.box, ElementsAre(64, 64, 1));
}

TEST(Mainloop, ALargerResultIsSplitLessAndFitsTheSameScratch) {
  Expr rows = makeSymbol("rows", 0, 64, 4096);
  MainloopCall call =
      describeMainloop(makeMatmul(rows, 32, 4096),
                       {MatmulFamily::MmaSync, 32, 32, 64, 3, 2, 2, 1, 8}, getGpu("a100"));
  const auto &fields = std::get<AggregateArgument>(call.arguments.back()).fields;
  int64_t floats = std::get<ScratchPointer>(fields[1]).count;
  int64_t counters = std::get<ScratchPointer>(fields[2]).count;
  EXPECT_EQ(floats, 2 * 8 * 32 * 32);
  for (int64_t tiles = 0; tiles <= 128; ++tiles) {
    auto at = [&](const Expr &expr) {
      return expr.evaluate([&](const Atom &) { return tiles * 32; }).value_or(-1);
    };
    int64_t splits = at(std::get<Expr>(fields[0]));
    EXPECT_EQ(splits, tiles <= 2 ? 8 : std::max<int64_t>(16 / tiles, 1));
    EXPECT_EQ(at(call.blocks), tiles * splits);
    EXPECT_TRUE(splits == 1 || (tiles * splits * 32 * 32 <= floats && tiles <= counters));
  }
}

TEST(Mainloop, FmaLoadsAreAsWideAsTheOperandAllows) {
  MatmulProblem problem = makeMatmul(64, 64, 66, ElementType::F32);
  problem.b = mnMajor(64);
  MainloopCall call =
      describeMainloop(problem, {MatmulFamily::Fma, 32, 32, 32, 2, 1, 1, 4}, getGpu("a100"));
  EXPECT_THAT(call.callee, HasSubstr(".a = {.major = rl::Major::K, .width = 2,"));
  EXPECT_THAT(call.callee, HasSubstr(".b = {.major = rl::Major::MN, .width = 4,"));
}

} // namespace
} // namespace ridgeline::test
