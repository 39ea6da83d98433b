// `ridgeline bench` on a generation engine: tokens per second, by the host's clock.
#include "Console.h"
#include "Generation/GenerationSession.h"
#include "Inspect/Measurements.h"
#include "Inspect/Subject.h"
#include "Json.h"
#include "Timing.h"

#include <algorithm>
#include <map>
#include <numeric>

namespace ridgeline::cli {
namespace {

constexpr Workload defaultWorkload = {.batch = 1, .promptTokens = 128, .newTokens = 128};

double median(std::vector<double> values) {
  std::ranges::sort(values);
  return values[values.size() / 2];
}

/// A round serves the whole workload once. Times are in microseconds.
struct Rounds {
  /// For each round, until every request has its first token.
  std::vector<double> prefills;
  /// For each later step that gave every request a token.
  std::vector<double> decodes;
  /// The sum over those steps.
  int64_t cachedTokens = 0;
};

/// Prompts are read one after another, so the first requests end first, and the round with them.
void runRound(Generator &generator, const std::vector<TokenIds> &prompts, int64_t newTokens,
              size_t maxDecodes, Rounds &rounds) {
  std::map<uint64_t, bool> hasToken;
  auto start = std::chrono::steady_clock::now();
  for (const TokenIds &prompt : prompts)
    hasToken[generator.submit(prompt, {.max_new_tokens = newTokens})] = false;
  auto step = [&] {
    std::span<const rl_event> events = generator.step();
    for (const rl_event &event : events)
      if (event.finish == RL_FINISH_FAILED)
        reject("the engine stopped generating, because {}", event.message);
    return events;
  };
  for (size_t started = 0; started < prompts.size();)
    for (const rl_event &event : step())
      started += !std::exchange(hasToken[event.request], true);
  rounds.prefills.push_back(microsecondsSince(start));

  size_t decodes = 0;
  for (; decodes < maxDecodes && generator.statistics().running_requests == std::ssize(prompts);
       ++decodes) {
    start = std::chrono::steady_clock::now();
    step();
    rounds.decodes.push_back(microsecondsSince(start));
    rounds.cachedTokens += generator.statistics().step_cached_tokens;
  }
  if (decodes == 0)
    reject("no step decoded all {} sequences, because the first ended before the last began; ask "
           "for more --new-tokens than {}",
           prompts.size(), newTokens);
  for (const auto &[id, ignored] : hasToken)
    generator.cancel(id);
  step();
}

/// The weights that a launch is predicted to read whole, and so not a table that it gathers from.
uint64_t countStreamedWeightBytes(const engine::Plan &plan, const engine::EntryPoint &entry) {
  std::map<uint32_t, uint64_t> streamed;
  for (const engine::Launch *launch : launchesOf(entry, typicalVariant(entry)))
    for (size_t index = 0; launch->reads() && index < launch->reads()->size(); ++index) {
      const engine::Buffer &buffer = *entry.buffers()->Get(launch->reads()->Get(index)->buffer());
      if (buffer.kind() != engine::BufferKind::Weight)
        continue;
      if (uint64_t bytes = plan.weights()->Get(buffer.index())->bytes();
          bytes <= uint64_t(launch->report()->bytes()))
        streamed[buffer.index()] = bytes;
    }
  uint64_t total = 0;
  for (auto [weight, bytes] : streamed)
    total += bytes;
  return total;
}

/// What a copy within the device reads and writes, in GB/s. It is far larger than any L2 cache.
double measureCopy(const Engine &engine, bool rehearse) {
  const uint64_t bytes = rehearse ? 1 << 16 : 1 << 28;
  DeviceBuffer from(engine, bytes), to(engine, bytes);
  auto time = [&](int copies) {
    auto start = std::chrono::steady_clock::now();
    for (int copy = 0; copy < copies; ++copy)
      to.write(0, from.pointer(), bytes, nullptr);
    to.wait(nullptr);
    return microsecondsSince(start) / copies;
  };
  // Enough of them for 20 ms, beside which the first launch and the wait are nothing.
  time(1);
  int copies = rehearse ? 1 : int(std::clamp(20e3 / time(1), 1.0, 1e3));
  return 2e-3 * double(bytes) / median({time(copies), time(copies), time(copies)});
}

class Report {
public:
  Report(const GenerationSession &session, const Workload &workload, const Rounds &rounds,
         double copyRate, bool measured)
      : session(session), workload(workload), rounds(rounds), copyRate(copyRate),
        measured(measured), meanStep(std::reduce(rounds.decodes.begin(), rounds.decodes.end()) /
                                     double(rounds.decodes.size())),
        weightBytes(
            countStreamedWeightBytes(session.file.plan(), entryOf(*session.placement.target))),
        cacheBytes(rounds.cachedTokens * session.limits.cache_bytes_per_token /
                   rounds.decodes.size()) {}

  void printText() const {
    const std::string &device = session.placement.device.name;
    printLine(measured ? text("Measured on {}, {}, with the host's work and the copies", device,
                              formatCount(rounds.decodes.size(), "decode step"))
                       : text("Rehearsal on {}: nothing was measured", device));
    Table table("<>");
    auto add = [&](const char *name, const std::string &figure) {
      table.add({name, measured ? figure : "-"});
    };
    table.add({"requests", text("{} of {} + {} tokens", workload.batch, workload.promptTokens,
                                workload.newTokens)});
    add("decode", text("{:.1f} tokens/s", decodeRate()));
    add("median step", formatMicroseconds(median(rounds.decodes)));
    add("prefill", text("{:.0f} tokens/s", prefillRate()));
    table.add({"weights and cache of a step", formatBytes(weightBytes + cacheBytes)});
    add("read at", text("{:.0f} GB/s", readRate()));
    add("copy bandwidth", text("{:.0f} GB/s", copyRate));
    add("share of it", text("{:.0f}%", 100 * readRate() / copyRate));
    table.print();
  }

  void printJson() const {
    JsonObject::print([&](JsonObject &json) {
      auto addMeasured = [&](const char *key, double figure) {
        json.number(key, measured ? std::optional(figure) : std::nullopt);
      };
      json.string("format", "ridgeline-bench-generation");
      json.integer("format_version", 1);
      json.string("engine_hash", describeHash(session.file));
      json.string("device", session.placement.device.name);
      json.string("gpu", engine::view(session.placement.target->gpu()));
      json.string("precision", engine::view(session.file.plan().precision()));
      json.boolean("measured", measured);
      json.integer("batch", workload.batch);
      json.integer("prompt_tokens", workload.promptTokens);
      json.integer("new_tokens", workload.newTokens);
      json.integer("rounds", rounds.prefills.size());
      json.integer("decode_steps", rounds.decodes.size());
      addMeasured("tokens_per_second", decodeRate());
      addMeasured("step_us", median(rounds.decodes));
      addMeasured("prefill_us", median(rounds.prefills));
      addMeasured("prefill_tokens_per_second", prefillRate());
      json.integer("step_bytes", weightBytes + cacheBytes);
      json.integer("step_weight_bytes", weightBytes);
      json.integer("step_cache_bytes", cacheBytes);
      addMeasured("gb_per_s", readRate());
      addMeasured("copy_gb_per_s", copyRate);
      addMeasured("bandwidth_share", readRate() / copyRate);
    });
  }

private:
  double decodeRate() const { return 1e6 * double(workload.batch) / meanStep; }
  double prefillRate() const {
    return 1e6 * double(workload.batch * workload.promptTokens) / median(rounds.prefills);
  }
  double readRate() const { return 1e-3 * double(weightBytes + cacheBytes) / meanStep; }

  const GenerationSession &session;
  const Workload workload;
  const Rounds &rounds;
  const double copyRate;
  const bool measured;
  const double meanStep;
  const uint64_t weightBytes;
  /// The mean over the steps.
  const uint64_t cacheBytes;
};

} // namespace

int benchGeneration(const BenchArguments &arguments) {
  GenerationSession session(arguments);
  Workload workload = session.chooseWorkload(arguments, defaultWorkload);
  if (!arguments.rehearse)
    requireGpu(session.placement, "bench");
  std::vector<TokenIds> prompts = session.makePrompts(workload, arguments.seed);
  Rounds rounds;
  {
    int64_t pages = workload.batch * session.countPages(workload.promptTokens, workload.newTokens);
    Generator generator =
        session.createGenerator({.cacheTokens = pages * session.limits.page_tokens,
                                 .maxStepTokens = arguments.maxStepTokens},
                                pages);
    Progress progress("generating");
    // This one builds the graphs and lets the clocks rise.
    runRound(generator, prompts, workload.newTokens, arguments.rehearse ? 2 : SIZE_MAX, rounds);
    if (!arguments.rehearse) {
      rounds = {};
      auto start = std::chrono::steady_clock::now();
      do
        runRound(generator, prompts, workload.newTokens, SIZE_MAX, rounds);
      while (microsecondsSince(start) < 1e6 * arguments.seconds);
    }
  }
  Report report(session, workload, rounds, measureCopy(session.engine(), arguments.rehearse),
                !arguments.rehearse);
  if (arguments.json)
    report.printJson();
  else
    report.printText();
  return 0;
}

} // namespace ridgeline::cli
