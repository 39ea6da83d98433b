// Generates with an engine, and evaluates its model on each whole sequence, with no cache.
#include "CompilerBridge.h"
#include "Console.h"
#include "Generation/GenerationSession.h"
#include "Tensors/Conversion.h"

#include <algorithm>

namespace ridgeline::cli {
namespace {

/// Each half of the prompt ends within a page, and decoding enters a new one.
constexpr Workload defaultWorkload = {.batch = 1, .promptTokens = 46, .newTokens = 5};

std::vector<Completion> generate(GenerationSession &session, const std::vector<TokenIds> &prompts,
                                 const Workload &workload, int64_t stepTokens) {
  Generator generator = session.createGenerator(
      {.maxStepTokens = stepTokens},
      workload.batch * session.countPages(workload.promptTokens, workload.newTokens));
  std::vector<Completion> completions(prompts.size());
  for (size_t index = 0; index < prompts.size(); ++index)
    generator.submit(prompts[index], {.max_new_tokens = workload.newTokens,
                                      .wants_logits = 1,
                                      .user_data = &completions[index]});
  Progress progress(text("generating on {}", session.placement.device.name));
  int64_t count = session.limits.logit_count;
  while (generator.hasWork())
    for (const rl_event &event : generator.step()) {
      if (event.finish == RL_FINISH_FAILED)
        reject("the engine stopped generating, because {}", event.message);
      if (std::any_of(event.logits, event.logits + count,
                      [&](float logit) { return logit > event.logits[event.token]; }))
        reject("the engine chose the id {}, which does not have its greatest logit", event.token);
      static_cast<Completion *>(event.user_data)->add(event, count);
    }
  return completions;
}

/// The logits from which each new token was chosen. They follow the engine's choices, so a near tie
/// that falls the other way does no harm.
Tensor evaluate(const CompileOptions &model, const TokenIds &prompt, const TokenIds &generated) {
  std::vector<int64_t> ids(prompt.begin(), prompt.end());
  ids.insert(ids.end(), generated.begin(), generated.end() - 1);
  Bytes bytes = std::as_bytes(std::span(ids));
  Tensor tokens = {"tokens", DataType::I64, {1, std::ssize(ids)}, {bytes.begin(), bytes.end()}};
  Tensor logits = std::move(evaluateOnCpu(model, {tokens}).at(0));
  if (logits.shape.size() != 3 || logits.shape[1] != std::ssize(ids))
    reject("for {} tokens, the model gives {}, and not a row of logits for each", ids.size(),
           logits.describe());
  size_t rowBytes = logits.data.size() / ids.size();
  logits.data.erase(logits.data.begin(),
                    logits.data.begin() + ptrdiff_t((prompt.size() - 1) * rowBytes));
  logits.shape = {std::ssize(generated), logits.shape[2]};
  convert(logits, DataType::F32);
  return logits;
}

} // namespace

GeneratedLogits generateBesideModel(const VerifyArguments &arguments) {
  GeneratedLogits logits;
  std::vector<TokenIds> prompts;
  std::vector<Completion> completions;
  CompileOptions model;
  // The engine leaves the device, which may be this very host, before the model is read.
  {
    GenerationSession session(arguments);
    Workload workload = session.chooseWorkload(arguments, defaultWorkload);
    prompts = session.makePrompts(workload, arguments.seed);
    int64_t half = (workload.batch * workload.promptTokens + 1) / 2;
    completions = generate(session, prompts, workload, arguments.maxStepTokens.value_or(half));
    for (Completion &completion : completions)
      logits.ofEngine.push_back(completion.takeLogits(text("logits_{}", logits.ofEngine.size()),
                                                      session.limits.logit_count));
    logits.hasFp8Cache = rl_type_bits(session.limits.cache_type) == 8;
    model = recordedOptions(arguments.model, *session.placement.target);
  }
  Progress progress("evaluating the model on the CPU");
  for (size_t index = 0; index < prompts.size(); ++index) {
    logits.ofModel.push_back(evaluate(model, prompts[index], completions[index].tokens));
    logits.ofModel.back().name = logits.ofEngine[index].name;
  }
  return logits;
}

} // namespace ridgeline::cli
