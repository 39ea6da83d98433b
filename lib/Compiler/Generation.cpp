// Checks the limits of a step, and compiles a misfit again without them.

#include "Generation.h"

#include "Reimport.h"
#include "ridgeline/Dialect/Graph/Generation.h"

#include <fmt/ranges.h>

using namespace mlir;
using namespace ridgeline;
using llvm::Error;
using llvm::Expected;

static constexpr int64_t mostSequences = 4096;
static constexpr int64_t mostContext = 1 << 20;
static constexpr int64_t mostStepTokens = 1 << 16;
/// Enough rows to keep tensor cores busy, and few enough not to stall the sequences that decode.
static constexpr int64_t defaultStepTokens = 512;

static Error refuse(const llvm::Twine &problem) {
  return llvm::make_error<ImportUsageError>(problem);
}

Error ridgeline::checkGenerationOptions(const CompileOptions &options) {
  const GenerationOptions &asked = options.generation;
  if (!asked.maxSequences && !asked.maxContext && !asked.maxStepTokens && !asked.kvCache)
    return Error::success();
  if (!asked.isEnabled())
    return refuse("a generation engine needs both --max-sequences and --max-context");
  if (*asked.maxSequences < 1 || *asked.maxSequences > mostSequences)
    return refuse(fmt::format("--max-sequences takes a number from 1 to {}", mostSequences));
  if (*asked.maxContext < 2 || *asked.maxContext > mostContext)
    return refuse(fmt::format("--max-context takes a number from 2 to {}", mostContext));
  if (asked.maxStepTokens &&
      (*asked.maxStepTokens < *asked.maxSequences || *asked.maxStepTokens > mostStepTokens))
    return refuse(fmt::format("--max-step-tokens takes a number from --max-sequences, {}, to {}",
                              *asked.maxSequences, mostStepTokens));
  if (asked.kvCache && asked.kvCache != "auto" && asked.kvCache != "fp8")
    return refuse("unknown --kv-cache '" + *asked.kvCache + "'; the choices are auto, fp8");
  if (asked.kvCache == "fp8" && (options.precision == "fp32" || options.precision == "tf32"))
    return refuse("--kv-cache fp8 needs activations in fp16 or bf16, not in " + *options.precision);
  if (!options.inputFormats.empty())
    return refuse("--input-format is for images, and a generation engine takes token ids");
  return Error::success();
}

GenerationLimits ridgeline::getLimits(const GenerationOptions &options) {
  int64_t sequences = options.maxSequences.value_or(1), context = options.maxContext.value_or(2);
  int64_t stepTokens = options.maxStepTokens.value_or(std::max(sequences, defaultStepTokens));
  return {sequences, context, std::min(stepTokens, sequences * context), options.kvCache == "fp8"};
}

Error ridgeline::explainDecoderImport(Error failure, const CompileOptions &options,
                                      MLIRContext &context) {
  std::string message = llvm::toString(std::move(failure));
  StringRef reason = message;
  reason.consume_front(options.modelPath + ": ");
  CompileOptions shortest = options;
  shortest.generation.maxContext = 2;
  if (llvm::errorToBool(importAsCompiled(shortest, context).takeError()))
    return llvm::make_error<MisfitError>(reason);
  return llvm::createStringError(
      fmt::format("the model cannot take --max-context {}, where `past` counts the tokens before "
                  "a new one: {}",
                  *options.generation.maxContext, reason.str()));
}

Expected<CompileSummary> ridgeline::compileOrFallBack(
    const CompileOptions &options,
    function_ref<Expected<CompileSummary>(const CompileOptions &)> compile) {
  Expected<CompileSummary> generator = compile(options);
  if (generator && !(options.dimensions.empty() && options.shapes.empty()))
    generator->remarks.emplace_back(
        "--dim and --shape are ignored, since a generation engine binds its own dimensions");
  if (!generator.errorIsA<MisfitError>())
    return generator;
  std::string reason = llvm::toString(generator.takeError());

  CompileOptions ordinary = options;
  ordinary.generation = {};
  Expected<std::vector<std::string>> added = suggestDimensions(
      options.modelPath,
      {.dims = options.dimensions, .shapes = options.shapes, .constants = options.constants},
      getLimits(options.generation));
  if (!added)
    return added.takeError();
  llvm::append_range(ordinary.dimensions, *added);
  std::string flags = added->empty() ? "" : fmt::format(", with {}", fmt::join(*added, ", "));
  Expected<CompileSummary> summary = compile(ordinary);
  if (summary) {
    summary->remarks.insert(summary->remarks.begin(),
                            fmt::format("this is an ordinary engine{}, because the model cannot "
                                        "generate tokens: {}",
                                        flags, reason));
    return summary;
  }
  bool isUsage = summary.errorIsA<ImportUsageError>();
  std::string message = llvm::toString(summary.takeError());
  if (!StringRef(message).ends_with(reason))
    message = fmt::format("the model cannot generate tokens: {}\nNor does it compile as an "
                          "ordinary engine{}: {}",
                          reason, flags, message);
  return isUsage ? refuse(message) : llvm::createStringError(message);
}

GenerationSummary ridgeline::summarizeGeneration(const GenerationOptions &options,
                                                 plan::EntryOp step) {
  GenerationSummary summary = {getLimits(options)};
  for (plan::InputOp input : step.getOps<plan::InputOp>())
    if (input.getUpdated()) {
      Expr tokens = graph::getShape(input.getContent()).front() * graph::pageTokens;
      summary.cacheBytesPerToken +=
          graph::getByteCount(input.getContent()).getTypical() / tokens.getTypical();
    }
  return summary;
}
