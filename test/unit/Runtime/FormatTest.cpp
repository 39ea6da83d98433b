// The engine writer and reader, the validation of plans, and shape arithmetic.
#include "Format/EngineFile.h"
#include "Format/Error.h"
#include "Format/Shapes.h"
#include "TestEngines.h"

#include <gmock/gmock.h>

namespace ridgeline::engine {
namespace {

using testing::HasSubstr;

std::string errorOf(const std::function<void()> &action) {
  try {
    action();
  } catch (const Error &error) {
    return error.what();
  }
  return "no error";
}

Bytes bytesOf(const std::string &content) {
  return std::as_bytes(std::span(content));
}

std::string errorOfReading(const std::string &content) {
  return errorOf([&] { EngineFile(bytesOf(content)).readWeights([](uint64_t, Bytes) {}); });
}

Header headerOf(const std::string &content) {
  Header header;
  std::memcpy(&header, content.data(), sizeof(header));
  return header;
}

TEST(Format, RoundTripsPlanCodeAndWeights) {
  TemporaryPath temporary;
  ASSERT_EQ(lookupEngine().write(temporary.path), std::nullopt);
  EngineFile file(temporary.path);
  const Target &target = *file.plan().targets()->Get(0);
  EXPECT_EQ(view(target.gpu()), "a100");
  EXPECT_THAT(std::string(file.code(*target.kernels()->Get(0)->ptx())), HasSubstr(".entry lookup"));
  std::vector<float> weights(file.weightBytes() / sizeof(float));
  file.readWeights([&](uint64_t offset, Bytes piece) {
    std::memcpy(&weights[offset / sizeof(float)], piece.data(), piece.size());
  });
  EXPECT_EQ(weights, (std::vector<float>{10, 20, 30}));
}

TEST(Format, EqualPlansGiveEqualBytes) {
  EXPECT_EQ(scaleEngine().bytes(), scaleEngine().bytes());
}

TEST(Format, AFailedWriteLeavesTheOldFileAndNoOther) {
  TemporaryPath temporary;
  temporary.write("old");
  EngineBuilder builder = scaleEngine();
  EXPECT_EQ(writeEngine(temporary.path, builder.plan, builder.code,
                        [](uint32_t, const WeightSink &) { return "the source broke"; }),
            "the source broke");
  builder.weights[1].pop_back();
  EXPECT_EQ(builder.write(temporary.path), "weight 'weight' has 396 bytes, but the plan says 400");
  EXPECT_EQ(temporary.read(), "old");
  EXPECT_EQ(temporary.countFilesInFolder(), 1u);
}

TEST(Format, EveryTruncationIsRefused) {
  std::string whole = scaleEngine().bytes();
  for (size_t size = sizeof(magic); size < whole.size(); ++size)
    ASSERT_THAT(errorOfReading(whole.substr(0, size)), HasSubstr("truncated")) << size;
}

TEST(Format, DamageIsFoundInEachSection) {
  std::string whole = scaleEngine().bytes();
  Header header = headerOf(whole);
  const std::pair<uint64_t, const char *> places[] = {
      {offsetof(Header, plan), "hash of its header"},
      {header.plan.offset + header.plan.bytes / 2, "hash of its plan"},
      {header.code.offset + header.code.bytes / 2, "hash of its code"},
      {whole.size() - 1, "hash of its weights"}};
  for (auto [offset, message] : places) {
    std::string damaged = whole;
    damaged[offset] ^= 1;
    EXPECT_THAT(errorOfReading(damaged), HasSubstr(message));
  }
}

TEST(Format, NamesWhatIsNotAnEngineOrIsNewer) {
  EXPECT_THAT(errorOfReading(""), HasSubstr("empty"));
  EXPECT_THAT(errorOfReading("version https://git-lfs.github.com/spec/v1"), HasSubstr("LFS"));
  std::string newer = scaleEngine().bytes();
  newer[offsetof(Header, version)] = 2;
  EXPECT_THAT(errorOfReading(newer), HasSubstr("format version 2, and this runtime reads up to"));
}

TEST(Format, RefusesUnsoundPlans) {
  using Builder = EngineBuilder;
  const std::pair<const char *, void (*)(Builder &)> cases[] = {
      {"the feature 'paging'", [](Builder &b) { b.plan.requiredFeatures = {"paging"}; }},
      {"not require that feature", [](Builder &b) { b.entry().inputs[0].updated = true; }},
      {"output is marked as updated", [](Builder &b) { b.entry().outputs[0].updated = true; }},
      {"no target", [](Builder &b) { b.plan.targets.clear(); }},
      {"architecture", [](Builder &b) { b.target().architecture = "gfx90a"; }},
      {"architecture", [](Builder &b) { b.target().architecture = "sm_000000080"; }},
      {"weights overlap", [](Builder &b) { b.plan.weights[1].offset = 0; }},
      {"code lies outside", [](Builder &b) { b.target().kernels[0].ptx = {64, UINT64_MAX}; }},
      {"cubin is malformed", [](Builder &b) { b.target().kernels[0].cubin = b.code.add("text"); }},
      {"precedes its operand", [](Builder &b) { b.apply(Operator::Add, 0, 999); }},
      {"expression's operator", [](Builder &b) { b.apply(Operator(99), 0, 0); }},
      {"no input's dimension", [](Builder &b) { b.symbol("free", 1, 2); }},
      {"symbol's range", [](Builder &b) { b.entry().symbols[0].divisor = 0; }},
      {"same name", [](Builder &b) { b.input("x", DataType::F32, {}); }},
      {"element type of 'x'", [](Builder &b) { b.entry().inputs[0].type = DataType(200); }},
      {"too large", [](Builder &b) { b.entry().inputs[0].maxShape = {INT64_MAX}; }},
      {"outside the arena", [](Builder &b) { b.entry().arenaBytes = 511; }},
      {"names no weight", [](Builder &b) { b.buffer({.kind = BufferKind::Weight, .index = 2}); }},
      {"alias precedes", [](Builder &b) { b.buffer({.kind = BufferKind::Alias, .index = 9}); }},
      {"names no kernel", [](Builder &b) { b.launches()[0].kernel = 2; }},
      {"1024 threads", [](Builder &b) { b.launches()[0].block = {1024, 2}; }},
      {"precedes its dependency", [](Builder &b) { std::swap(b.launches()[0], b.launches()[1]); }},
      {"names no buffer", [](Builder &b) { b.launches()[0].arguments[0] = b.address(9); }},
      {"an im2col map",
       [](Builder &b) {
         b = tileEngine();
         b.launches()[0].arguments[1].value.AsTensorMap()->windowStrides = {1};
       }},
      {"tensor names no buffer", [](Builder &b) { b.launches()[0].reads = {{.buffer = 9}}; }},
      {"index is out of range", [](Builder &b) { b.launches()[0].writes = {{.shape = {999}}}; }},
      {"scalar has a row length", [](Builder &b) { b.launches()[0].reads = {{.rowLength = 0}}; }},
  };
  TemporaryPath temporary;
  for (auto [message, breakPlan] : cases) {
    EngineBuilder builder = scaleEngine();
    breakPlan(builder);
    EXPECT_THAT(builder.write(temporary.path).value_or("accepted"), HasSubstr(message));
  }
}

TEST(Format, MalformedVariantsAreRefused) {
  const std::pair<const char *, std::function<void(VariantsT &)>> cases[] = {
      {"index is out of range", [](VariantsT &v) { v.size = 999; }},
      {"1 to 16 variants", [](VariantsT &v) { v.variants.clear(); }},
      {"do not rise", [](VariantsT &v) { v.variants[1].limit = 40; }},
      {"a value for each symbol", [](VariantsT &v) { v.variants[1].symbols.clear(); }},
      {"outside its range", [](VariantsT &v) { v.variants[1].symbols = {101}; }},
      {"kind of step", [](VariantsT &v) { v.variants[1].body.Set(VariantsT()); }},
      {"names no kernel",
       [](VariantsT &v) { v.variants[1].body.AsLaunchGraph()->launches[0].kernel = 9; }},
  };
  TemporaryPath temporary;
  for (const auto &[message, breakVariants] : cases) {
    EngineBuilder builder = variantEngine();
    breakVariants(*builder.entry().body.AsVariants());
    EXPECT_THAT(builder.write(temporary.path).value_or("accepted"), HasSubstr(message));
  }
}

TEST(Format, ArchitecturesRunWhereTheirSuffixAllows) {
  auto runs = [](const char *name, int capability) {
    return Architecture::parse(name)->runsOn(capability / 10, capability % 10);
  };
  EXPECT_TRUE(runs("sm_80", 86) && runs("sm_86", 90) && runs("sm_90a", 90) && runs("sm_120f", 121));
  EXPECT_FALSE(runs("sm_86", 80) || runs("sm_90", 89) || runs("sm_90a", 100) ||
               runs("sm_120a", 121) || runs("sm_100f", 110));
}

/// A builder's plan, read back.
struct WrittenPlan {
  explicit WrittenPlan(const EngineBuilder &builder) : content(builder.bytes()) {}

  std::string content;
  EngineFile file{bytesOf(content)};
  const EntryPoint &entry = *file.plan().targets()->Get(0)->entryPoints()->Get(0);
};

int64_t evaluate(Operator op, int64_t lhs, int64_t rhs) {
  EngineBuilder builder;
  uint32_t result = builder.apply(op, builder.constant(lhs), builder.constant(rhs));
  WrittenPlan written(builder);
  ExpressionValues values(written.entry);
  values.evaluate({});
  return values[result];
}

TEST(Shapes, DivisionRoundsDown) {
  const int64_t cases[][4] = {
      {7, 2, 3, 1}, {-7, 2, -4, 1}, {7, -2, -4, -1}, {-7, -2, 3, -1}, {-6, 2, -3, 0}};
  for (auto [lhs, rhs, quotient, remainder] : cases) {
    EXPECT_EQ(evaluate(Operator::FloorDiv, lhs, rhs), quotient);
    EXPECT_EQ(evaluate(Operator::Mod, lhs, rhs), remainder);
  }
  EXPECT_EQ(evaluate(Operator::Min, -1, 2), -1);
  EXPECT_EQ(evaluate(Operator::Max, -1, 2), 2);
}

TEST(Shapes, OverflowAndZeroDivisorsAreErrors) {
  EXPECT_THROW(evaluate(Operator::Add, INT64_MAX, 1), Error);
  EXPECT_THROW(evaluate(Operator::Mul, INT64_MAX, 2), Error);
  EXPECT_THROW(evaluate(Operator::FloorDiv, INT64_MIN, -1), Error);
  EXPECT_THROW(evaluate(Operator::FloorDiv, 1, 0), Error);
  EXPECT_THROW(evaluate(Operator::Mod, 1, 0), Error);
}

TEST(Shapes, ADescriptionIsShortHoweverOftenItRepeatsALongName) {
  EngineBuilder builder;
  uint32_t size = builder.symbol(std::string(100000, 'n').c_str(), 1, 2);
  builder.input("x", DataType::F32, {size});
  for (int level = 0; level < 8; ++level)
    size = builder.apply(Operator::Max, size, size);
  WrittenPlan written(builder);
  std::string text = describeExpression(written.entry, size);
  EXPECT_LT(text.size(), 40000u);
  EXPECT_THAT(text.substr(0, 200), HasSubstr("nnn..., nnn"));
}

TEST(Shapes, InputsBindSymbolsAndAreCheckedAgainstThem) {
  EngineBuilder builder;
  uint32_t past = builder.symbol("past", 0, 64, /*divisor=*/4);
  uint32_t fresh = builder.symbol("fresh", 1, 16);
  uint32_t total = builder.apply(Operator::Add, past, fresh);
  builder.input("mask", DataType::Bool, {total});
  builder.input("pair", DataType::F32, {past, fresh});
  builder.output("all", DataType::F32, {total, builder.constant(3)});
  builder.entry().requirements.push_back({.lhs = total,
                                          .relation = Relation::LessOrEqual,
                                          .rhs = builder.constant(70),
                                          .message = "node 'positions'"});
  WrittenPlan written(builder);
  ShapeState shapes(written.entry);
  auto errorFor = [&](const Shape &mask, const Shape &pair) {
    return errorOf([&] {
      shapes.setInput(0, mask);
      shapes.setInput(1, pair);
      shapes.resolve();
    });
  };
  EXPECT_THAT(errorOf([&] { shapes.resolve(); }), HasSubstr("has not been set"));
  EXPECT_EQ(
      errorFor({12}, {8, 5}),
      "input 'mask' has shape [12], but the engine takes [past + fresh], and past + fresh is 13");
  EXPECT_THAT(errorFor({13}, {8}), HasSubstr("has shape [8], but the engine takes [past, fresh]"));
  EXPECT_THAT(errorFor({13}, {-8, 5}), HasSubstr("has shape [-8, 5]"));
  EXPECT_THAT(errorFor({11}, {6, 5}),
              HasSubstr("'past' is 6, but the engine was compiled for mult"));
  EXPECT_THAT(errorFor({25}, {8, 17}),
              HasSubstr("'fresh' is 17, but the engine was compiled for 1"));
  EXPECT_EQ(errorFor({80}, {64, 16}),
            "node 'positions': the engine needs past + fresh <= 70, but they are 80 and 70");
  EXPECT_EQ(errorFor({13}, {8, 5}), "no error");
  EXPECT_EQ(shapes.output(0), (Shape{13, 3}));
}

} // namespace
} // namespace ridgeline::engine
