// The scheduler's policy, against a fake step that holds every plan to the engine's rules.
#include "Scheduler.h"
#include "ToyModel.h"

#include "Format/Error.h"

#include <gmock/gmock.h>

#include <cmath>
#include <random>
#include <set>

namespace ridgeline::generation {
namespace {

using namespace toy;
using testing::ElementsAre;
using testing::HasSubstr;

constexpr Capacity roomy = {.sequences = 4,
                            .stepTokens = 16,
                            .context = 64,
                            .vocabulary = vocabulary,
                            .pages = 64,
                            .pageTokens = 4};

Capacity withPages(int64_t pages) {
  Capacity capacity = roomy;
  capacity.pages = pages;
  return capacity;
}

class Rig {
public:
  explicit Rig(const Capacity &capacity)
      : capacity(capacity), scheduler(capacity), cache(capacity.pages * capacity.pageTokens, -1) {}

  uint64_t submit(const Ids &prompt, rl_request request) {
    request.prompt = prompt.data();
    request.prompt_length = prompt.size();
    uint64_t id = scheduler.submit(request);
    results[id];
    return id;
  }

  /// Plans a step and runs it, as happens before a failure too.
  std::vector<Outcome> run() {
    std::span<const Chunk> chunks = scheduler.plan();
    std::vector<Outcome> outcomes;
    std::set<int32_t> pages;
    int64_t tokens = 0;
    sizes.clear();
    for (const Chunk &chunk : chunks) {
      int64_t end = chunk.firstPosition + std::ssize(chunk.tokens);
      EXPECT_FALSE(chunk.tokens.empty());
      EXPECT_LE(end, capacity.context);
      EXPECT_EQ(std::ssize(chunk.pages), capacity.pagesFor(end));
      for (int32_t page : chunk.pages)
        EXPECT_TRUE(pages.insert(page).second) << "page " << page << " has two holders";
      Ids ids;
      for (int64_t position = 0; position < end; ++position) {
        int32_t &slot = cache.at(chunk.pages[position / capacity.pageTokens] * capacity.pageTokens +
                                 position % capacity.pageTokens);
        if (position >= chunk.firstPosition)
          slot = chunk.tokens[position - chunk.firstPosition];
        ids.push_back(slot);
      }
      if (chunk.draw) {
        outcomes.push_back({nextToken(ids, chunk.draw->temperature > 0 ? chunk.draw->seed : 0)});
        seeds.push_back(chunk.draw->seed);
      }
      sizes.push_back(std::ssize(chunk.tokens));
      tokens += sizes.back();
    }
    EXPECT_LE(std::ssize(chunks), capacity.sequences);
    EXPECT_LE(tokens, capacity.stepTokens);
    return outcomes;
  }

  void commit(const std::vector<Outcome> &outcomes) {
    for (const rl_event &event : scheduler.commit(outcomes))
      EXPECT_TRUE(results.at(event.request).add(event)) << "an event follows the last";
  }

  /// Gives the number of tokens in each chunk.
  std::vector<int64_t> step() {
    commit(run());
    return sizes;
  }

  void drain() {
    for (int steps = 0; scheduler.hasWork(); ++steps) {
      ASSERT_LT(steps, 100'000);
      step();
    }
    rl_generator_statistics statistics = scheduler.statistics();
    EXPECT_EQ(statistics.free_pages, capacity.pages);
    EXPECT_EQ(statistics.running_requests + statistics.waiting_requests, 0);
    EXPECT_EQ(statistics.finished_requests, std::ssize(results));
  }

  const Capacity capacity;
  Scheduler scheduler;
  std::map<uint64_t, Result> results;
  std::vector<uint64_t> seeds;

private:
  Ids cache;
  std::vector<int64_t> sizes;
};

Result runAlone(const Capacity &capacity, const Ids &prompt, const rl_request &request) {
  Rig rig(capacity);
  rig.submit(prompt, request);
  rig.drain();
  return rig.results.at(1);
}

TEST(Scheduler, ReadsALongPromptInChunksBesideDecodes) {
  Rig rig(roomy);
  rig.submit(makePrompt(3), {.max_new_tokens = 5});
  EXPECT_THAT(rig.step(), ElementsAre(3));
  rig.submit(makePrompt(40), {.max_new_tokens = 3});
  rig.submit(makePrompt(7), {.max_new_tokens = 1});
  EXPECT_THAT(rig.step(), ElementsAre(1, 15));
  EXPECT_THAT(rig.step(), ElementsAre(1, 15));
  EXPECT_THAT(rig.step(), ElementsAre(1, 10, 5));
  EXPECT_THAT(rig.step(), ElementsAre(1, 1, 2));
  EXPECT_THAT(rig.step(), ElementsAre(1));
  EXPECT_FALSE(rig.scheduler.hasWork());
  EXPECT_EQ(rig.results[2].tokens, continueGreedily(makePrompt(40), 3));
  EXPECT_EQ(rig.scheduler.statistics().steps, 6);
  EXPECT_EQ(rig.scheduler.statistics().computed_tokens, 7 + 42 + 7);
}

TEST(Scheduler, SaysWhyARequestEnded) {
  auto expectEnd = [](const Result &result, size_t count, rl_finish finish, const char *message) {
    EXPECT_EQ(result.tokens.size(), count) << message;
    EXPECT_EQ(result.finish, finish) << message;
    EXPECT_THAT(result.message, HasSubstr(message));
  };
  Ids prompt = makePrompt(10), stops = {63, continueGreedily(prompt, 3).back(), 59};
  rl_request endless = {.max_new_tokens = INT64_MAX};
  expectEnd(runAlone(roomy, prompt, {.max_new_tokens = 4}), 4, RL_FINISH_LENGTH, "asked for");
  expectEnd(runAlone(roomy, prompt,
                     {.max_new_tokens = 3, .stop_tokens = stops.data(), .stop_token_count = 3}),
            3, RL_FINISH_STOP, "stop token");
  expectEnd(runAlone(roomy, prompt, endless), 55, RL_FINISH_LENGTH, "context");
  expectEnd(runAlone(roomy, makePrompt(64), endless), 1, RL_FINISH_LENGTH, "context");
  expectEnd(runAlone(withPages(3), prompt, endless), 3, RL_FINISH_LENGTH, "whole cache");
  expectEnd(runAlone(roomy, {1, givesNothing}, endless), 0, RL_FINISH_FAILED, "no finite logit");
  expectEnd(runAlone(roomy, {1, givesExcess}, endless), 0, RL_FINISH_FAILED, "outside");
}

TEST(Scheduler, RefusesABadRequestAndKeepsNothingOfIt) {
  Rig rig(withPages(4));
  auto expectRefusal = [&](const Ids &prompt, const rl_request &request, const char *reason) {
    EXPECT_THAT([&] { rig.submit(prompt, request); },
                testing::ThrowsMessage<engine::Error>(HasSubstr(reason)));
  };
  const rl_request one = {.max_new_tokens = 1};
  expectRefusal({}, one, "the prompt is empty");
  expectRefusal(makePrompt(65), one, "65 tokens, but the engine's context holds 64");
  expectRefusal(makePrompt(17), one, "17 tokens, but the whole cache holds 16");
  expectRefusal({1, vocabulary}, one, "the id 64 at index 1 of the prompt");
  expectRefusal({-1}, one, "the id -1 at index 0");
  expectRefusal({1}, {.max_new_tokens = 1, .stop_tokens = &vocabulary, .stop_token_count = 1},
                "of the stop tokens");
  expectRefusal({1}, {}, "max_new_tokens is 0");
  expectRefusal({1}, {.max_new_tokens = 1, .top_k = -1}, "top_k");
  for (float bad : {-1.0f, INFINITY, NAN}) {
    expectRefusal({1}, {.max_new_tokens = 1, .temperature = bad}, "temperature");
    expectRefusal({1}, {.max_new_tokens = 1, .top_p = bad}, "top_p");
  }
  EXPECT_FALSE(rig.scheduler.hasWork());
  EXPECT_THROW(rig.scheduler.cancel(1), engine::Error);
}

TEST(Scheduler, PreemptsTheYoungestAndRecomputesIt) {
  Rig rig(withPages(6));
  rig.submit(makePrompt(4, 1), {.max_new_tokens = 20});
  rig.submit(makePrompt(4, 2), {.max_new_tokens = 20});
  while (rig.scheduler.statistics().preemptions == 0)
    rig.step();
  EXPECT_EQ(rig.results[1].tokens.size(), 10u);
  EXPECT_EQ(rig.results[2].tokens.size(), 9u);
  rig.drain();
  EXPECT_EQ(rig.results[1].tokens, continueGreedily(makePrompt(4, 1), 20));
  EXPECT_EQ(rig.results[2].tokens, continueGreedily(makePrompt(4, 2), 20));
  EXPECT_EQ(rig.scheduler.statistics().preemptions, 1);
  EXPECT_EQ(rig.scheduler.statistics().recomputed_tokens, 12);
}

TEST(Scheduler, ACacheThatJustHoldsItsRequestsRunsThemTogether) {
  Rig rig(withPages(4 * 3));
  for (int count = 0; count < 4; ++count)
    rig.submit(makePrompt(3), {.max_new_tokens = 10});
  rig.drain();
  EXPECT_EQ(rig.scheduler.statistics().steps, 10);
}

TEST(Scheduler, AStreamOfSmallRequestsDoesNotStarveALargeOne) {
  Rig rig(withPages(8));
  rig.submit({1}, {.max_new_tokens = 5});
  rig.step();
  uint64_t large = rig.submit(makePrompt(32), {.max_new_tokens = 1});
  for (int steps = 0; steps < 6; ++steps) {
    rig.submit({1}, {.max_new_tokens = 5});
    rig.step();
  }
  EXPECT_EQ(rig.results[large].finish, RL_FINISH_LENGTH);
}

TEST(Scheduler, ACancellationDuringAStepTakesEffectInTheNext) {
  Rig rig(roomy);
  uint64_t goesOn = rig.submit({1}, {.max_new_tokens = 9});
  uint64_t ends = rig.submit({1}, {.max_new_tokens = 1});
  std::vector<Outcome> outcomes = rig.run();
  rig.scheduler.cancel(goesOn);
  rig.scheduler.cancel(ends);
  rig.commit(outcomes);
  EXPECT_THAT(rig.step(), ElementsAre());
  rig.scheduler.cancel(goesOn);
  EXPECT_FALSE(rig.scheduler.hasWork());
  EXPECT_EQ(rig.results[goesOn].finish, RL_FINISH_CANCELLED);
  EXPECT_EQ(rig.results[goesOn].tokens.size(), 1u);
  EXPECT_EQ(rig.results[ends].finish, RL_FINISH_LENGTH);
}

TEST(Scheduler, NearbySeedsAndPositionsShareNoDraw) {
  Rig rig(roomy);
  for (uint64_t seed = 0; seed < 20; ++seed)
    rig.submit({1}, {.max_new_tokens = 20, .temperature = 1, .seed = seed});
  rig.drain();
  EXPECT_EQ(std::set(rig.seeds.begin(), rig.seeds.end()).size(), 400u);
}

/// Requests arrive and are cancelled at any moment, and some steps fail.
class RandomSchedule {
public:
  explicit RandomSchedule(unsigned seed) : random(seed), rig(drawCapacity()) {}

  int64_t run() {
    while (asked.size() < 25) {
      disturb();
      std::vector<Outcome> outcomes = rig.run();
      rl_generator_statistics planned = rig.scheduler.statistics();
      EXPECT_TRUE(planned.running_requests > 0 || planned.free_pages == planned.pages);
      disturb();
      if (between(0, 9) != 0)
        rig.commit(outcomes);
    }
    rig.drain();
    for (const auto &[id, prompt] : asked)
      compare(id, prompt.first, prompt.second);
    return rig.scheduler.statistics().preemptions;
  }

private:
  int64_t between(int64_t low, int64_t high) { return low + int64_t(random() % (high - low + 1)); }

  Capacity drawCapacity() {
    int64_t sequences = between(1, 6);
    return {.sequences = sequences,
            .stepTokens = between(sequences, 20),
            .context = between(1, 40),
            .vocabulary = vocabulary,
            .pages = between(1, 16),
            .pageTokens = between(1, 5)};
  }

  void disturb() {
    const Capacity &capacity = rig.capacity;
    if (between(0, 3) == 0) {
      int64_t room = std::min(capacity.context, capacity.pages * capacity.pageTokens);
      Ids prompt = makePrompt(between(1, between(1, room)), int32_t(between(0, 49)));
      if (between(0, 19) == 0)
        prompt.back() = givesNothing;
      rl_request request = {.max_new_tokens = between(1, 30),
                            .stop_tokens = stops,
                            .stop_token_count = size_t(between(0, 2)),
                            .temperature = float(between(0, 1)),
                            .seed = random()};
      asked[rig.submit(prompt, request)] = {prompt, request};
    }
    if (!asked.empty() && between(0, 19) == 0)
      rig.scheduler.cancel(*cancelled.insert(between(1, std::ssize(asked))).first);
  }

  void compare(uint64_t id, const Ids &prompt, const rl_request &request) {
    Result alone = runAlone(rig.capacity, prompt, request);
    const Result &result = rig.results.at(id);
    if (result.finish == RL_FINISH_CANCELLED) {
      EXPECT_TRUE(cancelled.contains(id));
      alone.tokens.resize(std::min(alone.tokens.size(), result.tokens.size()));
    } else {
      EXPECT_EQ(result.message, alone.message);
    }
    EXPECT_EQ(result.tokens, alone.tokens) << "request " << id;
    if (request.temperature == 0)
      EXPECT_EQ(result.tokens, continueGreedily(prompt, result.tokens.size())) << "request " << id;
  }

  static constexpr int32_t stops[] = {17, 3};
  std::mt19937_64 random;
  Rig rig;
  std::map<uint64_t, std::pair<Ids, rl_request>> asked;
  std::set<uint64_t> cancelled;
};

TEST(Scheduler, InRandomSchedulesEachResultIsThatOfTheRequestAlone) {
  int64_t preemptions = 0;
  for (unsigned seed = 0; seed < 400 && !HasFailure(); ++seed) {
    SCOPED_TRACE(seed);
    preemptions += RandomSchedule(seed).run();
  }
  EXPECT_GT(preemptions, 400);
}

} // namespace
} // namespace ridgeline::generation
