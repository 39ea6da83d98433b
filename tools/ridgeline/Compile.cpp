// `ridgeline compile`: chooses the GPU, drives the compiler and sums up the engine.
#include "Calibration.h"
#include "Commands.h"
#include "CompileJson.h"
#include "CompilerBridge.h"
#include "Console.h"
#include "Core/DeviceSelection.h"
#include "Format/AtomicFile.h"
#include "Format/MappedFile.h"
#include "GivenTensors.h"
#include "Tensors/TensorFiles.h"

#include "ridgeline/Compiler/Tuning.h"
#include "ridgeline/Support/Json.h"
#include "ridgeline/Target/Gpu.h"

#include "llvm/Support/FileSystem.h"

#include <chrono>
#include <cstdlib>
#include <filesystem>

namespace ridgeline::cli {
namespace {

std::string installedGpu() {
  std::string problem = "the driver reports no GPU";
  try {
    for (const runtime::DeviceDescription &device : listDevices(runtime::Driver::cuda())) {
      if (const Gpu *gpu = matchDevice(device.name, device.major * 10 + device.minor)) {
        remark(text("note: compiling for {}, because this machine has {}",
                    std::string_view(gpu->name), device.name));
        return gpu->name.str();
      }
      problem = text("{} (sm_{}{}) is not supported", device.name, device.major, device.minor);
    }
  } catch (const runtime::Error &error) {
    problem = error.what();
  }
  std::string choices;
  for (const Gpu &gpu : getGpus())
    choices += text("{}{}", choices.empty() ? "" : ", ", std::string_view(gpu.name));
  reject<UsageError>("--gpu is needed, because {}. The choices are {}", problem, choices);
}

bool isSameFile(const std::string &lhs, const std::string &rhs) {
  return llvm::sys::fs::equivalent(lhs, rhs);
}

void protectSources(const ModelArguments &arguments, const std::string &output) {
  for (const std::string &argument : arguments.constants)
    for (size_t at = 0; at < argument.size(); ++at)
      if (argument[at] == '=' && isSameFile(argument.substr(at + 1), output))
        reject<UsageError>("the output '{}' is the file of a --constant", output);
  for (const std::string &path : arguments.customOps)
    if (isSameFile(path, output))
      reject<UsageError>("the output '{}' is the file of a --custom-op", output);
}

std::vector<HostTensor> readConstants(const ModelArguments &arguments) {
  if (arguments.constants.empty())
    return {};
  std::vector<HostTensor> constants, inputs = valueOrThrow(listModelInputs(arguments.model));
  std::vector<std::string> names;
  for (const HostTensor &input : inputs)
    names.push_back(input.name);
  for (const std::string &argument : arguments.constants) {
    auto [name, path] = splitAssignment(argument, names, "--constant NAME=FILE");
    Tensor tensor = readTensor(path, name);
    if (auto input = std::ranges::find(inputs, name, &HostTensor::name); input != inputs.end())
      adaptType(tensor, toDataType(input->type));
    constants.push_back({name, toElementType(tensor.type), tensor.shape, std::move(tensor.data)});
  }
  return constants;
}

/// Refuses before the work is done, and not after it.
void checkOutput(const ModelArguments &arguments) {
  if (isSameFile(arguments.model, arguments.output))
    reject<UsageError>("the output '{}' is the model itself", arguments.output);
  protectSources(arguments, arguments.output);
  engine::AtomicFile probe(arguments.output);
}

/// One byte past the limit is enough for the compiler to refuse it.
std::string readText(const std::string &path, size_t limit) {
  engine::MappedFile file(path);
  return std::string(asText(file.bytes()).substr(0, limit + 1));
}

/// An output must not take the place of an input, or of another output.
void checkPaths(const CompileArguments &arguments) {
  namespace fs = std::filesystem;
  const QuantizeArguments &quantization = arguments.quantization;
  std::vector<std::pair<std::optional<std::string>, const char *>> files = {
      {arguments.model, "the model"},
      {arguments.tuning, "the tuning file"},
      {arguments.scales, "the scale file"},
      {quantization.calibration, "the calibration data"}};
  for (const auto &output :
       {std::optional(arguments.output), quantization.scalesOutput, quantization.modelOutput}) {
    if (!output)
      continue;
    protectSources(arguments, *output);
    engine::AtomicFile probe(*output);
    auto resolve = [](const std::string &path) {
      std::error_code ignored;
      return fs::weakly_canonical(fs::absolute(path, ignored), ignored);
    };
    for (const auto &[path, role] : files)
      if (path && (isSameFile(*path, *output) || resolve(*path) == resolve(*output)))
        reject<UsageError>("the output '{}' is {} itself", *output, role);
    files.emplace_back(output, "another output");
  }
}

void addQuantization(const QuantizeArguments &arguments, CompileOptions &options) {
  QuantizeOptions &quantization = options.quantization;
  quantization.kind = arguments.kind;
  const std::pair<bool, const char *> flags[] = {
      {arguments.calibration.has_value(), "--calibration"},
      {arguments.method.has_value(), "--calibration-method"},
      {arguments.blockSize.has_value(), "--block-size"},
      {arguments.plainRounding, "--plain-rounding"},
      {arguments.quantizeTied, "--quantize-tied"},
      {!arguments.excluded.empty(), "--exclude"},
      {arguments.maxError.has_value(), "--max-error"},
      {quantization.allLayers, "--all-layers"},
      {arguments.scalesOutput.has_value(), "--save-scales"},
      {arguments.modelOutput.has_value(), "--save-quantized"}};
  for (auto [isGiven, flag] : flags)
    if (isGiven && !quantization.isEnabled())
      reject<UsageError>("{} needs --quantize or --scales", flag);
  if (arguments.calibration)
    quantization.calibration = findSamples(*arguments.calibration);
  quantization.method = arguments.method;
  quantization.blockSize = arguments.blockSize;
  quantization.plainRounding = arguments.plainRounding;
  quantization.quantizeTied = arguments.quantizeTied;
  quantization.excluded = arguments.excluded;
  quantization.maxError = arguments.maxError;
  quantization.modelOutput = arguments.modelOutput.value_or("");
  if (arguments.scalesOutput)
    options.otherOutputs.push_back(*arguments.scalesOutput);
}

void addQuantizationRows(Table &table, const TargetSummary &summary) {
  const QuantizeSummary &quantization = *summary.quantization;
  table.add(
      {"  quantized", text("{} of {} to {}, with {:.1f}% of the matmul and convolution FLOPs",
                           quantization.narrowLayers, formatCount(quantization.layers, "layer"),
                           quantization.kind, 100 * quantization.narrowShare)});
  table.add(
      {"  error", !quantization.error
                      ? "not measured, for lack of --calibration"
                      : text("{:.3g} (relative L2 against FP32, by the reference evaluator on "
                             "{} of {})",
                             *quantization.error, quantization.errorSamples,
                             formatCount(quantization.samples, "calibration sample"))});
  if (summary.fp16WeightBytes.value_or(0) == 0 || summary.predictedMicroseconds == 0)
    return;
  double fp16 = *summary.fp16PredictedMicroseconds;
  table.add({"  against fp16",
             text("{:.0f}% of its {} of weights; predicted {:.2f}x as fast as its {}",
                  100.0 * double(summary.weightBytes) / double(*summary.fp16WeightBytes),
                  formatBytes(*summary.fp16WeightBytes), fp16 / summary.predictedMicroseconds,
                  formatMicroseconds(fp16))});
}

std::string describePrediction(const TargetSummary &summary) {
  std::string line = text("{} {}, by the roofline model (not measured)",
                          formatMicroseconds(summary.predictedMicroseconds),
                          summary.generation ? "per token of one sequence" : "per run");
  // A gain within the model's own error is no reason to give up precision.
  if (double fp16 = summary.fp16PredictedMicroseconds.value_or(0);
      !summary.quantization && fp16 > 0 && summary.predictedMicroseconds >= 1.1 * fp16)
    line += text("; {} with --precision fp16, {:.1f}x as fast", formatMicroseconds(fp16),
                 summary.predictedMicroseconds / fp16);
  return line;
}

void printTarget(const TargetSummary &summary, uint64_t modelNodes, const std::string &time) {
  Table table("<<");
  table.add({"  graph", text("{} in {}", formatCount(modelNodes, "ONNX node"),
                             formatCount(summary.launches, "launch", "launches"))});
  if (summary.variants > 1)
    table.add({"  variants", text("{}, of which the input shapes choose one", summary.variants)});
  table.add({"  memory", text("{} of weights, {} of arena per context",
                              formatBytes(summary.weightBytes), formatBytes(summary.arenaBytes))});
  if (summary.generation) {
    auto [limits, bytes] = *summary.generation;
    table.add({"  generates", text("{} of up to {} tokens, and {} in a step",
                                   formatCount(limits.sequences, "sequence"), limits.context,
                                   formatCount(limits.stepTokens, "token"))});
    table.add({"  cache",
               text("{} per token, so {} for all of them; it is sized at load", formatBytes(bytes),
                    formatBytes(bytes * limits.sequences * limits.context))});
  }
  table.add({"  compiled", text("{}{}, {} from the cache", time,
                                formatCount(summary.kernels, "kernel"), summary.cachedKernels)});
  table.add({"  predicted", describePrediction(summary)});
  if (summary.quantization)
    addQuantizationRows(table, summary);
  table.print();
}

void printSummary(const std::string &path, const CompileSummary &summary, double seconds) {
  if (const TargetSummary &only = summary.targets.front(); summary.targets.size() == 1) {
    printLine(text("Wrote {} for {} in {}", path, only.gpu, only.precision));
    return printTarget(only, summary.modelNodes, text("in {:.1f} s; ", seconds));
  }
  printLine(text("Wrote {} for {} in {:.1f} s, with {} of weights between them", path,
                 formatCount(summary.targets.size(), "GPU"), seconds,
                 formatBytes(summary.weightBytes)));
  for (const TargetSummary &target : summary.targets) {
    printLine(text("For {} in {}", target.gpu, target.precision));
    printTarget(target, summary.modelNodes, "");
  }
}

} // namespace

CompileOptions prepareCompile(const ModelArguments &arguments) {
  CompileOptions options = {.modelPath = arguments.model,
                            .enginePath = arguments.output,
                            .gpu = arguments.gpu ? *arguments.gpu : installedGpu(),
                            .precision = arguments.precision,
                            .generation = {arguments.maxSequences, arguments.maxContext,
                                           arguments.maxStepTokens, arguments.kvCache},
                            .dimensions = arguments.dimensions,
                            .shapes = arguments.shapes,
                            .inputFormats = arguments.inputFormats,
                            .variants = arguments.variants.value_or(defaultVariants)};
  if (const char *folder = std::getenv("RIDGELINE_CACHE_DIR"))
    options.cacheDirectory = folder;
  options.nvrtc = arguments.nvrtc;
  checkOutput(arguments);
  options.constants = readConstants(arguments);
  for (const std::string &path : arguments.customOps)
    options.customOps.push_back({path, readText(path, maxSourceFileBytes)});
  options.quantization.allLayers = arguments.allLayers;
  if (arguments.scales)
    options.quantization.scales = readText(*arguments.scales, maxJsonBytes);
  return options;
}

int compileCommand(const CompileArguments &arguments) {
  auto start = std::chrono::steady_clock::now();
  CompileOptions options = prepareCompile(arguments);
  options.scheduleRank = arguments.scheduleRank;
  options.serial = arguments.serial;
  options.dumpDirectory = arguments.dumpFolder;
  checkPaths(arguments);
  if (arguments.tuning)
    options.tuning = readText(*arguments.tuning, maxTuningBytes);
  addQuantization(arguments.quantization, options);

  std::optional<Progress> progress("compiling");
  options.progress = [&](const std::string &activity) { progress->set(activity); };
  CompileSummary summary = valueOrThrow(compile(options));
  progress.reset();
  if (const std::optional<std::string> &path = arguments.quantization.scalesOutput) {
    engine::AtomicFile file(*path);
    file.append(asBytes(summary.targets.front().quantization->scales));
    file.commit();
  }

  for (const std::string &line : summary.remarks)
    remark("note: " + line);
  if (arguments.timings)
    for (const StageTime &time : summary.stageTimes)
      remark(text("{:7.2f} s  {}", time.seconds, time.stage));
  std::chrono::duration<double> elapsed = std::chrono::steady_clock::now() - start;
  if (arguments.json)
    printSummaryAsJson(summary, elapsed.count());
  else
    printSummary(arguments.output, summary, elapsed.count());
  return 0;
}

} // namespace ridgeline::cli
