// Matches the compiler's element types with the engine's, by the names that both give them.
#include "CompilerBridge.h"

namespace ridgeline::cli {

DataType toDataType(ElementType type) {
  for (DataType candidate : engine::EnumValuesDataType())
    if (getName(type) == typeName(candidate))
      return candidate;
  reject("engines do not have type {}", getName(type));
}

/// Whether the compiler sees a tensor of this type as bytes.
static bool isCarried(DataType type) {
  using enum DataType;
  return type == F8E4M3FNUZ || type == F8E5M2FNUZ || type == I2 || type == U2;
}

ElementType toElementType(DataType type) {
  for (int number = 0; number <= int(ElementType::F4E2M1); ++number)
    if (getName(ElementType(number)) == typeName(type))
      return ElementType(number);
  reject("the compiler does not know type {}", typeName(type));
}

std::vector<HostTensorView> compilerViews(const Tensors &tensors) {
  std::vector<HostTensorView> views;
  for (const Tensor &tensor : tensors)
    views.push_back({tensor.name,
                     toElementType(isCarried(tensor.type) ? DataType::U8 : tensor.type),
                     tensor.shape, tensor.data});
  return views;
}

Tensor fromCompiler(HostTensor tensor) {
  return {tensor.name, toDataType(tensor.type), tensor.shape, std::move(tensor.data)};
}

void restoreCarriedTypes(Tensors &evaluated, const Tensors &outputs) {
  for (Tensor &bytes : evaluated)
    for (const Tensor &output : outputs)
      if (output.name == bytes.name && isCarried(output.type) && bytes.type == DataType::U8 &&
          bytes.data.size() == output.data.size())
        std::tie(bytes.type, bytes.shape) = std::tie(output.type, output.shape);
}

CompileOptions recordedOptions(const std::string &model, const engine::Target &target) {
  CompileOptions options;
  options.modelPath = model;
  options.gpu = target.gpu()->str();
  for (size_t index = 0; target.options() && index < target.options()->size(); ++index) {
    const engine::Property &option = *target.options()->Get(index);
    if (engine::view(option.key()) == "precision")
      options.precision = option.value()->str();
    else if (engine::view(option.key()) == "dim")
      options.dimensions.push_back(option.value()->str());
    else if (engine::view(option.key()) == "shape")
      options.shapes.push_back(option.value()->str());
    else if (engine::view(option.key()) == "input-format")
      options.inputFormats.push_back(option.value()->str());
    else if (engine::view(option.key()) == "constant")
      options.constants.push_back(
          valueOrThrow(parseRecordedConstant(engine::view(option.value()))));
    else if (engine::view(option.key()) == "custom-op")
      options.customOps.push_back(parseRecordedCustomOp(engine::view(option.value())));
    else if (engine::view(option.key()) == "schedule-rank")
      options.scheduleRank = std::strtoul(option.value()->c_str(), nullptr, 10);
    else if (engine::view(option.key()) == "variants")
      options.variants = std::strtoul(option.value()->c_str(), nullptr, 10);
    else if (engine::view(option.key()) == "max-sequences")
      options.generation.maxSequences = std::strtol(option.value()->c_str(), nullptr, 10);
    else if (engine::view(option.key()) == "max-context")
      options.generation.maxContext = std::strtol(option.value()->c_str(), nullptr, 10);
    else if (engine::view(option.key()) == "max-step-tokens")
      options.generation.maxStepTokens = std::strtol(option.value()->c_str(), nullptr, 10);
    else if (engine::view(option.key()) == "kv-cache")
      options.generation.kvCache = option.value()->str();
    else if (engine::view(option.key()) == "tuning")
      options.tuning = option.value()->str();
    else if (engine::view(option.key()) == "scales")
      options.quantization.scales = option.value()->str();
  }
  return options;
}

Tensors evaluateOnCpu(const CompileOptions &model, const Tensors &inputs) {
  Tensors outputs;
  for (HostTensor &output : valueOrThrow(evaluateModel(model, compilerViews(inputs))))
    outputs.push_back(fromCompiler(std::move(output)));
  return outputs;
}

} // namespace ridgeline::cli
