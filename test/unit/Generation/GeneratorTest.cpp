// The generator's public interface on the simulator, with the toy model as a hand-written engine.
#include "Client.h"
#include "HostAllocations.h"
#include "ToyModel.h"

#include <cuda.h>
#include <ridgeline/generation.hpp>
#include <ridgeline/simulator.h>

#include <atomic>
#include <map>
#include <thread>

namespace ridgeline::engine {
namespace {

using namespace toy;
using Results = std::map<uint64_t, Result>;

/// Up to 4 sequences of 90 tokens, and 24 tokens a step. A token takes 4 bytes of the cache.
EngineBuilder stepEngine() {
  using enum DataType;
  EngineBuilder builder;
  EntryPointT &entry = builder.entry();
  uint32_t tokens = builder.symbol("tokens", 1, 24), sequences = builder.symbol("sequences", 1, 4);
  uint32_t rows = builder.symbol("rows", 0, 4), pages = builder.symbol("pages", 1, 24);
  uint32_t one = builder.constant(1), width = builder.constant(6);
  std::vector<ArgumentT> arguments;
  auto add = [&](bool isInput, const char *name, DataType type, std::vector<uint32_t> shape,
                 std::vector<int64_t> most) -> TensorT & {
    arguments.push_back(builder.address(isInput ? builder.input(name, type, shape)
                                                : builder.output(name, type, shape)));
    TensorT &tensor = (isInput ? entry.inputs : entry.outputs).back();
    tensor.maxShape = std::move(most);
    return tensor;
  };
  add(false, "next_tokens", I32, {rows}, {4});
  add(false, "logits", F32, {rows, builder.constant(3)}, {4, 3});
  add(true, "tokens", I32, {tokens}, {24}).maxValue = vocabulary - 1;
  add(true, "positions", I32, {tokens}, {24}).maxValue = 89;
  add(true, "starts", I32, {builder.apply(Operator::Add, sequences, one)}, {5});
  add(true, "page_table", I32, {sequences, width}, {4, 6});
  for (auto [name, type] : {std::pair("rows", I32),
                            {"temperatures", F32},
                            {"top_k", I32},
                            {"top_p", F32},
                            {"seeds", I64}})
    add(true, name, type, {rows}, {4});
  add(true, "keys.0", I32, {pages, one, builder.constant(16), one}, {24, 1, 16, 1}).updated = true;
  builder.plan.requiredFeatures.emplace_back("updated-inputs");
  entry.faults.push_back({.message = "node 'pick' met an index out of range"});
  arguments.push_back(builder.address(builder.buffer({.kind = BufferKind::Fault})));
  for (uint32_t size : {sequences, rows, width})
    arguments.push_back(builder.integer(size));
  builder.launch("step", sequences, arguments);
  return builder;
}

void stepInto(Generator &generator, Results &results) {
  for (const rl_event &event : generator.step())
    EXPECT_TRUE(results[event.request].add(event));
}

Results drain(Generator &generator) {
  Results results;
  while (generator.hasWork())
    stepInto(generator, results);
  EXPECT_EQ(generator.statistics().free_pages, generator.statistics().pages);
  return results;
}

TEST(Generator, TheLimitsComeFromTheEnginesTensors) {
  rl_generation_limits limits = generationLimits(load(stepEngine(), "none"));
  EXPECT_THAT((std::array{limits.max_sequences, limits.max_step_tokens, limits.max_context,
                          limits.vocabulary_size, limits.logit_count, limits.page_tokens,
                          limits.max_pages, int64_t(limits.cache_bytes_per_token)}),
              testing::ElementsAre(4, 24, 90, 64, 3, 16, 24, 4));
}

TEST(Generator, RefusesOtherEngines) {
  expectError(RL_ERROR_INVALID_ARGUMENT, "Compile a decoder with --max-sequences",
              [] { Generator generator(load(scaleEngine())); });
  EngineBuilder odd = stepEngine();
  odd.entry().inputs[0].type = DataType::I64;
  expectError(RL_ERROR_INVALID_ARGUMENT, "no int32 tensor 'tokens'",
              [&] { Generator generator(load(odd)); });
  expectError(RL_ERROR_INVALID_ARGUMENT, "can only be described",
              [] { Generator generator(load(stepEngine(), "none")); });
}

TEST(Generator, TheSmallestBoundSizesTheCache) {
  Engine engine = load(stepEngine());
  auto pagesWith = [&](rl_generator_options options) {
    return Generator(engine, options).statistics().pages;
  };
  EXPECT_EQ(pagesWith({}), 24);
  EXPECT_EQ(pagesWith({.cache_pages = INT64_MAX}), 24);
  EXPECT_EQ(pagesWith({.cache_tokens = 33}), 3);
  EXPECT_EQ(pagesWith({.cache_pages = 5, .cache_bytes = 4 * 64 + 63}), 4);
  EXPECT_EQ(pagesWith({.max_sequences = 2}), 12);
  EXPECT_EQ(pagesWith({.cache_share = 7 * 64 * 0x1p-30}), 7);
  expectError(RL_ERROR_INVALID_ARGUMENT, "one page takes 64",
              [&] { pagesWith({.cache_bytes = 63}); });
  expectError(RL_ERROR_OUT_OF_MEMORY, "one page takes 64",
              [&] { pagesWith({.cache_share = 1e-12}); });
  expectError(RL_ERROR_INVALID_ARGUMENT, "`cache_share`", [&] { pagesWith({.cache_share = 2}); });
  expectError(RL_ERROR_INVALID_ARGUMENT, "`cache_tokens` is -1",
              [&] { pagesWith({.cache_tokens = -1}); });
}

TEST(Generator, EachRequestGetsItsOwnTokensSettingsAndLogits) {
  Generator generator(load(stepEngine()), {.cache_pages = 7});
  constexpr int count = 9;
  Results results;
  for (int id = 1; id <= count; ++id)
    generator.submit(makePrompt(5 * id, id), {.max_new_tokens = 40,
                                              .top_k = id,
                                              .top_p = float(id - 1) / 16,
                                              .wants_logits = id % 2,
                                              .user_data = &results[id]});
  while (generator.hasWork())
    for (const rl_event &event : generator.step()) {
      static_cast<Result *>(event.user_data)->add(event);
      auto id = float(event.request);
      ASSERT_EQ(event.logits != nullptr, event.request % 2 == 1);
      if (event.logits)
        EXPECT_THAT(std::span(event.logits, 3),
                    testing::ElementsAre(event.token, id, id == 1 ? 1 : (id - 1) / 16));
    }
  for (int id = 1; id <= count; ++id)
    EXPECT_EQ(results[id].tokens, continueGreedily(makePrompt(5 * id, id), 40)) << id;
  EXPECT_GT(generator.statistics().preemptions, 0);
}

TEST(Generator, ADrawDependsOnItsSeedAlone) {
  Generator generator(load(stepEngine()));
  for (uint64_t seed : {1, 2, 1})
    generator.submit(makePrompt(20), {.max_new_tokens = 10, .temperature = 1, .seed = seed});
  Results results = drain(generator);
  EXPECT_EQ(results[1].tokens, results[3].tokens);
  EXPECT_NE(results[1].tokens, results[2].tokens);
}

TEST(Generator, AKernelsFaultFailsTheStepUntilItsRequestIsCancelled) {
  Generator generator(load(stepEngine()));
  uint64_t good = generator.submit(makePrompt(3), {.max_new_tokens = 4});
  uint64_t bad = generator.submit(Ids{givesFault}, {.max_new_tokens = 4});
  for (int attempt = 0; attempt < 2; ++attempt)
    expectError(RL_ERROR_INVALID_DATA, "node 'pick'", [&] { generator.step(); });
  generator.cancel(bad);
  EXPECT_EQ(drain(generator)[good].tokens, continueGreedily(makePrompt(3), 4));
}

TEST(Generator, ChecksItsArguments) {
  Generator generator(load(stepEngine()));
  auto expectRefusal = [](rl_status status, const char *message) {
    EXPECT_EQ(status, RL_ERROR_INVALID_ARGUMENT);
    EXPECT_THAT(rl_last_error(), HasSubstr(message));
  };
  rl_request request = {.size = sizeof(request), .prompt_length = 1, .max_new_tokens = 1};
  rl_event event = {.size = sizeof(event)};
  expectRefusal(rl_generator_submit(generator.get(), &request, nullptr), "'prompt' is null");
  request.size = 0;
  expectRefusal(rl_generator_submit(generator.get(), &request, nullptr), "`size` is 0");
  expectRefusal(rl_generator_get_event(generator.get(), 0, &event), "there is no event 0");
  expectRefusal(rl_generator_cancel(generator.get(), 1), "no request has had the id 1");
  expectRefusal(rl_generator_wake(nullptr), "'generator' is null");
  EXPECT_TRUE(generator.step().empty());
}

TEST(Generator, WhileSequencesGrowAStepIsTwoCopiesAndOneLaunch) {
  CheckSetting checks(false);
  Generator generator(load(stepEngine()));
  for (int request = 0; request < 3; ++request)
    generator.submit(makePrompt(2 + request), {.max_new_tokens = 90});
  AllocationWatch watch;
  generator.step();
  generator.step();
  EXPECT_GT(std::exchange(watch.count, 0), 0u) << "the watch must see the graph being built";
  auto count = [] {
    return std::array{ridgelineSimCountCalls("cuGraph"), ridgelineSimCountCalls("cuGraphLaunch"),
                      ridgelineSimCountCalls("cuMem"), ridgelineSimCountCalls("cuLaunch"),
                      ridgelineSimCountCalls("cuStreamSynchronize")};
  };
  constexpr uint64_t steps = 80;
  auto before = count();
  for (uint64_t step = 0; step < steps; ++step)
    ASSERT_EQ(generator.step().size(), 3u);
  EXPECT_THAT(count(), testing::ElementsAre(before[0] + steps, before[1] + steps,
                                            before[2] + 2 * steps, before[3], before[4] + steps));
  EXPECT_EQ(watch.count, 0u);

  uint64_t graphs = ridgelineSimCountCalls("cuGraphInstantiate");
  generator.submit(makePrompt(60), {.max_new_tokens = 9});
  drain(generator);
  EXPECT_EQ(ridgelineSimCountCalls("cuGraphInstantiate"), graphs);
}

/// Creates a generator and serves two requests. One call may fail.
void serveDespiteAFailure(const Engine &engine) {
  int failures = 0;
  auto retry = [&](const auto &action) {
    try {
      action();
    } catch (const RuntimeError &) {
      ++failures;
      action();
    }
  };
  std::optional<Generator> generator;
  retry([&] { generator.emplace(engine, rl_generator_options{.cache_pages = 4}); });
  const Ids prompts[] = {makePrompt(31), makePrompt(14)};
  for (const Ids &prompt : prompts)
    retry([&] { generator->submit(prompt, {.max_new_tokens = 4, .wants_logits = 1}); });
  Results results;
  while (generator->hasWork())
    retry([&] { stepInto(*generator, results); });
  EXPECT_LE(failures, 1);
  EXPECT_EQ(results[1].tokens, continueGreedily(prompts[0], 4));
  EXPECT_EQ(results[2].tokens, continueGreedily(prompts[1], 4));
}

TEST(Generator, AnyDriverCallMayFailAndBeTriedAgain) {
  Engine engine = load(stepEngine());
  uint64_t objects = ridgelineSimCountObjects(), nth = 0;
  do {
    SCOPED_TRACE(++nth);
    ridgelineSimFailCall(nullptr, nth, CUDA_ERROR_UNKNOWN);
    serveDespiteAFailure(engine);
    ASSERT_EQ(ridgelineSimCountObjects(), objects);
  } while (!ridgelineSimIsFailurePending());
  ridgelineSimFailCall(nullptr, 0, 0);
  EXPECT_GT(nth, 40u);
}

TEST(Generator, AnyAllocationMayFailAndBeTriedAgain) {
  CheckSetting checks(false);
  Engine engine = load(stepEngine());
  uint64_t objects = ridgelineSimCountObjects();
  for (uint64_t nth = 1;; ++nth) {
    SCOPED_TRACE(nth);
    AllocationWatch watch(nth);
    serveDespiteAFailure(engine);
    ASSERT_EQ(ridgelineSimCountObjects(), objects);
    if (watch.count < nth)
      break;
  }
}

TEST(Generator, OtherThreadsSubmitAndCancelWhileOneSteps) {
  Generator generator(load(stepEngine()), {.cache_pages = 6});
  constexpr int threads = 3, each = 20;
  std::vector<Result> results(threads * each);
  std::atomic<bool> isDone = false;
  std::thread stepper([&] {
    while (generator.hasWork(isDone ? 0 : -1) || !isDone || generator.hasWork())
      for (const rl_event &event : generator.step())
        EXPECT_TRUE(static_cast<Result *>(event.user_data)->add(event));
  });
  {
    std::vector<std::jthread> clients;
    for (int first = 0; first < threads * each; first += each)
      clients.emplace_back([&, first] {
        for (int index = first; index < first + each; ++index) {
          uint64_t id = generator.submit(makePrompt(1 + index % 40, index),
                                         {.max_new_tokens = 20, .user_data = &results[index]});
          for (int64_t steps = generator.statistics().steps;
               generator.hasWork() && generator.statistics().steps < steps + 3;)
            std::this_thread::yield();
          if (index % 4 == 0)
            generator.cancel(id);
        }
      });
  }
  isDone = true;
  generator.wake();
  stepper.join();
  for (int index = 0; index < threads * each; ++index) {
    const Result &result = results[index];
    bool isCancelled = index % 4 == 0 && result.finish == RL_FINISH_CANCELLED;
    size_t count = isCancelled ? result.tokens.size() : 20;
    EXPECT_EQ(result.tokens, continueGreedily(makePrompt(1 + index % 40, index), count));
    EXPECT_EQ(result.finish, isCancelled ? RL_FINISH_CANCELLED : RL_FINISH_LENGTH);
  }
  EXPECT_EQ(generator.statistics().free_pages, 6);
}

TEST(Generator, AWakeBeforeTheSleepIsNotLost) {
  Generator generator(load(stepEngine()));
  EXPECT_FALSE(generator.hasWork(0.001));
  generator.wake();
  EXPECT_FALSE(generator.hasWork());
  EXPECT_FALSE(generator.hasWork(-1));
}

} // namespace
} // namespace ridgeline::engine
