// `ridgeline verify`: compares an engine's outputs with its model's, or with given ones, and
// traces a difference to its launch.
#include "CompilerBridge.h"
#include "Console.h"
#include "Generation/GenerationSession.h"
#include "GivenTensors.h"
#include "Json.h"
#include "Session.h"
#include "Tensors/TensorFiles.h"
#include "Trace/Elements.h"

#include <algorithm>
#include <cmath>

namespace ridgeline::cli {
namespace {

struct Verdict {
  std::string output;
  Difference difference;
  bool passed;
};

std::vector<Verdict> judge(const Tensors &outputs, const Tensors &references,
                           const std::string &source, double tolerance) {
  std::vector<Verdict> verdicts;
  for (const Tensor &output : outputs) {
    auto reference = std::ranges::find(references, output.name, &Tensor::name);
    if (reference == references.end())
      reject("'{}' has no output '{}'", source, output.name);
    if (reference->type != output.type || reference->shape != output.shape)
      reject("output '{}' is {} from the engine, but {} from '{}'", output.name, output.describe(),
             reference->describe(), source);
    Difference difference = compare(output, *reference);
    verdicts.push_back({output.name, difference, difference.relativeL2 <= tolerance});
  }
  for (const Tensor &reference : references)
    if (std::ranges::find(outputs, reference.name, &Tensor::name) == outputs.end())
      reject("'{}' has an output '{}' that the engine lacks", source, reference.name);
  return verdicts;
}

void printVerdicts(const std::vector<Verdict> &verdicts) {
  Table table("<>><");
  table.add({"output", "relative L2", "largest error"});
  for (const auto &[output, difference, passed] : verdicts)
    table.add({output, text("{:.2e}", difference.relativeL2),
               text("{:.2e}", difference.maxAbsolute),
               passed                              ? ""
               : std::isinf(difference.relativeL2) ? "a NaN or infinity is not matched"
                                                   : "past the tolerance"});
  table.print();
}

void writeVerdict(JsonObject &json, const Verdict &verdict) {
  json.string("name", verdict.output);
  json.number("relative_l2", verdict.difference.relativeL2);
  json.number("max_abs_error", verdict.difference.maxAbsolute);
  json.boolean("passed", verdict.passed);
}

/// One step of given inputs can only be held to given outputs, since a model has no cache of pages.
bool shouldGenerate(const VerifyArguments &arguments) {
  if (!isGenerationEngine(arguments.engine))
    rejectWorkload(arguments, "are for generation engines, and this is an ordinary one");
  else if (arguments.expected)
    rejectWorkload(arguments, "do not go with --expected, which checks one step");
  else if (arguments.describesInputs())
    reject<UsageError>("for a generation engine, --dim and inputs need --expected. Without them, "
                       "--batch, --prompt-tokens and --new-tokens say what to compare");
  else
    return true;
  return false;
}

/// The engine's outputs, and what they should be.
std::pair<Tensors, Tensors> runBesideReference(const VerifyArguments &arguments, Session &session) {
  Tensors references;
  if (arguments.expected)
    references = adaptTypes(readTensors(*arguments.expected, "output", session.outputNames()),
                            *session.entry().outputs());
  Tensors outputs = session.run();
  if (!arguments.expected) {
    Progress progress("evaluating the model on the CPU");
    references =
        evaluateOnCpu(recordedOptions(arguments.model, *session.placement.target), session.inputs);
    restoreCarriedTypes(references, outputs);
  }
  return {std::move(outputs), std::move(references)};
}

} // namespace

int verifyCommand(const VerifyArguments &arguments) {
  if (arguments.tolerance && !(std::isfinite(*arguments.tolerance) && *arguments.tolerance >= 0))
    reject<UsageError>("--tolerance must be a finite number, and not negative");
  bool generates = shouldGenerate(arguments);
  GeneratedLogits logits = generates ? generateBesideModel(arguments) : GeneratedLogits();
  // A generation engine is traced on a made-up step that decodes the batch, and so in its variant.
  SessionArguments sessionArguments = arguments;
  if (generates && arguments.batch.value_or(1) > 1)
    sessionArguments.dimensions = {text("sequences={}", *arguments.batch)};
  else if (generates)
    sessionArguments.variant = 0;
  Session session(sessionArguments);
  std::string_view precision = engine::view(session.file->plan().precision());
  double tolerance = arguments.tolerance ? *arguments.tolerance : defaultTolerance(precision);
  Tensors outputs, references;
  if (generates) {
    outputs = std::move(logits.ofEngine);
    references = std::move(logits.ofModel);
    if (logits.hasFp8Cache && !arguments.tolerance)
      tolerance = std::max(tolerance, defaultTolerance("fp8"));
  } else {
    std::tie(outputs, references) = runBesideReference(arguments, session);
  }

  std::string source = arguments.expected.value_or(arguments.model);
  std::vector<Verdict> verdicts = judge(outputs, references, source, tolerance);
  bool outputsPassed = std::ranges::all_of(verdicts, &Verdict::passed);
  std::optional<Trace> trace;
  // The error of quantization is large enough to hide a wrong kernel.
  if (arguments.launches || isQuantizedPrecision(precision) || !outputsPassed ||
      !std::ranges::all_of(outputs, isFinite)) {
    if (generates)
      outputs = session.run();
    session.unload();
    // The made-up step is not what failed, so its outputs need no explanation.
    trace = traceLaunches({arguments, session, outputs, outputsPassed || generates, tolerance});
  }
  bool isUnchecked = arguments.launches && !trace->problem.empty();
  bool passed = outputsPassed && !isUnchecked && !(trace && trace->showsDefect());
  const runtime::DeviceDescription &device = session.placement.device;
  if (arguments.json) {
    JsonObject::print([&](JsonObject &json) {
      json.boolean("passed", passed);
      json.number("tolerance", tolerance);
      json.string("reference", arguments.expected ? "expected" : "model");
      json.string("device", device.name);
      json.boolean("simulated", device.simulated);
      json.objects("outputs", verdicts.size(),
                   [&](size_t index, JsonObject &item) { writeVerdict(item, verdicts[index]); });
      if (trace)
        json.object("trace", [&](JsonObject &item) { writeTrace(item, *trace, session); });
    });
  } else {
    if (arguments.launches && !trace->launches.empty())
      printLaunchErrors(*trace, session);
    printVerdicts(verdicts);
    if (trace)
      printFindings(*trace, session);
    printLine(text("{} on {}, against {} with tolerance {:g}", passed ? "PASSED" : "FAILED",
                   device.name, source, tolerance));
  }
  if (!outputsPassed)
    reject("the engine's outputs differ from the reference by more than {:g}", tolerance);
  if (!passed)
    reject("the outputs pass, but {}", isUnchecked ? "the launches could not be checked"
                                                   : "a launch departs from the reference");
  return 0;
}

} // namespace ridgeline::cli
