// `ridgeline generate`: continues prompts of token ids, all in flight together.
#include "Console.h"
#include "Counters.h"
#include "Generation/GenerationSession.h"
#include "Json.h"
#include "OutputPaths.h"
#include "Tensors/Npz.h"

#include "llvm/ADT/StringExtras.h"

#include <algorithm>
#include <cmath>

namespace ridgeline::cli {
namespace {

/// What is no list of integers is wrong usage. An integer that no vocabulary has is not: it makes
/// `excess` say so, and fails only its request.
struct IdList {
  IdList(llvm::StringRef list, const char *flag) {
    if (list.trim().empty())
      return;
    for (llvm::StringRef part : llvm::split(list, ',')) {
      llvm::StringRef number = part.trim(), digits = number.drop_front(number.starts_with("-"));
      if (digits.empty() || !llvm::all_of(digits, llvm::isDigit))
        reject<UsageError>("{} takes ids with commas between, as in 1,2,3, but has '{}'", flag,
                           std::string_view(number));
      if (number.getAsInteger(10, ids.emplace_back()) && excess.empty())
        excess = text("the id {} is outside the vocabulary", std::string_view(number));
    }
  }

  TokenIds ids;
  std::string excess;
};

/// All but the prompt and the stop tokens.
rl_request makeSettings(const GenerateArguments &arguments) {
  bool hasFilter = arguments.topK || arguments.topP;
  rl_request request = {.max_new_tokens = arguments.maxNewTokens,
                        .temperature = arguments.temperature.value_or(hasFilter ? 1 : 0),
                        .top_k = arguments.topK.value_or(0),
                        .top_p = arguments.topP.value_or(1),
                        .wants_logits = arguments.logits.has_value(),
                        .seed = arguments.seed};
  if (!std::isfinite(request.temperature) || request.temperature < 0)
    reject<UsageError>("--temperature must be a finite number, and not negative");
  if (request.top_k < 0)
    reject<UsageError>("--top-k must not be negative");
  if (std::isnan(request.top_p) || request.top_p <= 0 || request.top_p > 1)
    reject<UsageError>("--top-p must be above 0 and at most 1");
  return request;
}

void claimOutputs(const GenerateArguments &arguments) {
  if (arguments.logits && !arguments.logits->ends_with(".npz"))
    reject<UsageError>("--logits writes an .npz file, but its path is '{}'", *arguments.logits);
  OutputPaths paths;
  paths.protect(arguments.engine, "the engine");
  for (const std::optional<std::string> &path : {arguments.logits, arguments.counters})
    if (path)
      paths.claim(*path);
}

class Generation {
public:
  explicit Generation(const GenerateArguments &arguments)
      : arguments(arguments), settings(makeSettings(arguments)),
        stopTokens(arguments.stopTokens, "--stop-tokens"), completions(arguments.prompts.size()) {
    if (!stopTokens.excess.empty())
      reject("in --stop-tokens, {}", stopTokens.excess);
    settings.stop_tokens = stopTokens.ids.data();
    settings.stop_token_count = stopTokens.ids.size();
    for (const std::string &prompt : arguments.prompts)
      prompts.emplace_back(prompt, "--tokens");
  }

  void run(GenerationSession &session) {
    int64_t pages = 0;
    for (const IdList &prompt : prompts)
      pages += session.countPages(std::ssize(prompt.ids), arguments.maxNewTokens);
    Generator generator = session.createGenerator(arguments, pages);
    for (size_t index = 0; index < prompts.size(); ++index)
      submit(generator, prompts[index], completions[index]);
    std::optional<StepCounterReport> counters;
    if (arguments.counters)
      counters.emplace(*session.placement.target, *arguments.counters);
    Progress progress("reading the prompts");
    while (generator.hasWork()) {
      for (const rl_event &event : generator.step())
        static_cast<Completion *>(event.user_data)->add(event, session.limits.logit_count);
      statistics = generator.statistics();
      if (statistics.generated_tokens != 0)
        progress.set(
            text("generating, with {} so far", formatCount(statistics.generated_tokens, "token")));
      if (counters)
        counters->addStep(statistics);
    }
    statistics = generator.statistics();
    if (counters)
      counters->write();
  }

  void writeLogits(const std::string &path, int64_t logitCount) {
    Tensors tensors;
    for (Completion &completion : completions)
      tensors.push_back(completion.takeLogits(text("logits_{}", tensors.size()), logitCount));
    engine::AtomicFile file(path);
    writeNpz(file, tensors);
    file.commit();
  }

  void printText() const {
    for (const Completion &completion : completions) {
      std::string line;
      for (int32_t id : completion.tokens)
        line += text("{}{}", line.empty() ? "" : ",", id);
      printLine(line);
    }
  }

  void printJson(const runtime::DeviceDescription &device) const {
    JsonObject::print([&](JsonObject &json) {
      json.string("device", device.name);
      json.boolean("simulated", device.simulated);
      json.objects("results", completions.size(), [&](size_t index, JsonObject &item) {
        const Completion &completion = completions[index];
        item.integers("tokens", Shape(completion.tokens.begin(), completion.tokens.end()));
        item.string("finish", rl_finish_name(completion.finish));
        item.string("message", completion.message);
      });
      json.object("statistics", [&](JsonObject &item) {
        item.integer("steps", statistics.steps);
        item.integer("pages", statistics.pages);
        item.integer("free_pages", statistics.free_pages);
        item.integer("generated_tokens", statistics.generated_tokens);
        item.integer("computed_tokens", statistics.computed_tokens);
        item.integer("recomputed_tokens", statistics.recomputed_tokens);
        item.integer("preemptions", statistics.preemptions);
      });
    });
  }

  /// Remarks on each prompt that failed or ran out of room, and returns whether one failed.
  bool explainEndings() const {
    for (size_t index = 0; index < completions.size(); ++index) {
      const Completion &completion = completions[index];
      if (completion.finish == RL_FINISH_FAILED)
        remark(text("error: prompt {} failed: {}", index + 1, completion.message));
      else if (completion.finish == RL_FINISH_LENGTH &&
               std::ssize(completion.tokens) < arguments.maxNewTokens)
        remark(text("note: prompt {} ends after {}, because {}", index + 1,
                    formatCount(completion.tokens.size(), "new token"), completion.message));
    }
    return std::ranges::count(completions, RL_FINISH_FAILED, &Completion::finish) != 0;
  }

private:
  void submit(Generator &generator, const IdList &prompt, Completion &completion) {
    completion.message = prompt.excess;
    settings.user_data = &completion;
    try {
      if (prompt.excess.empty())
        generator.submit(prompt.ids, settings);
    } catch (const RuntimeError &error) {
      if (error.status() != RL_ERROR_INVALID_DATA)
        throw;
      completion.message = error.what();
    }
    if (!completion.message.empty())
      completion.finish = RL_FINISH_FAILED;
  }

  const GenerateArguments &arguments;
  rl_request settings;
  const IdList stopTokens;
  std::vector<IdList> prompts;
  std::vector<Completion> completions;
  rl_generator_statistics statistics = {};
};

} // namespace

int generateCommand(const GenerateArguments &arguments) {
  Generation generation(arguments);
  claimOutputs(arguments);
  GenerationSession session(arguments.counters ? onSimulatorForCounters(arguments)
                                               : SessionArguments(arguments));
  generation.run(session);
  if (arguments.check)
    remark("note: the simulator's checks found nothing");
  if (arguments.logits)
    generation.writeLogits(*arguments.logits, session.limits.logit_count);
  if (arguments.json)
    generation.printJson(session.placement.device);
  else
    generation.printText();
  return generation.explainEndings() ? 1 : 0;
}

} // namespace ridgeline::cli
