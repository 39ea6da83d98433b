// Compiles a model again, and evaluates its groups one by one or its graph after each pass.

#include "ridgeline/Compiler/LaunchReferences.h"

#include "Diagnostics.h"
#include "HostTensors.h"
#include "Quantization.h"
#include "Reimport.h"
#include "TuningAttr.h"
#include "ridgeline/Compiler/Pipeline.h"
#include "ridgeline/Dialect/Graph/Generation.h"
#include "ridgeline/Dialect/Graph/Quantization.h"
#include "ridgeline/Dialect/Graph/Variants.h"
#include "ridgeline/Dialect/Kernel/Kernel.h"
#include "ridgeline/Import/Import.h"
#include "ridgeline/Reference/BoundModel.h"

#include "mlir/Dialect/Func/IR/FuncOps.h"
#include "mlir/Pass/Pass.h"
#include "mlir/Pass/PassInstrumentation.h"
#include "mlir/Pass/PassManager.h"
#include "llvm/ADT/StringExtras.h"

using namespace mlir;
using namespace ridgeline;
using kernel::GroupOp;
using llvm::createStringError;
using llvm::Error;
using llvm::Expected;
using reference::Rounding;
using reference::Tensor;

/// The relative error of a tensor of `type`, some of whose elements are off by one step.
static double getRoundingTolerance(ElementType type) {
  if (isQuantized(type))
    return getBitWidth(type) == 4 ? 1e-1 : 2e-2;
  return type == ElementType::BF16 ? 1e-2 : type == ElementType::F16 ? 2e-3 : 1e-4;
}

/// The type whose digits limit those of the result of `op`; none if that is exact.
static std::optional<ElementType> findRoundingType(Operation *op) {
  Value result = op->getResult(0);
  ElementType type = graph::getHostElementType(result);
  // Attention rounds its weights to the type of its queries.
  if (isa<graph::AttentionOp, graph::PagedAttentionOp>(op))
    return graph::getHostElementType(op->getOperand(0));
  if (!isFloat(type))
    return isa<graph::QuantizeOp>(op) ? std::optional(type) : std::nullopt;
  // Scaled weights are rounded to the other operand's type. TF32 has the digits of FP16, and sums
  // of FP8 have a few more.
  if (graph::isNarrowProduct(op))
    return graph::getElementType(op->getOperand(0)).isBF16() ? ElementType::BF16 : ElementType::F16;
  auto matmul = dyn_cast<graph::MatmulOp>(op);
  auto conv = dyn_cast<graph::ConvOp>(op);
  if ((matmul && matmul.getTf32()) || (conv && conv.getTf32()))
    return ElementType::F16;
  if (isMinifloat(type) && !isa<graph::QuantizeOp, graph::CastOp>(op))
    return std::nullopt;
  bool isRounded = isMinifloat(type) || reference::isRoundingCast(op) ||
                   llvm::is_contained(op->getBlock()->getTerminator()->getOperands(), result);
  return isRounded ? type : ElementType::F32;
}

/// Kernel and reference both compute in FP32, so they differ by the order of sums and the last bits
/// of functions. Where a value is then rounded to a narrow type, that can tip it by one step.
static double getTolerance(GroupOp group) {
  double tolerance = 0;
  for (Operation &op : group.getBody()->without_terminator())
    if (std::optional<ElementType> type = findRoundingType(&op))
      tolerance = std::max(tolerance, getRoundingTolerance(*type));
  return tolerance;
}

namespace {

class PassObserver : public PassInstrumentation {
public:
  using Callback = function_ref<void(StringRef pass)>;
  explicit PassObserver(Callback callback) : callback(callback) {}

  /// The adaptors that hold nested passes have no argument.
  void runAfterPass(Pass *pass, Operation *) override {
    if (!pass->getArgument().empty())
      callback(pass->getArgument());
  }

private:
  Callback callback;
};

/// A model that is compiled again, with its symbols bound to some inputs.
class Recompilation {
public:
  explicit Recompilation(const CompileOptions &options)
      : options(options), context(MLIRContext::Threading::DISABLED), diagnostics(context) {
    DialectRegistry registry;
    registerDialects(registry);
    context.appendDialectRegistry(registry);
  }

  Error import(std::span<const HostTensorView> inputs) {
    Expected<ImportedModel> imported = importAsCompiled(options, context);
    if (!imported)
      return imported.takeError();
    if (options.quantization.scales)
      if (Error error = applyRecordedScales(*imported, *options.quantization.scales))
        return error;
    module = std::move(imported->module);
    Expected<const Gpu &> gpu = findGpu(options.gpu);
    if (!gpu)
      return gpu.takeError();
    if (Error error = attachTuning(*module, options.tuning, *gpu))
      return error;
    // A decoder has the engine's inputs only once it is a step.
    if (options.generation.isEnabled())
      if (Error error = runStages(*module, std::exchange(nextStage, "layout"), "layout"))
        return error;
    if (Error error = borrowArguments(getFunction(*module), inputs).moveInto(arguments))
      return error;
    return reference::BoundModel::bind(getFunction(*module), arguments).moveInto(model);
  }

  /// The variant in `target` that serves the inputs. Until they have limits, that is the first.
  func::FuncOp getFunction(ModuleOp target) const {
    SmallVector<func::FuncOp> variants(target.getOps<func::FuncOp>());
    llvm::erase_if(variants, [&](func::FuncOp variant) {
      graph::ExprAttr size = graph::getVariantSize(variant);
      return size && model.evaluate(size.getValue()) > graph::getVariantLimit(variant);
    });
    return *std::ranges::min_element(variants, {}, graph::getVariantLimit);
  }

  /// Runs the stages from `first` up to, but not including, `end`.
  Error runStages(ModuleOp target, StringRef first, StringRef end,
                  PassObserver::Callback afterPass = {}) {
    PassManager passes(&context);
    passes.enableVerifier(false);
    for (const Stage &stage : llvm::make_range(findStage(first), findStage(end)))
      stage.addPasses(passes, {options.gpu, options.precision, options.scheduleRank, options.serial,
                               options.variants});
    if (afterPass)
      passes.addInstrumentation(std::make_unique<PassObserver>(afterPass));
    if (failed(passes.run(target)))
      return createStringError(llvm::join(diagnostics.getErrors(), "\n"));
    return Error::success();
  }

  const CompileOptions options;
  MLIRContext context;
  DiagnosticCollector diagnostics;
  OwningOpRef<ModuleOp> module;
  /// The first that `import` has not run.
  StringRef nextStage = "simplify";
  std::vector<Tensor> arguments;
  reference::BoundModel model;
};

class GroupReferences : public LaunchReferences {
public:
  explicit GroupReferences(const CompileOptions &options) : compilation(options) {}

  Error prepare(std::span<const HostTensorView> inputs) {
    if (Error error = compilation.import(inputs))
      return error;
    if (Error error = compilation.runStages(*compilation.module, compilation.nextStage, "tiling"))
      return error;
    func::FuncOp function = compilation.getFunction(*compilation.module);
    for (auto [argument, tensor] : llvm::zip(function.getArguments(), compilation.arguments))
      carried[argument] = tensor;
    llvm::append_range(groups, function.getOps<GroupOp>());
    return findLaunches();
  }

  std::vector<std::string> getKernels() const override { return kernels; }

  CompileResult<LaunchReference> evaluate(size_t launch,
                                          std::span<const HostTensorView> operands) override {
    return toCompileResult(evaluateGroup(groupOfLaunch[launch], operands));
  }

private:
  /// Tiling names the kernels, and launches all groups but those with no elements to write.
  Error findLaunches() {
    OwningOpRef<ModuleOp> tiled = compilation.module->clone();
    if (Error error = compilation.runStages(*tiled, "tiling", "memory"))
      return error;
    for (kernel::CallOp call : compilation.getFunction(*tiled).getOps<kernel::CallOp>())
      kernels.push_back(call.getCallee().str());
    for (auto [index, group] : llvm::enumerate(groups))
      if (llvm::any_of(group.getResults(),
                       [](Value result) { return graph::getElementCount(result) != 0; }))
        groupOfLaunch.push_back(index);
    if (groupOfLaunch.size() != kernels.size())
      return createStringError("the compiler's groups and launches do not correspond");
    return Error::success();
  }

  Expected<LaunchReference> evaluateGroup(size_t index, std::span<const HostTensorView> operands) {
    GroupOp group = groups[index];
    LaunchReference reference;
    reference.tolerance = getTolerance(group);
    if (Error error = evaluateAlone(group, operands, reference))
      return error;
    for (Value operand : group.getOperands()) {
      std::optional<HostTensor> &weight = reference.weights.emplace_back();
      if (!graph::isConstant(operand))
        continue;
      Expected<Tensor> value = compilation.model.evaluate(operand, Rounding::EveryValue);
      if (!value)
        return value.takeError();
      weight = copyToHost(*value);
    }
    for (; carriedGroups <= index; ++carriedGroups)
      if (Error error = carry(groups[carriedGroups]))
        return error;
    for (Value result : group.getResults())
      reference.carried.push_back(copyToHost(carried.at(result)));
    return reference;
  }

  Error evaluateAlone(GroupOp group, std::span<const HostTensorView> operands,
                      LaunchReference &reference) const {
    std::vector<Tensor> arguments(operands.size());
    for (auto [view, argument] : llvm::zip(operands, arguments))
      if (Error error = borrow(view).moveInto(argument))
        return error;
    if (!llvm::all_of_zip(group.getOperands(), arguments, [&](Value value, const Tensor &tensor) {
          return compilation.model.matches(value, tensor);
        }))
      return createStringError("a launch reads other tensors than the model gives it, so the "
                               "engine was compiled from another model");
    auto results = compilation.model.evaluate(*group.getBody(), arguments, Rounding::Casts);
    if (!results)
      return results.takeError();
    for (auto [value, result] : llvm::zip_equal(group.getResults(), *results))
      reference.alone.push_back(
          copyToHost(result.convert(*graph::toElementType(graph::getElementType(value)))));
    return Error::success();
  }

  Error carry(GroupOp group) {
    std::vector<Tensor> arguments;
    for (Value operand : group.getOperands()) {
      Expected<Tensor> tensor = graph::isConstant(operand)
                                    ? compilation.model.evaluate(operand, Rounding::None)
                                    : Expected<Tensor>(carried.at(operand));
      if (!tensor)
        return tensor.takeError();
      arguments.push_back(*tensor);
    }
    auto results = compilation.model.evaluate(*group.getBody(), arguments, Rounding::None);
    if (!results)
      return results.takeError();
    for (auto [value, result] : llvm::zip_equal(group.getResults(), *results))
      carried[value] = result;
    for (Value operand : group.getOperands())
      if (llvm::none_of(operand.getUsers(),
                        [&](Operation *user) { return group->isBeforeInBlock(user); }))
        carried.erase(operand);
    return Error::success();
  }

  Recompilation compilation;
  std::vector<GroupOp> groups;
  std::vector<std::string> kernels;
  std::vector<size_t> groupOfLaunch;
  /// The FP32 values that the groups from `carriedGroups` on will read.
  DenseMap<Value, Tensor> carried;
  size_t carriedGroups = 0;
};

} // namespace

CompileResult<std::unique_ptr<LaunchReferences>>
LaunchReferences::create(const CompileOptions &options, std::span<const HostTensorView> inputs) {
  auto references = std::make_unique<GroupReferences>(options);
  if (Error error = references->prepare(inputs))
    return toCompileResult<std::unique_ptr<LaunchReferences>>(std::move(error));
  return std::move(references);
}

CompileResult<std::string>
ridgeline::findRefusedPass(const CompileOptions &options, std::span<const HostTensorView> inputs,
                           const std::function<bool(std::vector<HostTensor>)> &accept) {
  Recompilation compilation(options);
  if (Error error = compilation.import(inputs))
    return toCompileResult<std::string>(std::move(error));

  // A pass manager cannot be stopped, so the passes after the verdict run unobserved.
  std::optional<CompileResult<std::string>> verdict;
  std::optional<OperationFingerPrint> judged;
  auto judge = [&](StringRef pass) {
    func::FuncOp function = compilation.getFunction(*compilation.module);
    if (verdict || judged == OperationFingerPrint(function))
      return;
    judged.emplace(function);
    auto results =
        compilation.model.evaluate(function.front(), compilation.arguments, Rounding::None);
    if (!results)
      verdict = toCompileResult<std::string>(results.takeError());
    else if (!accept(copyOutputs(function, *results)))
      verdict = pass.str();
  };
  judge("import");
  if (!verdict)
    if (Error error =
            compilation.runStages(*compilation.module, compilation.nextStage, "tiling", judge))
      return toCompileResult<std::string>(std::move(error));
  return verdict.value_or(std::string());
}
