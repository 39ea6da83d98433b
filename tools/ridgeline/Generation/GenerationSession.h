// A generation engine on a device, as `generate`, `verify` and `bench` all need it.
#pragma once

#include "Session.h"

#include <ridgeline/generation.hpp>

namespace ridgeline::cli {

using TokenIds = std::vector<int32_t>;

/// What a request has been given so far.
struct Completion {
  void add(const rl_event &event, int64_t logitCount);
  /// Moves them out, as [tokens, logits of a position].
  Tensor takeLogits(std::string name, int64_t logitCount);

  TokenIds tokens;
  std::vector<std::byte> logits;
  rl_finish finish = RL_FINISH_NONE;
  std::string message;
};

/// The requests that `verify` and `bench` make up.
struct Workload {
  int64_t batch;
  int64_t promptTokens;
  int64_t newTokens;
};

bool isGenerationEngine(const std::string &path);

/// Rejects the flags that mean nothing to an ordinary engine, or to one step of given shapes.
void rejectWorkload(const WorkloadArguments &arguments, const char *reason);

class GenerationSession {
public:
  /// Rejects an ordinary engine. Nothing is loaded onto the device before it is needed.
  explicit GenerationSession(const SessionArguments &arguments);

  /// What the arguments leave open comes from `defaults`, cut down to fit the engine.
  Workload chooseWorkload(const WorkloadArguments &arguments, Workload defaults) const;
  std::vector<TokenIds> makePrompts(const Workload &workload, uint64_t seed) const;

  /// The pages that a request ends with.
  int64_t countPages(int64_t promptTokens, int64_t newTokens) const;

  const Engine &engine();
  /// Unless the arguments size the cache, it has `pages`, or as many of them as the device affords.
  Generator createGenerator(const GeneratorArguments &arguments, int64_t pages);

  const engine::EngineFile file;
  const rl_generation_limits limits;
  const runtime::Placement placement;

private:
  const std::string path;
  std::optional<Engine> loaded;
};

/// Bench.cpp and Verify.cpp hand generation engines to these.
int benchGeneration(const BenchArguments &arguments);

struct GeneratedLogits {
  /// One tensor for each prompt, with a row for each new token.
  Tensors ofEngine;
  Tensors ofModel;
  bool hasFp8Cache = false;
};
GeneratedLogits generateBesideModel(const VerifyArguments &arguments);

} // namespace ridgeline::cli
