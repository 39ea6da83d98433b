// The steps from a model's file to one GPU's plan and kernels.

#include "TargetBuild.h"

#include "CustomOps.h"
#include "Estimates.h"
#include "Generation.h"
#include "Reimport.h"
#include "TuningAttr.h"
#include "ridgeline/Codegen/Cuda.h"

#include "mlir/IR/Verifier.h"
#include "mlir/Pass/PassManager.h"
#include "llvm/ADT/StringExtras.h"
#include "llvm/ADT/StringSet.h"
#include "llvm/Support/FileSystem.h"

#include <chrono>
#include <fmt/format.h>

using namespace mlir;
using namespace ridgeline;
using llvm::createStringError;
using llvm::Error;
using llvm::Expected;

TargetBuild::TargetBuild(CompileOptions options, const Gpu &gpu, MLIRContext &context,
                         CompileSummary &whole)
    : options(std::move(options)), gpu(gpu), context(context), whole(whole),
      dump(this->options.dumpDirectory), summary{.gpu = gpu.name.str()} {}

Error TargetBuild::plan() {
  DiagnosticCollector diagnostics(context);
  if (options.quantization.isEnabled())
    if (Error error = quantizer.emplace(options, gpu).checkOptions())
      return error;
  if (Error error = import())
    return error;
  if (Error error = quantize())
    return error;
  module = std::move(model.module);
  if (Error error = attachTuning(*module, options.tuning, gpu))
    return error;
  if (Error error = transform(diagnostics))
    return error;
  llvm::append_range(variants, module->getOps<plan::EntryOp>());
  if (options.generation.isEnabled())
    summary.generation = summarizeGeneration(options.generation, variants.front());
  llvm::append_range(remarks, diagnostics.getRemarks());
  return Error::success();
}

Error TargetBuild::compileKernels() {
  if (Error error = runStep("cuda", "generating CUDA C++", [&] { return printKernels(); }))
    return error;
  return runStep("nvrtc", "compiling kernels", [&] { return runNvrtc(); });
}

EngineTarget TargetBuild::getEngineTarget() const {
  EngineTarget target = {gpu, variants, sources, binaries};
  if (options.precision)
    target.options.emplace_back("precision", *options.precision);
  if (summary.generation) {
    const GenerationLimits &limits = summary.generation->limits;
    target.options.emplace_back("max-sequences", std::to_string(limits.sequences));
    target.options.emplace_back("max-context", std::to_string(limits.context));
    target.options.emplace_back("max-step-tokens", std::to_string(limits.stepTokens));
    target.options.emplace_back("kv-cache", limits.fp8Cache ? "fp8" : "auto");
  }
  for (const std::string &dimension : options.dimensions)
    target.options.emplace_back("dim", dimension);
  for (const std::string &shape : options.shapes)
    target.options.emplace_back("shape", shape);
  for (const std::string &format : options.inputFormats)
    target.options.emplace_back("input-format", format);
  for (const HostTensor &constant : options.constants)
    target.options.emplace_back("constant", recordConstant(constant));
  for (const SourceFile &file : options.customOps)
    target.options.emplace_back("custom-op", recordCustomOp(file));
  if (options.scheduleRank)
    target.options.emplace_back("schedule-rank", std::to_string(options.scheduleRank));
  if (options.serial)
    target.options.emplace_back("serial", "");
  if (options.variants != defaultVariants)
    target.options.emplace_back("variants", std::to_string(options.variants));
  if (options.tuning)
    target.options.emplace_back("tuning", *options.tuning);
  if (summary.quantization)
    target.options.emplace_back("scales", summary.quantization->scales);
  return target;
}

void TargetBuild::finish(const TargetStatistics &statistics) {
  summary.launches = statistics.launches;
  summary.variants = statistics.variants;
  summary.weightBytes = statistics.weightBytes;
  summary.arenaBytes = statistics.arenaBytes;
  summary.predictedMicroseconds = statistics.predictedMicroseconds;
  estimateFp16();
}

void TargetBuild::announce(const std::string &activity) const {
  if (options.progress)
    options.progress(activity);
}

Error TargetBuild::runStep(StringRef name, StringRef activity, function_ref<Error()> step) {
  announce(activity.str());
  auto start = std::chrono::steady_clock::now();
  Error error = step();
  std::chrono::duration<double> elapsed = std::chrono::steady_clock::now() - start;
  auto stage = std::ranges::find(whole.stageTimes, name.str(), &StageTime::stage);
  if (stage == whole.stageTimes.end())
    stage = whole.stageTimes.insert(stage, {name.str()});
  stage->seconds += elapsed.count();
  return error;
}

Error TargetBuild::dumpModule(StringRef stage, ModuleOp graph) {
  return dump.write(fmt::format("{:02}-{}.mlir", dumpedModules++, stage.str()), graph);
}

Error TargetBuild::import() {
  return runStep("import", "reading the model", [&]() -> Error {
    if (Error error = importAsCompiled(options, context).moveInto(model))
      return options.generation.isEnabled()
                 ? explainDecoderImport(std::move(error), options, context)
                 : std::move(error);
    whole.modelNodes = model.nodeCount;
    if (Error error = protectWeightFiles())
      return error;
    return dumpModule("import", *model.module);
  });
}

Error TargetBuild::quantize() {
  if (!quantizer)
    return Error::success();
  return runStep("quantize", "quantizing", [&]() -> Error {
    baseline = model.module->clone();
    if (Error error = quantizer->decide(model, summary.quantization.emplace(), remarks))
      return error;
    if (Error error = quantizer->apply(model))
      return error;
    return dumpModule("quantize", *model.module);
  });
}

/// A slip of the hand must not replace the model's external data with the engine.
Error TargetBuild::protectWeightFiles() {
  llvm::StringSet<> paths = {options.modelPath};
  model.module->walk([&](graph::MappedOp weight) { paths.insert(weight.getPath()); });
  std::vector<std::string> outputs = options.otherOutputs;
  outputs.push_back(options.enginePath);
  if (const std::string &onnx = options.quantization.modelOutput; !onnx.empty())
    llvm::append_values(outputs, onnx, onnx + ".data");
  for (const std::string &output : outputs)
    for (StringRef path : paths.keys())
      if (llvm::sys::fs::equivalent(path, output))
        return llvm::make_error<ImportUsageError>("the output '" + output +
                                                  "' is one of the model's own files");
  return Error::success();
}

Error TargetBuild::transform(const DiagnosticCollector &diagnostics) {
  for (const Stage &stage : getStages()) {
    if (stage.name == "generation" && !options.generation.isEnabled())
      continue;
    if (stage.name == "precision" && !options.precision)
      baseline = module->clone();
    if (stage.name == (options.generation.isEnabled() ? "generation" : "fusion"))
      summary.precision = namePrecision();
    if (Error error =
            runStep(stage.name, stage.activity, [&] { return runStage(stage, diagnostics); }))
      return error;
    if (stage.name == "selection")
      detachTuning(*module);
  }
  return Error::success();
}

std::string TargetBuild::namePrecision() {
  if (summary.quantization && summary.quantization->narrowLayers > 0)
    return summary.quantization->kind;
  return getNarrowestPrecision(*module, options.precision.value_or("fp32")).str();
}

Error TargetBuild::runStage(const Stage &stage, const DiagnosticCollector &diagnostics) {
  PassManager passes(&context);
  stage.addPasses(passes, {summary.gpu, options.precision, options.scheduleRank, options.serial,
                           options.variants});
  // Verifying after every pass finds the guilty one, at a price that only a dump is worth.
  passes.enableVerifier(dump.isEnabled());
  if (dump.isEnabled())
    passes.enableCrashReproducerGeneration(dump.getPath("reproducer.mlir"));
  bool hasRun = succeeded(passes.run(*module));
  if (hasRun && succeeded(verify(*module)))
    return dumpModule(stage.name, *module);
  if (!hasRun && stage.name == "generation")
    return llvm::make_error<MisfitError>(llvm::join(diagnostics.getErrors(), "; "));
  return createStringError(stage.activity +
                           " failed: " + llvm::join(diagnostics.getErrors(), "\n"));
}

Error TargetBuild::printKernels() {
  for (kernel::FuncOp function : module->getOps<kernel::FuncOp>()) {
    Expected<std::string> text = printCuda(function);
    if (!text)
      return text.takeError();
    if (Error error = dump.write("kernels/" + function.getSymName() + ".cu", *text))
      return error;
    sources.push_back({function.getSymName().str(), std::move(*text)});
  }
  return Error::success();
}

Error TargetBuild::runNvrtc() {
  NvrtcOptions nvrtc = {.architecture = gpu.architecture.nvrtcName.str(), .library = options.nvrtc};
  if (options.cacheDirectory)
    nvrtc.cacheDirectory = *options.cacheDirectory;
  nvrtc.progress = [&](size_t done, size_t total) {
    announce(fmt::format("compiling kernels ({} of {})", done, total));
  };
  if (Error error = ridgeline::compileKernels(sources, nvrtc).moveInto(binaries))
    return blameCustomOps(std::move(error), *module, options.customOps);
  summary.kernels = binaries.size();
  for (auto [source, binary] : llvm::zip_equal(sources, binaries)) {
    summary.cachedKernels += binary.fromCache;
    if (binary.spillBytes > 0)
      remarks.push_back(fmt::format("kernel '{}' spills {} bytes of registers per thread",
                                    source.name, binary.spillBytes));
    if (Error error = dump.write("kernels/" + source.name + ".ptx", binary.ptx))
      return error;
  }
  return Error::success();
}

void TargetBuild::estimateFp16() {
  if (!quantizer && (!baseline || summary.precision != "fp32"))
    return;
  llvm::cantFail(runStep("estimate", "estimating the gain from fp16", [&] {
    if (std::optional<Fp16Estimate> estimate = estimateInFp16(
            std::move(baseline), quantizer ? "simplify" : "precision", summary.gpu)) {
      summary.fp16PredictedMicroseconds = estimate->microseconds;
      summary.fp16WeightBytes = estimate->weightBytes;
    }
    return Error::success();
  }));
}
