// Turns the shared command-line options into a generator and its requests.
#include "Generation/GenerationSession.h"

#include "Console.h"
#include "Inspect/View.h"
#include "Tensors/SeededStep.h"

#include <algorithm>
#include <random>

namespace ridgeline::cli {

void Completion::add(const rl_event &event, int64_t logitCount) {
  if (event.token >= 0)
    tokens.push_back(event.token);
  if (event.logits) {
    Bytes row = std::as_bytes(std::span(event.logits, logitCount));
    logits.insert(logits.end(), row.begin(), row.end());
  }
  finish = event.finish;
  message = event.message;
}

Tensor Completion::takeLogits(std::string name, int64_t logitCount) {
  return {std::move(name), DataType::F32, {std::ssize(tokens), logitCount}, std::move(logits)};
}

bool isGenerationEngine(const std::string &path) {
  return isStep(entryOf(*engine::EngineFile(path).plan().targets()->Get(0)));
}

void rejectWorkload(const WorkloadArguments &arguments, const char *reason) {
  if (arguments.batch || arguments.promptTokens || arguments.newTokens || arguments.maxStepTokens)
    reject<UsageError>("--batch, --prompt-tokens, --new-tokens and --max-step-tokens {}", reason);
}

GenerationSession::GenerationSession(const SessionArguments &arguments)
    : file(arguments.engine), limits(generationLimits(Engine(arguments.engine, "none"))),
      placement(place(file.plan(), requestDevice(arguments))), path(arguments.engine) {}

Workload GenerationSession::chooseWorkload(const WorkloadArguments &arguments,
                                           Workload defaults) const {
  int64_t room = limits.max_context + 1;
  int64_t leftForPrompt = arguments.newTokens ? room - *arguments.newTokens
                                              : room - std::min(defaults.newTokens, room / 2);
  Workload workload = {.batch = arguments.batch.value_or(defaults.batch),
                       .promptTokens = arguments.promptTokens.value_or(
                           std::clamp<int64_t>(leftForPrompt, 1, defaults.promptTokens))};
  workload.newTokens = arguments.newTokens.value_or(
      std::clamp<int64_t>(room - workload.promptTokens, 1, defaults.newTokens));
  if (workload.batch > limits.max_sequences)
    reject("--batch is {}, but the engine was compiled with --max-sequences {}", workload.batch,
           limits.max_sequences);
  if (workload.promptTokens > room - workload.newTokens)
    reject("a prompt of {} tokens and {} new ones do not fit the engine's context of {}",
           workload.promptTokens, workload.newTokens, limits.max_context);
  return workload;
}

std::vector<TokenIds> GenerationSession::makePrompts(const Workload &workload,
                                                     uint64_t seed) const {
  std::mt19937_64 random(seed);
  std::vector<TokenIds> prompts(workload.batch, TokenIds(workload.promptTokens));
  for (TokenIds &prompt : prompts)
    for (int32_t &id : prompt)
      id = int32_t(random() % limits.vocabulary_size);
  return prompts;
}

int64_t GenerationSession::countPages(int64_t promptTokens, int64_t newTokens) const {
  int64_t cached = promptTokens + std::min(newTokens - 1, limits.max_context - promptTokens);
  return (cached + limits.page_tokens - 1) / limits.page_tokens;
}

const Engine &GenerationSession::engine() {
  if (loaded)
    return *loaded;
  remarkOnFallback(placement);
  Progress progress("loading the engine");
  return loaded.emplace(path, nameOf(placement.device));
}

Generator GenerationSession::createGenerator(const GeneratorArguments &arguments, int64_t pages) {
  rl_generator_options options = {.cache_tokens = arguments.cacheTokens.value_or(0),
                                  .cache_bytes = arguments.cacheBytes.value_or(0),
                                  .max_sequences = arguments.maxSequences.value_or(0),
                                  .max_step_tokens = arguments.maxStepTokens.value_or(0)};
  if (!arguments.cacheTokens && !arguments.cacheBytes) {
    options.cache_pages = std::max<int64_t>(pages, 1);
    options.cache_share = 0.9;
  }
  return Generator(engine(), options);
}

} // namespace ridgeline::cli
