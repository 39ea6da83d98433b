// Tests every family of mainloops on awkward problems. RIDGELINE_TEST_ALL=1 runs each problem with
// every legal schedule, rather than with a sample.

#include "ridgeline/Target/Mainloop.h"
#include "../Target/Problems.h"
#include "MainloopHarness.h"

#include "llvm/ADT/STLExtras.h"

#include <gtest/gtest.h>

#include <utility>

namespace ridgeline::test {
namespace {

constexpr ElementType f16 = ElementType::F16;
constexpr ElementType bf16 = ElementType::BF16;
constexpr ElementType f32 = ElementType::F32;

const Gpu &getGpuFor(MatmulFamily family) {
  return getGpu(family == MatmulFamily::Tcgen05      ? "b200"
                : family == MatmulFamily::Wgmma      ? "h100"
                : family == MatmulFamily::TmaMmaSync ? "rtx5090"
                                                     : "a100");
}

/// TmaMmaSyncMainloopTest.cpp has that family's quick tests.
std::vector<MatmulFamily> listFamilies() {
  std::vector families = {MatmulFamily::Fma, MatmulFamily::MmaSync, MatmulFamily::Wgmma,
                          MatmulFamily::Tcgen05};
  if (shouldTestAll())
    families.push_back(MatmulFamily::TmaMmaSync);
  return families;
}

/// Checks one of the family's schedules, a different one from test to test, or all of them.
void check(MatmulFamily family, const MatmulProblem &problem, int splitK = 1,
           ElementGenerator stored = nullptr, ElementGenerator seenAs = nullptr) {
  const Gpu &gpu = getGpuFor(family);
  std::vector<MatmulSchedule> schedules = listSchedules(family, problem, gpu, splitK);
  ASSERT_FALSE(schedules.empty()) << explainRefusal(family, problem, gpu).value_or("");
  expectCorrect(problem, sample(schedules), gpu, stored, seenAs);
}

using Matrices = testing::TestWithParam<MatmulFamily>;
INSTANTIATE_TEST_SUITE_P(Mainloop, Matrices, testing::ValuesIn(listFamilies()));

// Deep enough to go round the longest ring of stages more than twice.
TEST_P(Matrices, EverySchedule) {
  const Gpu &gpu = getGpuFor(GetParam());
  MatmulProblem problem = makeMatmul(261, 267, 1304);
  expectCorrect(problem, listSchedules(GetParam(), problem, gpu), gpu);
}

// The one statement that may go is the proxy fence after `mbarrier.init`, whose need is disputed.
TEST_P(Matrices, TheChecksMissNoDeletedBarrierFenceOrWait) {
  if (GetParam() == MatmulFamily::Tcgen05)
    GTEST_SKIP() << "Tcgen05MainloopTest.cpp has its mutants";
  const Gpu &gpu = getGpuFor(GetParam());
  MatmulProblem problem = makeMatmul(128, 64, 1304);
  std::vector<MatmulSchedule> schedules = listSchedules(GetParam(), problem, gpu);
  // With one warpgroup, the wait for its own products would do the work of a barrier.
  auto schedule =
      llvm::find_if(schedules, [](const MatmulSchedule &each) { return each.tileM == 128; });
  ASSERT_NE(schedule, schedules.end());
  std::vector<Mutant> mutants = runMutants(problem, *schedule, gpu);
  EXPECT_GE(mutants.size(), 3);
  bool isFirstFence = true;
  for (const auto &[opcode, rule] : mutants) {
    std::printf("without %s: %s\n", opcode.c_str(), rule.empty() ? "clean" : rule.c_str());
    // A warp's `ldmatrix` is one access of all its lanes, which needs no barrier among them.
    if (opcode == "bar.warp.sync")
      continue;
    bool isDisputed = opcode.starts_with("fence.proxy.async") && std::exchange(isFirstFence, false);
    EXPECT_EQ(rule.empty(), isDisputed) << opcode;
  }
}

TEST_P(Matrices, BFloat16) {
  check(GetParam(), makeMatmul(131, 75, 203, bf16));
}

TEST_P(Matrices, Tf32) {
  check(GetParam(), makeMatmul(131, 75, 203, f32, true));
}

TEST_P(Matrices, TransposedA) {
  check(GetParam(), withViews(makeMatmul(261, 75, 203), mnMajor(261), kMajor(203)));
}

TEST_P(Matrices, TransposedB) {
  check(GetParam(), withViews(makeMatmul(75, 261, 200, bf16), kMajor(200), mnMajor(261)));
}

TEST_P(Matrices, BothTransposed) {
  check(GetParam(), withViews(makeMatmul(264, 264, 139), mnMajor(264), mnMajor(264)));
}

TEST_P(Matrices, MoreRowsThanOneBandOfTiles) {
  check(GetParam(), makeMatmul(2400, 264, 8));
}

TEST_P(Matrices, OneElementWithArbitraryStrides) {
  check(GetParam(), withViews(makeMatmul(1, 1, 1), {8, {}, 3, 5}, {0, {}, 7, 1}));
}

// An axis of one element counts as contiguous, whatever its stride.
TEST_P(Matrices, AxesOfOneElement) {
  check(GetParam(), withViews(makeMatmul(1, 70, 75), {0, {}, 3, 8}, kMajor(75)));
  check(GetParam(), withViews(makeMatmul(75, 70, 1), {0, {}, 1, 3}, {0, {}, 16, 5}));
}

TEST_P(Matrices, BatchesThatBroadcast) {
  MatmulProblem problem =
      withViews(makeMatmul(21, 40, 72), {24, {3024, 0, 1512}, 72, 1}, {0, {0, 2880, 0}, 1, 40});
  problem.batch = {2, 3, 2};
  check(GetParam(), problem);
}

// Heads lie inside rows, as after attention's projections, so the strides do not rise.
TEST_P(Matrices, InterleavedHeads) {
  StridedView heads{0, {2 * 19 * 96, 19 * 96, 32}, 96, 1};
  MatmulProblem problem = withViews(makeMatmul(19, 19, 32), heads, heads);
  problem.batch = {2, 2, 3};
  check(GetParam(), problem);
}

// One kernel serves all these depths. The padding of A's rows holds NaN.
TEST_P(Matrices, SymbolicExtents) {
  for (int64_t depth : {0, 1, 7, 64, 77, 128}) {
    SCOPED_TRACE(depth);
    Expr m = makeSymbol("m", 1, depth + 3, 256);
    Expr n = makeSymbol("n", 1, 64 - depth % 5, 64);
    Expr k = makeSymbol("k", 0, depth, 128);
    Expr row = roundUp(k, 8);
    MatmulProblem problem =
        withViews(makeMatmul(m, n, k), {0, {m * row}, row, 1}, {0, {k * 64}, 1, 64});
    problem.batch = {makeSymbol("batch", 1, 3, 8)};
    check(GetParam(), problem);
  }
}

// The library stores the values of an epilogue that loads a residual, several chunks at a time.
TEST_P(Matrices, ResultsThatTheLibraryStores) {
  for (auto [type, splitK] : {std::pair(f16, 1), std::pair(f32, 2)}) {
    Expr m = makeSymbol("m", 1, 131, 256), n = makeSymbol("n", 1, 9, 16) * 8;
    MatmulProblem problem =
        withViews(makeMatmul(m, n, 264), {0, {m * 264}, 264, 1}, {0, {0}, 264, 1});
    problem.batch = {2};
    problem.denseResult = type;
    problem.epilogueLoadBytes = 2;
    const Gpu &gpu = GetParam() < MatmulFamily::Tcgen05 ? getGpu("h100") : getGpuFor(GetParam());
    std::vector<MatmulSchedule> schedules = listSchedules(GetParam(), problem, gpu, splitK);
    std::erase_if(schedules, [&](const MatmulSchedule &each) {
      return !describeMainloop(problem, each, gpu).storesResult;
    });
    if (!shouldTestAll() && !schedules.empty())
      schedules = {splitK == 1 ? schedules.back() : schedules.front()};
    expectCorrect(problem, schedules, gpu);
  }
}

TEST_P(Matrices, NoDepth) {
  check(GetParam(), makeMatmul(5, 9, 0));
}

// 1 + 3/4096 lies between the TF32 values 1 and 1 + 1/1024, nearer the second.
TEST_P(Matrices, TensorCoresRoundToTf32AndFmaDoesNot) {
  ElementGenerator stored = [](int64_t, int) { return 1 + 0x3p-12f; };
  ElementGenerator rounded = [](int64_t, int) { return 1 + 0x1p-10f; };
  check(GetParam(), makeMatmul(9, 9, 1, f32, true), 1, stored,
        GetParam() == MatmulFamily::Fma ? stored : rounded);
}

// No step count divides by three, and the last step is ragged.
TEST_P(Matrices, SplitDepth) {
  check(GetParam(), makeMatmul(131, 75, 901), 3);
}

TEST_P(Matrices, SplitDepthOfTransposedBatches) {
  MatmulProblem problem =
      withViews(makeMatmul(21, 40, 300, bf16), {0, {7200}, 1, 24}, {0, {0}, 1, 40});
  problem.batch = {makeSymbol("batch", 1, 3, 8)};
  check(GetParam(), problem, 2);
}

// More parts than the last block loads at once.
TEST_P(Matrices, SplitDepthManyWays) {
  check(GetParam(), makeMatmul(19, 40, 3100), 24);
}

using Images = testing::TestWithParam<MatmulFamily>;
INSTANTIATE_TEST_SUITE_P(Mainloop, Images,
                         testing::Values(MatmulFamily::Fma, MatmulFamily::MmaSync));

TEST_P(Images, PaddedWindow) {
  check(GetParam(), makeConvolution(2, 72, 43, {makeAxis(13, 3, 1, 1), makeAxis(11, 3, 1, 1)}));
}

TEST_P(Images, SplitsThatStartInsideATap) {
  check(GetParam(), makeConvolution(1, 72, 43, {makeAxis(7, 3, 1, 1), makeAxis(7, 3, 1, 1)}), 4);
}

TEST_P(Images, StemWhoseStepsSpanTaps) {
  check(GetParam(),
        makeConvolution(1, 4, 64, {makeAxis(23, 7, 2, 3), makeAxis(30, 7, 2, 3)}, f32, true));
}

TEST_P(Images, OneDilatedAxisWithAnOffset) {
  MatmulProblem problem = makeConvolution(3, 16, 9, {makeAxis(101, 4, 3, 5, 2)}, bf16);
  std::get<Im2colView>(problem.a).offset = 40;
  check(GetParam(), problem);
}

TEST_P(Images, ThreeAxes) {
  check(GetParam(),
        makeConvolution(2, 8, 20, {makeAxis(5, 2), makeAxis(7, 3, 2, 1), makeAxis(9, 3, 1, 2, 2)}));
}

TEST_P(Images, SymbolicSizes) {
  WindowAxis height = makeAxis(makeSymbol("height", 1, 9, 64), 3, 2, 1);
  WindowAxis width = makeAxis(makeSymbol("width", 1, 14, 64), 3, 1, 1);
  check(GetParam(), makeConvolution(makeSymbol("images", 1, 3, 8), 24, 40, {height, width}));
}

// With nothing to fold, these are the kernels that need the most registers.
TEST_P(Images, EverythingSymbolic) {
  auto makeOpenAxis = [](const char *name) {
    return makeAxis(makeSymbol(name, 1, 5, 64), 3, 2, 1);
  };
  Expr channels = makeSymbol("channels", 1, 3, 64) * (GetParam() == MatmulFamily::Fma ? 1 : 4);
  check(GetParam(),
        makeConvolution(makeSymbol("images", 1, 2, 8), channels, makeSymbol("filters", 1, 11, 512),
                        {makeOpenAxis("d"), makeOpenAxis("h"), makeOpenAxis("w")}, f32, true));
}

TEST_P(Matrices, EverythingSymbolic) {
  Expr m = makeSymbol("m", 1, 37, 512);
  Expr n = makeSymbol("n", 1, 21, 512);
  Expr k = makeSymbol("k", 1, 45, 512);
  bool isFma = GetParam() == MatmulFamily::Fma;
  Expr step = isFma ? makeSymbol("step", 1, 2, 4) : 1;
  Expr row = roundUp(k * step, 4);
  MatmulProblem problem = makeMatmul(m, n, k, f32, true);
  problem.batch = {makeSymbol("x", 1, 2, 4), makeSymbol("y", 1, 3, 4), makeSymbol("z", 1, 2, 4)};
  auto makeView = [&](const Expr &rows) {
    Expr size = rows * row;
    Expr inner = size * problem.batch[2];
    return StridedView{4 * k, {inner * problem.batch[1], inner, size}, row, step};
  };
  check(GetParam(), withViews(problem, makeView(m), makeView(n)));
}

TEST(Fma, AlignedFloats) {
  check(MatmulFamily::Fma, withViews(makeMatmul(131, 76, 204, f32), kMajor(204), mnMajor(76)));
}

TEST(Fma, UnalignedRows) {
  for (ElementType type : {f32, f16})
    check(MatmulFamily::Fma,
          withViews(makeMatmul(67, 38, 51, type), {1, {}, 51, 1}, mnMajor(38, 1)));
}

TEST(Fma, NoContiguousAxis) {
  check(MatmulFamily::Fma,
        withViews(makeMatmul(37, 41, 43, bf16), {0, {}, 2, 75}, {5, {}, 131, 3}));
}

TEST(Fma, ReversedAndBroadcastAxes) {
  check(MatmulFamily::Fma,
        withViews(makeMatmul(37, 41, 44, f32), {37 * 44 - 1, {}, -44, -1}, {0, {}, 0, 1}));
}

TEST(Fma, ThreeChannels) {
  check(MatmulFamily::Fma,
        makeConvolution(2, 3, 10, {makeAxis(17, 5, 2, 2), makeAxis(12, 3, 1, 1)}, f32));
}

TEST(MmaSync, ReversedAndBroadcastRows) {
  check(MatmulFamily::MmaSync,
        withViews(makeMatmul(37, 41, 48), {36 * 48, {}, -48, 1}, {0, {}, 0, 1}));
}

/// The schedules with persistent blocks or clusters.
std::vector<MatmulSchedule> listLargeSchedules(const MatmulProblem &problem, const Gpu &gpu) {
  std::vector<MatmulSchedule> schedules = listSchedules(MatmulFamily::Wgmma, problem, gpu);
  std::erase_if(schedules,
                [](const auto &each) { return each.cluster == 1 && !each.epilogueWarps; });
  return schedules;
}

// Three rows of tiles leave one block of a cluster with nothing but its share of B.
TEST(Wgmma, BlocksThatTakeSeveralTiles) {
  MatmulProblem problem = makeMatmul(makeSymbol("m", 1, 261, 512), 395, 200);
  expectCorrect(problem, listLargeSchedules(problem, getSmallHopper()), getSmallHopper());
}

TEST(Wgmma, PersistentBlocksWithBatchesAndAnyDepth) {
  for (int64_t depth : {0, 7, 128}) {
    MatmulProblem problem = withViews(makeMatmul(21, 40, makeSymbol("k", 0, depth, 128)),
                                      {0, {21 * 128}, 128, 1}, {0, {0}, 128, 1});
    problem.batch = {9};
    expectCorrect(problem, MatmulSchedule{MatmulFamily::Wgmma, 128, 128, 64, 5, 8, 1, 1, 1, 2, 7},
                  getSmallHopper());
  }
}

TEST(Wgmma, ImagesWithAnOffset) {
  MatmulProblem problem =
      makeConvolution(3, 128, 43, {makeAxis(13, 3, 1, 1), makeAxis(11, 2, 1, 0, 2)});
  std::get<Im2colView>(problem.a).offset = 40;
  check(MatmulFamily::Wgmma, problem);
  check(MatmulFamily::Wgmma, problem, 4);
}

TEST(Wgmma, StridedImagesOfSymbolicSizes) {
  for (int64_t size : {1, 14, 19}) {
    WindowAxis height = makeAxis(makeSymbol("height", 1, size, 64), 3, 2, 1);
    WindowAxis width = makeAxis(makeSymbol("width", 1, size + 3, 64), 1, 3);
    check(MatmulFamily::Wgmma,
          makeConvolution(makeSymbol("images", 1, 3, 8), 64, 40, {height, width}));
  }
}

TEST(Wgmma, ImagesOfOneAndThreeAxes) {
  check(MatmulFamily::Wgmma, makeConvolution(3, 64, 9, {makeAxis(101, 4, 3, 5, 2)}, bf16));
  check(MatmulFamily::Wgmma,
        makeConvolution(2, 32, 20, {makeAxis(5, 2), makeAxis(7, 3, 2, 1), makeAxis(9, 3, 1, 2, 2)},
                        f32, true));
}

TEST(Wgmma, ImagesInPersistentClusters) {
  MatmulProblem problem = makeConvolution(5, 64, 40, {makeAxis(11, 2, 1, 1), makeAxis(9, 2, 1, 1)});
  expectCorrect(problem, MatmulSchedule{MatmulFamily::Wgmma, 128, 128, 64, 5, 8, 1, 1, 1, 2, 7},
                getSmallHopper());
}

/// The schedules that store a result of `type` through TMA. It becomes the problem's.
std::vector<MatmulSchedule> listStoringSchedules(MatmulProblem &problem, ElementType type) {
  problem.denseResult = type;
  std::vector<MatmulSchedule> schedules = legalSchedules(problem, getSmallHopper());
  std::erase_if(schedules, [](const MatmulSchedule &each) { return !each.tmaStore; });
  return schedules;
}

// The last tiles have 21 rows and 32 columns, so some warps and some panels lie outside.
TEST(TmaStore, EverySchedule) {
  MatmulProblem problem = makeMatmul(makeSymbol("m", 1, 277, 512), 416, 200);
  expectCorrect(problem, listStoringSchedules(problem, f16), getSmallHopper());
}

TEST(TmaStore, SymbolicExtentsAndATransposedA) {
  for (int64_t depth : {0, 7, 600}) {
    Expr m = makeSymbol("m", 1, depth + 1, 1024), k = makeSymbol("k", 0, depth, 1024);
    Expr n = makeSymbol("n", 0, 1 + depth % 9, 16) * 32;
    MatmulProblem problem = withViews(makeMatmul(m, n, k, bf16), mnMajor(m), kMajor(k));
    problem.b.offset = 24;
    expectCorrect(problem, listStoringSchedules(problem, bf16).at(1), getSmallHopper());
  }
}

// The producer has few registers, and these divisions need the most.
TEST(TmaStore, SymbolicImagesOfTf32) {
  auto makeOpenAxis = [](const char *name) {
    return makeAxis(makeSymbol(name, 1, 7, 64), 2, 2, 1);
  };
  MatmulProblem problem =
      makeConvolution(makeSymbol("images", 1, 9, 16), makeSymbol("channels", 1, 1, 4) * 32, 96,
                      {makeOpenAxis("d"), makeOpenAxis("h"), makeOpenAxis("w")}, f32, true);
  expectCorrect(problem, listStoringSchedules(problem, f16).at(1), getSmallHopper());
}

// Each block takes several tiles. The first fence is the disputed one after `mbarrier.init`. A
// warp's own barrier may only reconverge it, which the simulator does anyway.
TEST(Wgmma, TheChecksMissNoDeletedStatementOfAPersistentCluster) {
  MatmulProblem problem = makeMatmul(1100, 32, 192);
  problem.denseResult = f16;
  for (MatmulSchedule schedule :
       {MatmulSchedule{MatmulFamily::Wgmma, 128, 128, 64, 5, 8, 1, 1, 1, 2, 7},
        MatmulSchedule{MatmulFamily::Wgmma, 128, 128, 64, 6, 8, 1, 1, 1, 2, 0, 1}}) {
    std::vector<std::string> unneeded;
    for (const auto &[opcode, rule] : runMutants(problem, schedule, getSmallHopper()))
      if (rule.empty() && opcode != "bar.warp.sync")
        unneeded.push_back(opcode);
    EXPECT_EQ(unneeded, std::vector<std::string>{"fence.proxy.async.shared::cta"});
  }
}

TEST(Skinny, EverySchedule) {
  const Gpu &gpu = getGpu("a100");
  MatmulProblem problem = makeMatmul(11, 75, 2600);
  for (int splitK : {1, 4})
    expectCorrect(problem, listSchedules(MatmulFamily::Skinny, problem, gpu, splitK), gpu);
}

TEST(Skinny, DepthOfWholeTurns) {
  const Gpu &gpu = getGpu("h100");
  MatmulProblem problem = makeMatmul(11, 75, 4096);
  expectCorrect(problem, listSchedules(MatmulFamily::Skinny, problem, gpu, 1), gpu);
}

// The warps of one block leave at two different stages, or some before the loop and some in it.
TEST(Skinny, LeavesItsLoopAtEveryStage) {
  const Gpu &gpu = getGpu("h100");
  for (int steps = 0; steps <= 8; ++steps) {
    MatmulProblem problem = makeMatmul(3, 24, 256 * steps + 96);
    MatmulSchedule schedule = listSchedules(MatmulFamily::Skinny, problem, gpu, 1).front();
    ASSERT_EQ(schedule.tileK, 256);
    ASSERT_EQ(schedule.stages, 4);
    expectCorrect(problem, schedule, gpu);
  }
}

TEST(Skinny, TwoTilesOfRows) {
  check(MatmulFamily::Skinny, makeMatmul(27, 75, 520));
}

TEST(Skinny, OneRowOfBFloat16) {
  check(MatmulFamily::Skinny, makeMatmul(1, 131, 200, bf16));
}

TEST(Skinny, SymbolicBatchesOfTf32) {
  Expr m = makeSymbol("m", 1, 16, 64), n = makeSymbol("n", 1, 37, 64);
  Expr k = makeSymbol("k", 0, 131, 256) * 4;
  MatmulProblem problem =
      withViews(makeMatmul(m, n, k, f32, true), {4, {m * k}, k, 1}, {0, {n * k}, k, 1});
  problem.batch = {makeSymbol("batch", 1, 3, 8)};
  check(MatmulFamily::Skinny, problem, 2);
}

TEST(Skinny, EveryScheduleOfExactFp32) {
  const Gpu &gpu = getGpu("a100");
  MatmulProblem problem = makeMatmul(makeSymbol("m", 1, 7, 64), 75, 1300, f32);
  for (int splitK : {1, 3})
    expectCorrect(problem, sample(listSchedules(MatmulFamily::Skinny, problem, gpu, splitK)), gpu);
  check(MatmulFamily::Skinny, makeMatmul(1, 9, 4, f32), 1,
        [](int64_t, int) { return 1 + 0x1p-11f; });
}

TEST(Skinny, RoundsToTf32) {
  check(
      MatmulFamily::Skinny, makeMatmul(9, 9, 4, f32, true), 1,
      [](int64_t, int) { return 1 + 0x3p-12f; }, [](int64_t, int) { return 1 + 0x1p-10f; });
}

// This mainloop has one barrier of its own, and split-K adds three.
TEST(Skinny, TheChecksMissNoDeletedBarrierOfASplit) {
  const Gpu &gpu = getGpu("a100");
  MatmulProblem problem = makeMatmul(16, 32, 1024);
  std::vector<Mutant> mutants =
      runMutants(problem, listSchedules(MatmulFamily::Skinny, problem, gpu, 2).back(), gpu);
  EXPECT_EQ(mutants.size(), 4);
  for (const auto &[opcode, rule] : mutants)
    EXPECT_NE(rule, "") << opcode;
}

TEST(Mainloop, EveryArchitectureRunsItsChoice) {
  MatmulProblem matrices = makeMatmul(200, 136, 264);
  MatmulProblem images = makeConvolution(1, 16, 40, {makeAxis(9, 3, 1, 1), makeAxis(9, 3, 1, 1)});
  for (const Gpu &gpu : getGpus()) {
    if (&gpu != &getGpu(gpu.architecture.getName()))
      continue;
    expectCorrect(matrices, chooseSchedule(matrices, gpu), gpu);
    if (shouldTestAll())
      expectCorrect(images, legalSchedules(images, gpu), gpu);
  }
}

} // namespace
} // namespace ridgeline::test
