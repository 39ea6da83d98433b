// Steps through an engine beside its references, and decides what is to blame.
#include "Trace/Trace.h"

#include "CompilerBridge.h"
#include "Console.h"
#include "Trace/Elements.h"

#include "ridgeline/Compiler/LaunchReferences.h"
#include "ridgeline/runtime.hpp"

#include <algorithm>
#include <cmath>
#include <cstdlib>
#include <map>

namespace ridgeline::cli {
namespace {

using engine::view;

Tensors readStepTensors(ExecutionContext &context, rl_access access, size_t count) {
  Tensors tensors;
  for (size_t index = 0; index < count; ++index)
    tensors.push_back(copyTensor(context.stepTensor(access, index)));
  return tensors;
}

/// Where MXFP4's codes and scales are among a launch's results.
struct ScaledResult {
  size_t codes;
  size_t scales;
};

std::optional<ScaledResult> findMxfp4(const Tensors &results) {
  constexpr size_t block = 32;
  auto findOnly = [&](DataType type) -> std::optional<size_t> {
    if (std::ranges::count(results, type, &Tensor::type) != 1)
      return std::nullopt;
    return std::ranges::find(results, type, &Tensor::type) - results.begin();
  };
  std::optional<size_t> codes = findOnly(DataType::F4E2M1), scales = findOnly(DataType::F8E8M0);
  if (!codes || !scales || results[*codes].size() != results[*scales].size() * block)
    return std::nullopt;
  return ScaledResult{*codes, *scales};
}

class Tracer {
public:
  explicit Tracer(const TraceRequest &request)
      : request(request), session(request.session), launches(session.launches()),
        options(recordedOptions(request.arguments.model, *session.placement.target)),
        inputs(compilerViews(session.inputs)) {}

  Trace run() && {
    try {
      if (session.entry().body_as_Program())
        reject("the engine has control flow, or shapes that depend on data");
      references = valueOrThrow(LaunchReferences::create(options, inputs));
      checkKernels();
      stepThrough();
      references.reset();
      if (!request.passed && !defect && !nonFinite)
        explainOutputs();
    } catch (const std::runtime_error &error) {
      trace.problem = error.what();
    }
    for (const std::optional<Finding> &finding : {defect, nonFinite, modelOverflow, modelNaN})
      if (finding)
        trace.findings.push_back(*finding);
    return std::move(trace);
  }

private:
  [[noreturn]] void rejectAsForeign(const std::string &evidence) const {
    std::string_view producer = view(session.file->plan().producer());
    if (producer != text("Ridgeline {}", rl_version()))
      reject("the engine was written by {}, and this version compiles the model differently: {}. "
             "Compile it again",
             producer, evidence);
    reject("the engine was compiled from another model, or by another build of Ridgeline: {}",
           evidence);
  }

  void checkKernels() const {
    std::vector<std::string> kernels = references->getKernels();
    if (kernels.size() != launches.size())
      rejectAsForeign(text("it has {}, and the model compiles to {}",
                           formatCount(launches.size(), "launch", "launches"), kernels.size()));
    for (size_t index = 0; index < kernels.size(); ++index)
      if (kernels[index] != session.kernelName(*launches[index]))
        rejectAsForeign(text("launch {} ({}) is not the kernel that the model compiles to", index,
                             describeNodes(*launches[index])));
  }

  void stepThrough() {
    ExecutionContext context(Engine(request.arguments.engine, nameOf(session.placement.device)));
    context.beginSteps(runtimeViews(session.inputs));
    while (std::optional<rl_step_info> step = context.step()) {
      progress.set(text("checking launch {} of {}", step->launch + 1, launches.size()));
      Tensors reads = readStepTensors(context, RL_ACCESS_READ, step->read_count);
      Tensors writes = readStepTensors(context, RL_ACCESS_WRITE, step->write_count);
      LaunchReference reference =
          valueOrThrow(references->evaluate(step->launch, compilerViews(reads)));
      if (writes.size() != reference.alone.size())
        rejectAsForeign(text("launch {} has another number of results", step->launch));
      trace.launches.push_back({step->launch});
      for (size_t index = 0; index < reads.size(); ++index)
        if (std::optional<HostTensor> &weight = reference.weights[index])
          checkWeight(reads[index], fromCompiler(std::move(*weight)));
        else
          checkIntact(reads[index], launch().reads()->Get(index)->buffer());
      Tensors alone;
      for (HostTensor &tensor : reference.alone)
        alone.push_back(fromCompiler(std::move(tensor)));
      for (size_t index = 0; index < writes.size(); ++index)
        checkResult(writes[index], launch().writes()->Get(index)->buffer(), alone[index],
                    fromCompiler(std::move(reference.carried[index])), reference.tolerance);
      checkKernel(std::move(writes), std::move(alone), reference.tolerance);
    }
  }

  size_t position() const { return trace.launches.back().launch; }
  const engine::Launch &launch() const { return *launches[position()]; }

  /// Only the first finding of each sort counts, because the later ones follow from it.
  void note(std::optional<Finding> &first, Finding finding) const {
    finding.launch = position();
    if (!first)
      first = std::move(finding);
  }

  void checkWeight(const Tensor &weight, const Tensor &expected) {
    if (std::optional<size_t> index = findAlteredElement(weight, expected))
      note(defect, {.cause = Cause::Weight,
                    .witness = witnessAt(*index, weight, expected),
                    .subject = weight.name});
  }

  void checkIntact(const Tensor &operand, uint32_t buffer) {
    auto found = written.find(buffer);
    if (found != written.end() && found->second.hash != engine::hashBytes(operand.data))
      note(defect, {.cause = Cause::Overwritten, .subject = text("{}", found->second.launch)});
  }

  double measure(const Tensor &result, const Tensor &reference, double tolerance,
                 std::optional<Finding> &first, Cause cause) const {
    auto [error, worst] = measureDeparture(result, reference, tolerance);
    if (error > tolerance)
      note(first,
           {.cause = cause, .witness = witnessAt(worst, result, reference), .relativeL2 = error});
    return error;
  }

  /// The last bit of a sum can tip an MXFP4 scale to the next power of two, and so change all the
  /// codes of its block. They are therefore compared as the values that they stand for.
  void checkKernel(Tensors results, Tensors alone, double tolerance) {
    if (std::optional<ScaledResult> scaled = findMxfp4(results))
      for (Tensors *tensors : {&results, &alone}) {
        (*tensors)[scaled->codes] =
            applyScales((*tensors)[scaled->codes], (*tensors)[scaled->scales]);
        tensors->erase(tensors->begin() + ptrdiff_t(scaled->scales));
      }
    double &worst = trace.launches.back().alone;
    for (size_t index = 0; index < results.size(); ++index)
      worst =
          std::max(worst, measure(results[index], alone[index], tolerance, defect, Cause::Kernel));
  }

  void checkResult(const Tensor &result, uint32_t buffer, const Tensor &alone, Tensor carried,
                   double kernelTolerance) {
    if (result.type != alone.type || result.shape != alone.shape)
      rejectAsForeign(text("launch {} writes {}, and the model gives {}", position(),
                           result.describe(), alone.describe()));
    written[buffer] = {position(), engine::hashBytes(result.data)};
    LaunchErrors &errors = trace.launches.back();
    errors.carried = std::max(errors.carried,
                              measure(result, carried, request.tolerance, drift, Cause::Precision));

    const engine::Buffer &memory = *session.entry().buffers()->Get(buffer);
    bool isOutput = memory.kind() == engine::BufferKind::Output;
    if (!nonFinite && !isFinite(result))
      checkNonFinite(result, carried, isOutput);
    if (!isOutput)
      return;
    if (const Tensor &replayed = request.outputs[memory.index()];
        replayed.size() == result.size() && replayed.data != result.data)
      measure(result, replayed, kernelTolerance, defect, Cause::Replay);
    carriedOutputs[memory.index()] = std::move(carried);
  }

  void checkNonFinite(const Tensor &result, const Tensor &carried, bool isOutput) {
    if (std::optional<size_t> index = findNewNonFinite(result, carried)) {
      Witness witness = witnessAt(*index, result, carried);
      note(nonFinite,
           {.cause = std::isnan(witness.value) ? Cause::NaN : Cause::Overflow, .witness = witness});
      return;
    }
    if (std::optional<size_t> index = findSharedInfinity(result, carried, isOutput))
      note(modelOverflow,
           {.cause = Cause::ModelOverflow, .witness = witnessAt(*index, result, carried)});
    if (std::optional<size_t> index = findSharedNaN(result, carried))
      note(modelNaN, {.cause = Cause::ModelNaN, .witness = witnessAt(*index, result, carried)});
  }

  /// Every launch did what the optimised graph asks, and yet the outputs failed.
  void explainOutputs() {
    progress.set("checking the compiler's passes");
    Tensors imported;
    double error = 0;
    std::string pass = valueOrThrow(findRefusedPass(options, inputs, [&](auto outputs) {
      bool isImport = imported.empty();
      error = 0;
      for (size_t index = 0; index < outputs.size(); ++index) {
        Tensor output = fromCompiler(std::move(outputs[index]));
        if (isImport)
          imported.push_back(std::move(output));
        else
          error = std::max(error, compare(output, imported[index]).relativeL2);
      }
      // There is no need to look at any pass if the last graph agrees with the first.
      return isImport ? lastGraphDepartsFrom(imported) : error <= request.tolerance;
    }));
    if (!pass.empty() && pass != "import") {
      trace.findings.push_back({.cause = Cause::Pass, .relativeL2 = error, .subject = pass});
      // The launches' references come from the changed graph, and so say nothing of the model.
      modelOverflow = modelNaN = std::nullopt;
    } else if (!engineDepartsFrom(imported)) {
      trace.findings.push_back({.cause = Cause::Reference});
    } else if (drift) {
      trace.findings.push_back(*drift);
    }
  }

  bool departs(const Tensor &output, const Tensor &reference) const {
    return output.shape != reference.shape ||
           compare(output, reference).relativeL2 > request.tolerance;
  }

  bool lastGraphDepartsFrom(const Tensors &imported) const {
    return std::ranges::any_of(carriedOutputs, [&](const auto &output) {
      return output.first >= imported.size() || departs(output.second, imported[output.first]);
    });
  }

  bool engineDepartsFrom(Tensors imported) const {
    restoreCarriedTypes(imported, request.outputs);
    return !std::ranges::equal(
        request.outputs, imported,
        [&](const Tensor &lhs, const Tensor &rhs) { return !departs(lhs, rhs); });
  }

  struct Write {
    size_t launch;
    uint64_t hash;
  };

  const TraceRequest &request;
  const Session &session;
  const engine::Launches &launches;
  const CompileOptions options;
  const std::vector<HostTensorView> inputs;
  Progress progress{"compiling the model again, to check each launch"};
  std::unique_ptr<LaunchReferences> references;
  Trace trace;
  std::optional<Finding> defect;
  std::optional<Finding> nonFinite;
  std::optional<Finding> modelOverflow;
  std::optional<Finding> modelNaN;
  std::optional<Finding> drift;
  /// By buffer.
  std::map<uint32_t, Write> written;
  /// By output. One whose launch was skipped is missing.
  std::map<uint32_t, Tensor> carriedOutputs;
};

} // namespace

bool Trace::showsDefect() const {
  return std::ranges::any_of(findings,
                             [](const Finding &finding) { return finding.cause <= Cause::Pass; });
}

Trace traceLaunches(const TraceRequest &request) {
  return Tracer(request).run();
}

} // namespace ridgeline::cli
