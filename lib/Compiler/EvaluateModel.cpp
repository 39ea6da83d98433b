// Runs a model on the CPU, as the reference that `verify` compares an engine with.

#include "CustomOps.h"
#include "HostTensors.h"
#include "Reimport.h"

#include "mlir/Dialect/Func/IR/FuncOps.h"

#include <fmt/ranges.h>

using namespace mlir;
using namespace ridgeline;
using llvm::createStringError;
using llvm::Expected;

static Expected<ImportedModel> importForInputs(const CompileOptions &compiled,
                                               std::span<const HostTensorView> inputs,
                                               MLIRContext &context) {
  const std::string &path = compiled.modelPath;
  std::vector<std::string> shapes;
  for (const HostTensorView &input : inputs)
    shapes.push_back(fmt::format("{}={}", input.name, fmt::join(input.shape, "x")));
  Expected<ImportedModel> model = importAsCompiled(compiled, context, shapes);
  if (model.errorIsA<ImportUsageError>())
    return createStringError(
        fmt::format("the inputs do not fit '{}': {}", path, llvm::toString(model.takeError())));
  return model;
}

static Expected<std::vector<HostTensor>> run(const CompileOptions &options,
                                             std::span<const HostTensorView> inputs) {
  MLIRContext context(MLIRContext::Threading::DISABLED);
  Expected<ImportedModel> model = importForInputs(options, inputs, context);
  if (!model)
    return model.takeError();
  if (llvm::Error error =
          checkForReferences(*model->module, "the reference", "give the outputs with --expected"))
    return error;
  func::FuncOp function = *model->module->getOps<func::FuncOp>().begin();

  std::vector<HostTensorView> named(inputs.begin(), inputs.end());
  if (options.generation.isEnabled() && !named.empty())
    named.front().name = model->inputs.front().name;
  Expected<std::vector<reference::Tensor>> arguments = borrowArguments(function, named);
  if (!arguments)
    return arguments.takeError();
  Expected<std::vector<reference::Tensor>> results = reference::evaluate(function, *arguments);
  if (!results)
    return results.takeError();
  return copyOutputs(function, *results);
}

CompileResult<std::vector<HostTensor>>
ridgeline::evaluateModel(const CompileOptions &options, std::span<const HostTensorView> inputs) {
  return toCompileResult(run(options, inputs));
}
