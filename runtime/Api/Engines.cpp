// The C interface to engines: loading one, and describing it.
#include "Api/Engines.h"

#include "Api/Boundary.h"
#include "Format/Programs.h"

using namespace ridgeline;
using namespace ridgeline::runtime;

namespace {

/// The shapes of tensors when each symbol has the value of one of its fields.
class ShapesAt {
public:
  ShapesAt(const engine::EntryPoint &entry, int64_t (engine::Symbol::*field)() const)
      : values(entry) {
    std::vector<int64_t> symbols;
    for (const engine::Symbol *symbol : *entry.symbols())
      symbols.push_back((symbol->*field)());
    values.evaluateUnchecked(symbols);
  }

  engine::Shape of(const engine::Tensor &tensor) const {
    engine::Shape shape;
    for (uint32_t axis = 0; axis < tensor.shape()->size(); ++axis) {
      int64_t extent = values.find(tensor.shape()->Get(axis)).value_or(-1);
      shape.push_back(extent >= 0 && extent <= tensor.maxShape()->Get(axis) ? extent : -1);
    }
    return shape;
  }

private:
  engine::ExpressionValues values;
};

/// The symbol that is axis 0 of every input and output, if there is one.
std::optional<uint32_t> findLeadingSymbol(const engine::EntryPoint &entry) {
  std::optional<uint32_t> leading;
  for (const auto *tensors : {entry.inputs(), entry.outputs()})
    for (const engine::Tensor *tensor : *tensors) {
      if (engine::isEmpty(*tensor->shape()))
        return std::nullopt;
      const engine::Expression &node = *entry.expressions()->Get(tensor->shape()->Get(0));
      if (node.op() != engine::Operator::Symbol || (leading && *leading != node.value()))
        return std::nullopt;
      leading = node.value();
    }
  return leading;
}

int64_t findMaxBatchSize(const engine::EntryPoint &entry) {
  std::optional<uint32_t> batch = findLeadingSymbol(entry);
  if (!batch)
    return 0;
  const engine::Symbol &symbol = *entry.symbols()->Get(*batch);
  if (symbol.min() > 1 || symbol.divisor() != 1 ||
      symbol.source() != engine::SymbolSource::InputShape)
    return 0;
  // An extent that data decides depends on the other requests of a batch too.
  std::vector<bool> varies = markExpressions(entry, [&](uint32_t index) {
    return index == *batch ||
           entry.symbols()->Get(index)->source() == engine::SymbolSource::Program;
  });
  for (const auto *tensors : {entry.inputs(), entry.outputs()})
    for (const engine::Tensor *tensor : *tensors)
      for (uint32_t axis = 1; axis < tensor->shape()->size(); ++axis)
        if (varies[tensor->shape()->Get(axis)])
          return 0;
  for (const engine::Requirement *requirement : *entry.requirements())
    if (varies[requirement->lhs()] || varies[requirement->rhs()])
      return 0;
  return symbol.max();
}

rl_engine *load(std::shared_ptr<const engine::EngineFile> file, const rl_engine_options *given) {
  rl_engine_options options = readOptions(given);
  std::string_view device = options.device ? options.device : "cuda";
  std::shared_ptr<const LoadedEngine> loaded;
  if (device != "none")
    loaded =
        std::make_shared<LoadedEngine>(file, place(file->plan(), DeviceRequest::parse(device)));
  return new rl_engine(std::move(file), std::move(loaded));
}

rl_tensor_info tensorInfo(const engine::Tensor &tensor, const rl_engine::Axes &axes) {
  return {.name = tensor.name()->c_str(),
          .type = rl_type(tensor.type()),
          .rank = axes.max.size(),
          .shape = axes.declared.data(),
          .max_shape = axes.max.data(),
          .max_bytes = tensorBytes(tensor.type(), axes.max),
          .min_shape = axes.min.data(),
          .typical_shape = axes.typical.data(),
          .symbols = axes.symbols.data(),
          .axis_names = axes.names.data(),
          .min_value = tensor.minValue().value_or(INT64_MIN),
          .max_value = tensor.maxValue().value_or(INT64_MAX),
          .updated = tensor.updated()};
}

} // namespace

rl_engine::rl_engine(std::shared_ptr<const engine::EngineFile> engineFile,
                     std::shared_ptr<const LoadedEngine> loadedEngine)
    : file(std::move(engineFile)), loaded(std::move(loadedEngine)),
      target(loaded ? loaded->target : *file->plan().targets()->Get(0)),
      entry(*target.entryPoints()->Get(0)),
      weightBytes(engine::WeightLayout(file->plan(), entry).bytes()),
      maxBatchSize(findMaxBatchSize(entry)) {
  ShapesAt min(entry, &engine::Symbol::min), typical(entry, &engine::Symbol::typical);
  auto describe = [&](const engine::Tensor &tensor) {
    Axes axes = {declaredShape(entry, tensor), min.of(tensor), typical.of(tensor),
                 maxShape(tensor)};
    for (uint32_t extent : *tensor.shape()) {
      const engine::Expression &node = *entry.expressions()->Get(extent);
      axes.symbols.push_back(node.op() == engine::Operator::Symbol ? int32_t(node.value()) : -1);
      auto [name, isNew] = axisNames.try_emplace(extent);
      if (isNew)
        name->second = describeExpression(entry, extent);
      axes.names.push_back(name->second.c_str());
    }
    return axes;
  };
  for (const engine::Tensor *tensor : *entry.inputs())
    inputs.push_back(describe(*tensor));
  for (const engine::Tensor *tensor : *entry.outputs())
    outputs.push_back(describe(*tensor));
}

const std::shared_ptr<const LoadedEngine> &rl_engine::onDevice() const {
  if (!loaded)
    fail(RL_ERROR_INVALID_ARGUMENT,
         "the engine was loaded with the device \"none\", so it can only be described");
  return loaded;
}

rl_status rl_engine_load_file(const char *path, const rl_engine_options *options,
                              rl_engine **engine) {
  return guarded([&] {
    *nonNull(engine, "engine") = nullptr;
    *engine = load(std::make_shared<engine::EngineFile>(nonNull(path, "path")), options);
  });
}

rl_status rl_engine_load_memory(const void *data, size_t bytes, const rl_engine_options *options,
                                rl_engine **engine) {
  return guarded([&] {
    *nonNull(engine, "engine") = nullptr;
    engine::Bytes content(static_cast<const std::byte *>(nonNull(data, "data")), bytes);
    *engine = load(std::make_shared<engine::EngineFile>(content), options);
  });
}

void rl_engine_destroy(rl_engine *engine) {
  delete engine;
}

rl_status rl_engine_get_info(const rl_engine *engine, rl_engine_info *info) {
  return guarded([&] {
    const engine::Plan &plan = nonNull(engine, "engine")->file->plan();
    const DeviceDescription *device =
        engine->loaded ? &engine->loaded->device.description : nullptr;
    const engine::Program *program = engine->entry.body_as_Program();
    writeInfo(info, {.gpu = engine->target.gpu()->c_str(),
                     .precision = plan.precision()->c_str(),
                     .device_name = device ? device->name.c_str() : "",
                     .device_ordinal = device ? device->ordinal : -1,
                     .simulated = device && device->simulated,
                     .input_count = engine->inputs.size(),
                     .output_count = engine->outputs.size(),
                     .metadata_count = plan.metadata()->size(),
                     .weight_bytes = engine->weightBytes,
                     .arena_bytes = paddedArenaBytes(engine->entry),
                     .model_name = plan.modelName()->c_str(),
                     .architecture = engine->target.architecture()->c_str(),
                     .driver_version = int32_t(engine->target.driverVersion()),
                     .waits_for_data = program && waitsForData(*program),
                     .symbol_count = engine->entry.symbols()->size(),
                     .max_batch_size = engine->maxBatchSize});
  });
}

rl_status rl_engine_get_symbol(const rl_engine *engine, size_t index, rl_symbol_info *info) {
  return guarded([&] {
    const auto &symbols = *nonNull(engine, "engine")->entry.symbols();
    checkIndex(index, symbols.size(), "symbol");
    const engine::Symbol &symbol = *symbols[index];
    writeInfo(info, {.name = symbol.name()->c_str(),
                     .min = symbol.min(),
                     .typical = symbol.typical(),
                     .max = symbol.max(),
                     .divisor = symbol.divisor(),
                     .from_data = symbol.source() == engine::SymbolSource::Program});
  });
}

rl_status rl_engine_get_input(const rl_engine *engine, size_t index, rl_tensor_info *info) {
  return guarded([&] {
    checkIndex(index, nonNull(engine, "engine")->inputs.size(), "input");
    writeInfo(info, tensorInfo(*engine->entry.inputs()->Get(index), engine->inputs[index]));
  });
}

rl_status rl_engine_get_output(const rl_engine *engine, size_t index, rl_tensor_info *info) {
  return guarded([&] {
    checkIndex(index, nonNull(engine, "engine")->outputs.size(), "output");
    writeInfo(info, tensorInfo(*engine->entry.outputs()->Get(index), engine->outputs[index]));
  });
}

rl_status rl_engine_get_metadata(const rl_engine *engine, size_t index, const char **key,
                                 const char **value) {
  return guarded([&] {
    const auto &metadata = *nonNull(engine, "engine")->file->plan().metadata();
    checkIndex(index, metadata.size(), "metadata entry");
    *nonNull(key, "key") = metadata[index]->key()->c_str();
    *nonNull(value, "value") = metadata[index]->value()->c_str();
  });
}
