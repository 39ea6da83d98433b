// Checks the options, builds a target for each GPU, and writes them as one engine file.

#include "ridgeline/Compiler/Compiler.h"

#include "Estimates.h"
#include "Generation.h"
#include "TargetBuild.h"
#include "TuningAttr.h"

#include "llvm/ADT/StringExtras.h"

#include <deque>
#include <fmt/format.h>

using namespace mlir;
using namespace ridgeline;
using llvm::Error;
using llvm::Expected;

template <typename... Arguments>
static Error refuse(fmt::format_string<Arguments...> format, Arguments &&...arguments) {
  return llvm::make_error<ImportUsageError>(
      fmt::format(format, std::forward<Arguments>(arguments)...));
}

static Expected<SmallVector<const Gpu *>> findGpus(StringRef names) {
  SmallVector<const Gpu *> gpus;
  for (StringRef name : llvm::split(names, ',')) {
    Expected<const Gpu &> gpu = findGpu(name.trim());
    if (!gpu)
      return refuse("{}", llvm::toString(gpu.takeError()));
    // The runtime tells targets apart by architecture, and would never reach the second.
    for (const Gpu *earlier : gpus)
      if (earlier->architecture.nvrtcName == gpu->architecture.nvrtcName)
        return refuse("{} and {} are both {}, so one target runs on either: name only one of them",
                      earlier->name, gpu->name, gpu->architecture.nvrtcName);
    gpus.push_back(&*gpu);
  }
  return gpus;
}

static Error checkOptions(const CompileOptions &options, ArrayRef<const Gpu *> gpus) {
  if (options.precision && !llvm::is_contained(precisionNames, *options.precision))
    return refuse("unknown precision '{}'; the choices are {}", *options.precision,
                  llvm::join(ArrayRef(precisionNames), ", "));
  if (options.variants < 1 || options.variants > maxVariants)
    return refuse("the number of variants must be from 1 to {}", maxVariants);
  if (Error error = checkGenerationOptions(options))
    return error;
  if (!options.nvrtc.empty())
    for (const Gpu *gpu : gpus)
      if (Error error = checkNvrtc(options.nvrtc, gpu->architecture.nvrtcName))
        return refuse("{}", llvm::toString(std::move(error)));
  // The last GPU must not refuse a format only after the first has been calibrated.
  if (options.quantization.isEnabled())
    for (const Gpu *gpu : gpus.drop_front())
      if (Error error = Quantizer(options, *gpu).checkOptions())
        return error;
  return Error::success();
}

namespace {

/// One run of the compiler. The targets share a context, in which equal weights are equal ops.
class Compilation {
public:
  Compilation(const CompileOptions &options, ArrayRef<const Gpu *> gpus)
      : options(options), gpus(gpus), context(MLIRContext::Threading::DISABLED),
        diagnostics(context) {
    DialectRegistry registry;
    registerDialects(registry);
    context.appendDialectRegistry(registry);
  }

  Expected<CompileSummary> run() {
    SmallVector<plan::EntryOp> variants;
    for (const Gpu *gpu : gpus) {
      TargetBuild &build = builds.emplace_back(getOptionsFor(*gpu), *gpu, context, summary);
      if (Error error = build.plan())
        return error;
      llvm::append_range(variants, build.getVariants());
    }
    WeightStream weights(variants);
    for (TargetBuild &build : builds)
      if (Error error = build.compileKernels())
        return error;
    EngineStatistics statistics;
    if (Error error = builds.front().runStep("engine", "writing the engine", [&] {
          return writeEngine(options.enginePath, getContents(), weights).moveInto(statistics);
        }))
      return error;
    summary.weightBytes = statistics.weightBytes;
    for (auto [build, target] : llvm::zip_equal(builds, statistics.targets)) {
      build.finish(target);
      summary.targets.push_back(build.getSummary());
    }
    gatherRemarks();
    return summary;
  }

private:
  CompileOptions getOptionsFor(const Gpu &gpu) const {
    CompileOptions own = options;
    if (gpus.size() == 1)
      return own;
    if (!own.dumpDirectory.empty())
      own.dumpDirectory = DumpDirectory(own.dumpDirectory).getPath(gpu.name);
    // A file that serves no target stays, to be refused.
    auto serves = [&](const Gpu *target) { return tuningServes(*options.tuning, *target); };
    if (own.tuning && !serves(&gpu) && llvm::any_of(gpus, serves))
      own.tuning.reset();
    if (!builds.empty() && own.quantization.isEnabled())
      reuseScales(own.quantization, builds.front().getSummary().quantization->scales);
    return own;
  }

  /// Calibration happens once, and equal scales give weights that the targets can share.
  static void reuseScales(QuantizeOptions &quantization, const std::string &scales) {
    quantization.scales = scales;
    quantization.method.reset();
    quantization.blockSize.reset();
    quantization.plainRounding = quantization.quantizeTied = false;
    quantization.modelOutput.clear();
  }

  EngineContents getContents() const {
    EngineContents contents = {builds.front().getModel().graphName, int64_t(summary.modelNodes),
                               builds.front().getSummary().precision};
    for (const TargetBuild &build : builds) {
      contents.targets.push_back(build.getEngineTarget());
      // The engine counts as quantized if any of its targets is.
      if (const auto &quantization = build.getSummary().quantization;
          quantization && quantization->narrowLayers > 0)
        contents.precision = quantization->kind;
    }
    return contents;
  }

  /// What holds for every target is said once, and the rest under its GPU's name.
  void gatherRemarks() {
    for (const TargetBuild &build : builds)
      for (const std::string &remark : build.getRemarks()) {
        bool isCommon = llvm::all_of(builds, [&](const TargetBuild &other) {
          return &other == &build || llvm::is_contained(other.getRemarks(), remark);
        });
        if (!isCommon)
          summary.remarks.push_back(fmt::format("for {}, {}", build.getSummary().gpu, remark));
        else if (&build == &builds.front())
          summary.remarks.push_back(remark);
      }
    llvm::append_range(summary.remarks, diagnostics.getRemarks());
  }

  const CompileOptions &options;
  ArrayRef<const Gpu *> gpus;
  MLIRContext context;
  DiagnosticCollector diagnostics;
  CompileSummary summary;
  std::deque<TargetBuild> builds;
};

} // namespace

static Expected<CompileSummary> run(CompileOptions options) {
  if (options.quantization.isEnabled() || options.generation.kvCache == "fp8")
    options.precision = options.precision.value_or("fp16");
  Expected<SmallVector<const Gpu *>> gpus = findGpus(options.gpu);
  if (!gpus)
    return gpus.takeError();
  if (Error error = checkOptions(options, *gpus))
    return error;
  auto build = [&](const CompileOptions &chosen) { return Compilation(chosen, *gpus).run(); };
  return options.generation.isEnabled() ? compileOrFallBack(options, build) : build(options);
}

CompileResult<CompileSummary> ridgeline::compile(const CompileOptions &options) {
  using Kind = CompileError::Kind;
  Expected<CompileSummary> summary = run(options);
  if (summary)
    return std::move(*summary);
  Kind kind = summary.errorIsA<ImportUsageError>() ? Kind::Usage : Kind::Failure;
  return CompileError{kind, llvm::toString(summary.takeError())};
}
