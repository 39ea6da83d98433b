// Reads and writes the JSON form of Triton's ModelConfig message.
#include "Configuration.h"

#include "ConfigurationEntries.h"

namespace ridgeline::serving {
namespace {

using nlohmann::json;
using triton::Type;
using Tensors = std::vector<rl_tensor_info>;

struct TypeNames {
  rl_type runtime;
  Type server;
  const char *configured;
};

constexpr TypeNames types[] = {
    {RL_BOOL, Type::Bool, "TYPE_BOOL"},     {RL_UINT8, Type::U8, "TYPE_UINT8"},
    {RL_UINT16, Type::U16, "TYPE_UINT16"},  {RL_UINT32, Type::U32, "TYPE_UINT32"},
    {RL_UINT64, Type::U64, "TYPE_UINT64"},  {RL_INT8, Type::I8, "TYPE_INT8"},
    {RL_INT16, Type::I16, "TYPE_INT16"},    {RL_INT32, Type::I32, "TYPE_INT32"},
    {RL_INT64, Type::I64, "TYPE_INT64"},    {RL_FLOAT16, Type::F16, "TYPE_FP16"},
    {RL_FLOAT32, Type::F32, "TYPE_FP32"},   {RL_FLOAT64, Type::F64, "TYPE_FP64"},
    {RL_BFLOAT16, Type::BF16, "TYPE_BF16"},
};

const TypeNames &typeOf(const rl_tensor_info &tensor, const char *role) {
  const TypeNames *found = std::ranges::find(types, tensor.type, &TypeNames::runtime);
  if (found == std::end(types))
    refuse(role, " '", tensor.name, "' has type ", rl_type_name(tensor.type),
           ", which Triton lacks; cast it in the model");
  return *found;
}

/// Prints "[batch, 3, 224]".
std::string describeAxes(const rl_tensor_info &tensor) {
  std::string text;
  for (size_t axis = 0; axis < tensor.rank; ++axis)
    text += concat(axis ? ", " : "", tensor.axis_names[axis]);
  return concat("[", text, "]");
}

/// The most rows that requests may be stacked to along the first axis, or 0 if they may not be.
int64_t largestBatch(const Engine &engine) {
  rl_engine_info info = engine.info();
  return info.waits_for_data ? 0 : std::min<int64_t>(info.max_batch_size, INT32_MAX);
}

std::string explainLargestBatch(const Engine &engine) {
  if (int64_t largest = largestBatch(engine))
    return concat("the engine was compiled for batches of up to ", largest);
  if (engine.info().waits_for_data)
    return "in this engine data decides a shape or a branch, which requests cannot share";
  std::string shapes;
  for (const Tensors &tensors : {engine.inputs(), engine.outputs()})
    for (const rl_tensor_info &tensor : tensors)
      shapes += concat(shapes.empty() ? "" : ", ", tensor.name, " ", describeAxes(tensor));
  return concat("the engine has no batch axis: a first dimension of all tensors that takes every ",
                "size from 1 up, and on which nothing else depends. It has ", shapes);
}

int64_t checkedBatch(const json &root, const Engine &engine) {
  int64_t batch = root.value("max_batch_size", 0);
  if (batch > largestBatch(engine))
    refuse("max_batch_size is ", batch, ", but ", explainLargestBatch(engine));
  return batch;
}

/// The shape that the backend is to see, less the batch axis. Nothing if it is left out.
std::optional<Shape> configuredShape(const json &entry) {
  if (entry.contains("reshape"))
    return entry.at("reshape").value("shape", Shape());
  Shape dimensions = entry.value("dims", Shape());
  return dimensions.empty() ? std::nullopt : std::optional(dimensions);
}

/// A `max_batch_size` of 0 cannot be told from none, but dimensions that count the first axis can.
bool spellsOutFirstAxis(const json &list, const Tensors &tensors) {
  return std::ranges::any_of(tensors, [&](const rl_tensor_info &tensor) {
    const json *entry = findEntry(list, tensor.name);
    std::optional<Shape> shape = entry ? configuredShape(*entry) : std::nullopt;
    return shape && shape->size() == tensor.rank && *shape != Shape{1};
  });
}

Shape defaultDimensions(const rl_tensor_info &tensor, bool isBatched) {
  Shape shape(tensor.shape + isBatched, tensor.shape + tensor.rank);
  // The server takes neither an extent of 0 nor an empty list.
  std::ranges::replace(shape, 0, -1);
  return shape.empty() ? Shape{1} : shape;
}

void completeTensors(json &list, const char *role, const Tensors &tensors, bool isBatched,
                     bool addsMissing) {
  for (const rl_tensor_info &tensor : tensors) {
    json *entry = findEntry(list, tensor.name);
    if (!entry && !addsMissing)
      continue;
    if (!entry)
      entry = &list.emplace_back(json::object({{"name", tensor.name}}));
    if (entry->value("data_type", noType) == noType)
      (*entry)["data_type"] = typeOf(tensor, role).configured;
    if (entry->value("dims", Shape()).empty())
      (*entry)["dims"] = defaultDimensions(tensor, isBatched);
  }
}

ServedTensor matchTensor(const json &entry, const char *role, const rl_tensor_info &tensor,
                         bool isBatched) {
  std::string subject = concat(role, " '", tensor.name, "'");
  for (const char *flag : {"optional", "is_shape_tensor", "is_non_linear_format_io"})
    if (entry.value(flag, false))
      refuse(subject, " sets ", flag, ", which the backend does not support");

  const TypeNames &type = typeOf(tensor, role);
  if (std::string given = entry.value("data_type", noType); given != type.configured)
    refuse(subject, " is configured as ", given, ", but the engine has ", type.configured);

  Shape given = configuredShape(entry).value_or(Shape());
  ServedTensor served = {.name = tensor.name,
                         .type = type.server,
                         .shape = given,
                         .hasExtraAxis = tensor.rank == size_t(isBatched) && given == Shape{1}};
  if (isBatched)
    served.shape.insert(served.shape.begin(), -1);
  std::string both = concat(subject, " is configured as ", describe(given),
                            isBatched ? " after the batch axis" : "", ", but the engine has ",
                            describeAxes(tensor));
  if (served.shape.size() != tensor.rank + served.hasExtraAxis)
    refuse(both);
  for (size_t axis = 0; axis < tensor.rank; ++axis) {
    int64_t extent = served.shape[axis];
    if (extent == -1 || extent == tensor.shape[axis])
      continue;
    if (tensor.shape[axis] != -1)
      refuse(both);
    // A formula need not be least where its symbols are.
    int64_t least = tensor.symbols[axis] >= 0 ? tensor.min_shape[axis] : 0;
    if (extent < least || extent > tensor.max_shape[axis])
      refuse(both, ", with ", tensor.axis_names[axis], " from ", least, " to ",
             tensor.max_shape[axis]);
  }
  return served;
}

std::vector<ServedTensor> matchTensors(const json &root, const char *role, const Tensors &tensors,
                                       bool isBatched, bool needsAll) {
  json list = root.value(role, json::array());
  checkNames(list, role, "the engine", tensors);
  std::vector<ServedTensor> served;
  for (const rl_tensor_info &tensor : tensors) {
    const json *entry = findEntry(list, tensor.name);
    if (!entry && needsAll)
      refuse("the configuration lacks the engine's ", role, " '", tensor.name, "'");
    served.push_back(entry ? matchTensor(*entry, role, tensor, isBatched) : ServedTensor());
  }
  return served;
}

} // namespace

Configuration::Configuration(const std::string &model, const std::string &backend)
    : root(std::make_unique<json>(json::parse(model))) {
  std::string device =
      root->value("/parameters/device/string_value"_json_pointer,
                  json::parse(backend).value("/cmdline/device"_json_pointer, "cuda"));
  if (device != "cuda" && device != "sim")
    refuse("unknown device '", device, "'; the choices are cuda and sim, and instance_group ",
           "chooses among GPUs");
  wantsSimulator = device == "sim";
}

Configuration::~Configuration() = default;

void Configuration::complete(const Engine &engine) {
  json &inputs = (*root)["input"];
  json &outputs = (*root)["output"];
  int64_t batch = checkedBatch(*root, engine);
  if (batch == 0 && !spellsOutFirstAxis(inputs, engine.inputs()) &&
      !spellsOutFirstAxis(outputs, engine.outputs()))
    (*root)["max_batch_size"] = batch = largestBatch(engine);
  if (batch > 1 && !root->contains("dynamic_batching") && !root->contains("sequence_batching"))
    (*root)["dynamic_batching"] = json::object();
  completeTensors(inputs, "input", engine.inputs(), batch > 0, /*addsMissing=*/true);
  completeTensors(outputs, "output", engine.outputs(), batch > 0, /*addsMissing=*/outputs.empty());
}

Signature Configuration::match(const Engine &engine) const {
  if (isDecoupled(*root))
    refuse("this engine gives one response to each request, so it cannot be decoupled");
  checkFeatures(*root);
  bool isBatched = checkedBatch(*root, engine) > 0;
  Signature signature = {
      .inputs = matchTensors(*root, "input", engine.inputs(), isBatched, /*needsAll=*/true),
      .outputs = matchTensors(*root, "output", engine.outputs(), isBatched, /*needsAll=*/false),
      .isBatched = isBatched};
  if (root->value("output", json()).empty())
    refuse("the configuration lists no output");
  return signature;
}

std::string Configuration::chooseDevice(triton::InstanceKind kind, int gpu) const {
  if (wantsSimulator)
    return "sim";
  if (kind == triton::InstanceKind::Gpu)
    return concat("cuda:", gpu);
  if (kind == triton::InstanceKind::Model)
    return "cuda";
  refuse("an engine needs a GPU, but the server found none or instance_group says KIND_CPU; to "
         "test on the simulator, set the parameter 'device' to 'sim'");
}

std::string Configuration::engineFileName() const {
  return root->value("default_model_filename", "");
}

std::string Configuration::text() const {
  return root->dump();
}

} // namespace ridgeline::serving
