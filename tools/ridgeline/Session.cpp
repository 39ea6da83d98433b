// Turns the shared command-line options into a device and input tensors.
#include "Session.h"

#include "Console.h"
#include "GivenTensors.h"
#include "Inspect/Choices.h"
#include "Tensors/SeededInputs.h"
#include "Tensors/SeededStep.h"
#include "Tensors/TensorFiles.h"

#include <algorithm>
#include <charconv>
#include <cstdlib>

namespace ridgeline::cli {
namespace {

std::vector<std::string> namesOf(const auto &items) {
  std::vector<std::string> names;
  for (const auto *item : items)
    names.push_back(item->name()->str());
  return names;
}

std::vector<int64_t> chooseSymbols(const engine::EntryPoint &entry,
                                   const std::vector<std::string> &dimensions) {
  std::vector<std::string> names = namesOf(*entry.symbols());
  std::vector<int64_t> symbols = typicalSymbols(entry);
  std::vector<bool> given(symbols.size());
  for (const std::string &dimension : dimensions) {
    auto [name, digits] = splitAssignment(dimension, names, "--dim NAME=N");
    int64_t value = 0;
    auto [end, error] = std::from_chars(digits.data(), digits.data() + digits.size(), value);
    if (error != std::errc() || *end != '\0')
      reject<UsageError>("expected --dim NAME=N, but found '{}'", dimension);
    auto found = std::ranges::find(names, name);
    if (found == names.end()) {
      std::string known;
      for (const std::string &candidate : names)
        known += text("{}'{}'", known.empty() ? "" : ", ", candidate);
      reject("the engine has no open dimension '{}'; it has {}", name,
             known.empty() ? "none" : known);
    }
    symbols[found - names.begin()] = value;
    given[found - names.begin()] = true;
  }
  if (isStep(entry))
    completeStepSymbols(entry, symbols, given);
  return symbols;
}

Tensors obtainInputs(const engine::EntryPoint &entry, const SessionArguments &arguments) {
  std::vector<std::string> names = namesOf(*entry.inputs());
  if (arguments.inputs)
    return readTensors(*arguments.inputs, "input", names);
  Tensors inputs;
  for (const std::string &argument : arguments.namedInputs) {
    auto [name, path] = splitAssignment(argument, names, "--input NAME=FILE.npy");
    inputs.push_back(readTensor(path, name));
  }
  if (!inputs.empty())
    return inputs;
  if (arguments.variant)
    return makeSeededInputs(entry, pointOf(entry, *arguments.variant), arguments.seed);
  std::vector<int64_t> symbols = chooseSymbols(entry, arguments.dimensions);
  inputs = makeSeededInputs(entry, symbols, arguments.seed);
  if (isStep(entry)) {
    remark(text("note: the inputs are a made-up step with {}, seed {}",
                describeSymbols(entry, symbols), arguments.seed));
    return inputs;
  }
  for (const Tensor &input : inputs)
    remark(text("note: input '{}' is made up: {}, seed {}", input.name, input.describe(),
                arguments.seed));
  return inputs;
}

} // namespace

runtime::DeviceRequest requestDevice(const SessionArguments &arguments) {
  using Kind = runtime::DeviceRequest::Kind;
  auto request = runtime::DeviceRequest::parse(arguments.device);
  if (!arguments.check)
    return request;
  if (request.kind == Kind::Cuda)
    reject<UsageError>("--check needs the simulator, but --device is {}", arguments.device);
  setenv("RIDGELINE_SIM_CHECK", "1", /*overwrite=*/1);
  return {.kind = Kind::Simulator};
}

std::string nameOf(const runtime::DeviceDescription &device) {
  return device.simulated ? "sim" : text("cuda:{}", device.ordinal);
}

void remarkOnFallback(const runtime::Placement &placement) {
  static bool hasRemarked = false;
  if (!placement.fallbackReason.empty() && !std::exchange(hasRemarked, true))
    remark(text("note: running on the simulator, because {}", placement.fallbackReason));
}

Session::Session(const SessionArguments &arguments)
    : file(std::make_shared<engine::EngineFile>(arguments.engine)),
      placement(place(file->plan(), requestDevice(arguments))),
      inputs(adaptTypes(obtainInputs(entry(), arguments), *entry().inputs())) {}

Session::Session(std::shared_ptr<const engine::EngineFile> file,
                 const runtime::DeviceRequest &device,
                 const std::function<Tensors(const engine::EntryPoint &)> &makeInputs)
    : file(std::move(file)), placement(place(this->file->plan(), device)),
      inputs(makeInputs(entry())) {}

std::string Session::describePrediction() const {
  std::vector<int64_t> symbols = pointOf(entry(), variant());
  return symbols.empty() ? "these shapes" : describeSymbols(entry(), symbols);
}

std::vector<std::string> Session::outputNames() const {
  return namesOf(*entry().outputs());
}

std::string_view Session::kernelName(const engine::Launch &launch) const {
  return engine::view(placement.target->kernels()->Get(launch.kernel())->name());
}

void Session::unload() {
  runner.reset();
  context.reset();
}

Tensors Session::run() {
  remarkOnFallback(placement);
  Progress progress("loading the engine");
  if (!runner) {
    context.emplace(std::make_shared<const runtime::LoadedEngine>(file, placement));
    runner.emplace(*context);
  }
  progress.set(text("running on {}", placement.device.name));
  Tensors outputs;
  for (const rl_host_tensor &output : runner->run(runtimeViews(inputs)))
    outputs.push_back(copyTensor(output));
  latestVariant = chooseVariant(entry(), context->shapes.values());
  return outputs;
}

bool isQuantizedPrecision(std::string_view precision) {
  return precision.find_first_of("48") != std::string_view::npos;
}

double defaultTolerance(std::string_view precision) {
  constexpr std::pair<std::string_view, double> defaults[] = {
      {"fp32", 1e-4},         {"tf32", 5e-3},         {"fp16", 1e-2}, {"bf16", 5e-2},
      {"int8-weights", 0.1},  {"int8", 0.2},          {"fp8", 0.2},   {"int4-weights", 0.4},
      {"nvfp4-weights", 0.4}, {"mxfp4-weights", 0.4}, {"int4", 0.6},  {"fp4", 0.6},
      {"nvfp4", 0.6},         {"mxfp4", 0.6}};
  for (auto [name, tolerance] : defaults)
    if (name == precision)
      return tolerance;
  reject("precision '{}' has no default tolerance; give one with --tolerance", precision);
}

std::vector<rl_host_tensor> runtimeViews(const Tensors &tensors) {
  std::vector<rl_host_tensor> views;
  for (const Tensor &tensor : tensors)
    views.push_back({tensor.name.c_str(), rl_type(tensor.type), tensor.shape.size(),
                     tensor.shape.data(), tensor.data.data(), tensor.data.size()});
  return views;
}

Tensor copyTensor(const rl_host_tensor &tensor) {
  const auto *data = static_cast<const std::byte *>(tensor.data);
  return {tensor.name, DataType(tensor.type), Shape(tensor.shape, tensor.shape + tensor.rank),
          std::vector(data, data + tensor.bytes)};
}

} // namespace ridgeline::cli
