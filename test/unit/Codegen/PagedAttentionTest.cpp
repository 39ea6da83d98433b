// Paged attention on the simulator: its families, schedules, score functions and bad tables.

#include "PagedHarness.h"

#include "ridgeline/Target/Gpu.h"
#include "ridgeline/runtime.hpp"

#include <gmock/gmock.h>

#include <cmath>
#include <set>

namespace ridgeline::test {
namespace {

using testing::HasSubstr;

/// Tokens and chunks that start and end on, before and after the edges of pages and tiles.
const std::vector<PagedSequence> mixed = {{0, 1},  {15, 1},  {16, 1}, {700, 1}, {0, 37},
                                          {63, 2}, {250, 9}, {31, 1}, {127, 1}, {2047, 1}};

bool shouldTestAll() {
  const char *all = std::getenv("RIDGELINE_TEST_ALL");
  return all && std::string_view(all) == "1";
}

/// A lone sequence is the one that is split the most.
void expectCorrect(PagedEngine &engine) {
  engine.expectCorrect(mixed);
  engine.expectCorrect({{1001, 1}});
  engine.expectCorrect({{510, 3}});
  engine.expectCorrect({{40, 1}});
}

void expectCorrect(const PagedLayer &layer) {
  PagedEngine engine(layer);
  expectCorrect(engine);
}

TEST(PagedAttention, SplitsTheKeysOfFewTokens) {
  PagedEngine engine({});
  EXPECT_THAT(engine.getSchedule(), HasSubstr("mma.sync"));
  EXPECT_THAT(engine.getSchedule(), testing::Not(HasSubstr("split_keys = 1 ")));
  expectCorrect(engine);
}

TEST(PagedAttention, TallTilesWithGroupsOfThree) {
  PagedEngine engine({.gpu = "a100",
                      .type = "bf16",
                      .heads = 18,
                      .sharedHeads = 6,
                      .headSize = 24,
                      .valueSize = 40,
                      .typicalTokens = 512});
  EXPECT_THAT(engine.getSchedule(), testing::Not(HasSubstr("tile_rows = 16 ")));
  engine.expectCorrect({{100, 1}, {0, 70}, {33, 45}, {64, 1}});
}

TEST(PagedAttention, FewerTilesThanTypicalAreSplitMore) {
  PagedEngine engine({.gpu = "l4",
                      .heads = 16,
                      .sharedHeads = 16,
                      .headSize = 16,
                      .valueSize = 16,
                      .typicalTokens = 512});
  EXPECT_THAT(engine.getSchedule(), HasSubstr("split_keys = 1 "));
  EXPECT_GT((*engine.expectCorrect({{700, 1}}).getArray("grid"))[0].getAsInteger(), 2 * 16);
}

TEST(PagedAttention, Fp32) {
  expectCorrect({.type = "f32", .heads = 3, .sharedHeads = 3, .headSize = 36, .valueSize = 12});
}

TEST(PagedAttention, HeadsThatTensorCoresCannotTake) {
  expectCorrect({.gpu = "rtx4090", .heads = 2, .sharedHeads = 1, .headSize = 13, .valueSize = 7});
}

TEST(PagedAttention, Fp8Cache) {
  expectCorrect({.hasFp8Cache = true, .heads = 4, .headSize = 40});
}

TEST(PagedAttention, MoreSequencesThanAWarpHasLanes) {
  std::vector<PagedSequence> step;
  for (int index = 0; index < 150; ++index)
    step.push_back({index % 23, index % 50 == 40 ? 6 : 1});
  PagedEngine({}).expectCorrect(step);
}

/// A sliding window of 40 keys, a bias gathered by the distance, and a soft cap. The distance to a
/// key past the token would be out of the table's range.
constexpr const char *windowed = R"(
  %column = graph.reshape %positions : !positions -> tensor<?x1x1xi32, #graph.dims<#n>>
  %query = graph.broadcast %column : tensor<?x1x1xi32, #graph.dims<#n>> -> !i
  %key = graph.iota axis 2 : !i
  %distance = graph.binary sub %query, %key : !i
  %last0 = graph.constant dense<39> : tensor<i32>
  %last = graph.broadcast %last0 : tensor<i32> -> !i
  %index = graph.binary min %distance, %last : !i
  %bias = graph.gather %table[%index] map [1, -1] : !table[!i] -> !s
  %capped = graph.unary tanh %p : !s
  %biased = graph.binary add %capped, %bias : !s
  %near = graph.compare le %distance, %last : !i
  %never0 = graph.constant dense<0xFF800000> : tensor<f32>
  %never = graph.broadcast %never0 : tensor<f32> -> !s
  %s = graph.select %near, %biased, %never : !s)";

TEST(PagedAttention, ScoreFunctionAndEpilogue) {
  PagedEngine({.heads = 4,
               .headSize = 16,
               .valueSize = 32,
               .body = windowed,
               .epilogue = R"(
    %peaks = graph.reduce max %sums axes [2] : !sums -> tensor<?x4x1xf32, #graph.dims<#n>>
    %wide = graph.broadcast %peaks : tensor<?x4x1xf32, #graph.dims<#n>> -> !sums
    %y = graph.binary sub %sums, %wide : !sums)",
               .epilogueTolerance = 0x1p-11})
      .expectCorrect(mixed);
}

TEST(PagedAttention, ANanStaysInItsSequence) {
  auto poison = [](PagedInputs &inputs) {
    inputs["x"] = inputs["x"].convert(ElementType::F32);
    // The first key of the second token.
    inputs["x"].getData<float>()[768 + 512] = NAN;
    inputs["x"] = inputs["x"].convert(ElementType::F16);
  };
  PagedEngine({}).expectCorrect({{5, 1}, {600, 1}, {3, 2}}, poison);
  if (shouldTestAll())
    PagedEngine({.zeroesNan = true}).expectCorrect({{5, 1}, {600, 1}, {3, 2}}, poison);
}

TEST(PagedAttention, TouchesOnlyLiveRows) {
  constexpr int rowBytes = 2 * 2 * 64 * 2;
  llvm::json::Object counters = PagedEngine({}).expectCorrect({{180, 1}, {17, 1}});
  // Besides the cache: the two tokens' queries, keys and values, and a few sectors of tables.
  int64_t read = *counters.getObject("global_read")->getInteger("distinct_bytes");
  EXPECT_NEAR(read - 197 * rowBytes, 2 * 768 * 2, 128);
}

TEST(PagedAttention, SplittingAddsLittleTraffic) {
  llvm::json::Object counters =
      PagedEngine({.heads = 32, .sharedHeads = 8, .context = 4096}).expectCorrect({{2047, 1}});
  double bytes = 0;
  for (const char *direction : {"global_read", "global_write"})
    bytes += *counters.getObject(direction)->getNumber("distinct_bytes");
  double share = bytes / (2048 * 2 * 8 * 64 * 2);
  RecordProperty("share_of_live_cache", std::to_string(share));
  EXPECT_LT(share, 1.05);
}

TEST(PagedAttention, ReportsBadTables) {
  PagedEngine engine({});
  auto expectRefused = [&](const char *name, int index, int32_t value, const char *message) {
    auto [found, reference] = engine.refuse({{40, 1}, {600, 3}, {0, 2}}, [&](PagedInputs &inputs) {
      inputs[name].getData<int32_t>()[index] = value;
    });
    EXPECT_THAT(found, HasSubstr(message)) << name << "[" << index << "] = " << value;
    EXPECT_THAT(reference, HasSubstr(message)) << name << "[" << index << "] = " << value;
  };
  for (int32_t value : {-1, INT32_MIN, INT32_MAX, 100000}) {
    for (int index : {0, 1, 3})
      expectRefused("starts", index, value, "starts");
    for (int index : {0, 1, 2})
      expectRefused("positions", index, value, "positions");
    // Pages that are only read, both read and written, and only written.
    for (int index : {0, 128 + 30, 128 + 37, 256})
      expectRefused("page_table", index, value, "page");
  }
  expectRefused("starts", 2, 1, "starts");
  expectRefused("positions", 0, 2048, "positions");
  expectRefused("positions", 3, 601, "positions");
  engine.expectCorrect({{1001, 1}});
}

TEST(PagedAttention, ACacheMayOverlapNothing) {
  PagedEngine paged({});
  Engine engine(paged.getPath(), "sim");
  ExecutionContext context(engine);
  constexpr size_t room = 1 << 14;
  DeviceBuffer memory(engine, 8 * room);
  auto *start = static_cast<std::byte *>(memory.pointer());
  std::map<std::string, std::vector<int64_t>> shapes = {
      {"x", {1, 768}},           {"starts", {2}},    {"positions", {1}},
      {"page_table", {1, 128}},  {"table", {8, 40}}, {"keys", {1, 2, 16, 64}},
      {"values", {1, 2, 16, 64}}};
  for (const char *other : {"keys", "x"}) {
    for (auto [index, input] : llvm::enumerate(shapes)) {
      context.setInputShape(input.first.c_str(), input.second);
      context.bindInput(input.first.c_str(), start + index * room);
    }
    context.bindOutput("y", start + 7 * room);
    context.bindInput("values",
                      start + std::distance(shapes.begin(), shapes.find(other)) * room + 16);
    EXPECT_THAT([&] { context.enqueue(context.stream()); },
                testing::ThrowsMessage<RuntimeError>(HasSubstr(
                    std::string("input 'values' overlaps that of input '") + other + "'")));
  }
}

TEST(PagedAttention, CachesOfMoreThanTwoBillionElements) {
  if (!shouldTestAll())
    GTEST_SKIP() << "set RIDGELINE_TEST_ALL=1";
  PagedEngine({.hasFp8Cache = true, .leadingPages = 1 << 20}).expectCorrect({{100, 1}, {10, 9}});
}

class EverySchedule : public testing::TestWithParam<PagedLayer> {};

TEST_P(EverySchedule, IsCorrect) {
  if (!shouldTestAll())
    GTEST_SKIP() << "set RIDGELINE_TEST_ALL=1";
  std::set<std::string> seen;
  for (unsigned rank = 0;; ++rank) {
    PagedEngine engine(GetParam(), rank);
    if (!seen.insert(engine.getSchedule()).second)
      break;
    engine.expectCorrect(mixed);
    engine.expectCorrect({{1001, 1}});
  }
}

INSTANTIATE_TEST_SUITE_P(
    PagedAttention, EverySchedule,
    testing::Values(PagedLayer{.heads = 4, .sharedHeads = 1},
                    PagedLayer{.gpu = "a100", .type = "f32", .heads = 3, .sharedHeads = 1},
                    PagedLayer{.gpu = "a100",
                               .type = "bf16",
                               .hasFp8Cache = true,
                               .heads = 5,
                               .sharedHeads = 1,
                               .headSize = 128,
                               .valueSize = 128},
                    PagedLayer{.gpu = "rtx4090",
                               .hasFp8Cache = true,
                               .heads = 2,
                               .sharedHeads = 1,
                               .headSize = 256,
                               .valueSize = 256},
                    PagedLayer{.gpu = "rtx5090",
                               .type = "f32",
                               .heads = 1,
                               .sharedHeads = 1,
                               .headSize = 256,
                               .valueSize = 255},
                    PagedLayer{.gpu = "b200",
                               .heads = 24,
                               .sharedHeads = 1,
                               .headSize = 80,
                               .valueSize = 80,
                               .body = windowed}));

TEST(PagedAttention, RunsOnEveryGpu) {
  if (!shouldTestAll())
    GTEST_SKIP() << "set RIDGELINE_TEST_ALL=1";
  for (auto [index, gpu] : llvm::enumerate(getGpus()))
    for (int size = 20 + 9 * int(index);
         PagedLayer layer : {PagedLayer{.headSize = 128, .valueSize = 128},
                             PagedLayer{.type = "bf16", .hasFp8Cache = true, .typicalTokens = 512},
                             PagedLayer{.type = "f32", .valueSize = size + 4},
                             PagedLayer{.hasFp8Cache = true, .headSize = 20, .valueSize = size}}) {
      layer.gpu = gpu.name;
      PagedEngine(layer).expectCorrect({{300, 1}, {15, 20}});
    }
}

} // namespace
} // namespace ridgeline::test
