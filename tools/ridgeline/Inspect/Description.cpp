// Describes an engine as JSON.
#include "Inspect/Description.h"

#include "Core/Driver.h"
#include "Format/DriverNeed.h"
#include "Format/Error.h"
#include "Inspect/Lifetimes.h"
#include "Inspect/Measurements.h"
#include "Inspect/Steps.h"
#include "Names.h"

#include "Tensors/SeededStep.h"
#include "llvm/ADT/StringRef.h"

namespace ridgeline::cli {
namespace {

template <typename Table>
using Tables = flatbuffers::Vector<flatbuffers::Offset<Table>>;

void writeTensors(JsonObject &json, const char *key, const engine::EntryPoint &entry,
                  const Tables<engine::Tensor> &tensors, const std::vector<engine::Shape> &shapes) {
  json.objects(key, tensors.size(), [&](size_t index, JsonObject &item) {
    const engine::Tensor &tensor = *tensors[index];
    item.string("name", engine::view(tensor.name()));
    item.string("type", typeName(tensor.type()));
    item.integers("shape", shapes[index]);
    item.integers("max_shape", maxShape(tensor));
    std::vector<std::string> expressions;
    for (uint32_t expression : *tensor.shape())
      expressions.push_back(describeExpression(entry, expression));
    item.strings("symbolic_shape", expressions);
    if (tensor.minValue())
      item.integer("min_value", *tensor.minValue());
    if (tensor.updated())
      item.boolean("updated", true);
    if (tensor.maxValue())
      item.integer("max_value", *tensor.maxValue());
  });
}

/// Leaves the key out if an extent is undefined, as it may be for a launch that is skipped.
void writeExtents(JsonObject &json, const char *key, const View &view,
                  const flatbuffers::Vector<uint32_t> &expressions) {
  std::vector<int64_t> extents;
  try {
    for (uint32_t expression : expressions)
      extents.push_back(view.values[expression]);
  } catch (const engine::Error &) {
    return;
  }
  json.integers(key, extents);
}

void writeOperands(JsonObject &json, const char *key, const View &view,
                   const Tables<engine::Operand> *operands) {
  json.objects(key, operands ? operands->size() : 0, [&](size_t index, JsonObject &item) {
    const engine::Operand &operand = *operands->Get(index);
    const auto &buffer = *view.entry.buffers()->Get(resolveAlias(view.entry, operand.buffer()));
    item.string("name", engine::view(buffer.name()));
    item.string("kind", llvm::StringRef(EnumNameBufferKind(buffer.kind())).lower());
    item.string("type", typeName(operand.type()));
    writeExtents(item, "shape", view, *operand.shape());
  });
}

void writeReport(JsonObject &json, const engine::Report &report) {
  json.parsedObject("schedule", engine::view(report.schedule()));
  json.integer("flops", report.flops());
  json.integer("bytes", report.bytes());
  json.string("bound", engine::view(report.bound()));
  json.number("predicted_us", report.predictedUs());
  if (report.runnerUp())
    json.object("runner_up", [&](JsonObject &item) {
      item.parsedObject("schedule", engine::view(report.runnerUp()));
      item.number("predicted_us", report.runnerUpUs());
    });
  if (report.key())
    json.string("key", engine::view(report.key()));
  json.boolean("tuned", report.tuned());
  if (report.reason())
    json.string("reason", engine::view(report.reason()));
}

void writeDependencies(JsonObject &json, const engine::Launch &launch) {
  std::vector<int64_t> after;
  bool isEarly = false;
  for (const engine::Dependency *dependency : *launch.dependencies()) {
    after.push_back(dependency->launch());
    isEarly |= dependency->kind() == engine::DependencyKind::Programmatic;
  }
  json.integers("after", after);
  json.string("edges", isEarly ? "programmatic" : "full");
}

void writeLaunch(JsonObject &json, const View &view, size_t index) {
  const engine::Launch &launch = *view.launches[index];
  const engine::Kernel &kernel = view.kernelOf(launch);
  json.string("kernel", engine::view(kernel.name()));
  json.string("root", engine::view(launch.report()->root()));
  json.strings("nodes", nodeNames(launch));
  writeReport(json, *launch.report());
  if (std::optional<double> time = view.measuredTime(index))
    json.number("measured_us", time);
  writeDependencies(json, launch);
  writeExtents(json, "grid", view, *launch.grid());
  json.integers("block", std::vector<int64_t>(launch.block()->begin(), launch.block()->end()));
  json.integer("registers", kernel.registers());
  json.integer("spill_bytes", kernel.spillBytes());
  json.integer("dynamic_shared_bytes", launch.dynamicSharedBytes());
  writeOperands(json, "reads", view, launch.reads());
  writeOperands(json, "writes", view, launch.writes());
}

void writeLimits(JsonObject &json, const rl_generation_limits &limits) {
  json.integer("max_sequences", limits.max_sequences);
  json.integer("max_context", limits.max_context);
  json.integer("max_step_tokens", limits.max_step_tokens);
  json.integer("vocabulary_size", limits.vocabulary_size);
  json.integer("page_tokens", limits.page_tokens);
  json.integer("max_pages", limits.max_pages);
  json.string("cache_type", rl_type_name(limits.cache_type));
  json.integer("cache_bytes_per_token", limits.cache_bytes_per_token);
}

} // namespace

void writeEngine(JsonObject &json, const Subject &subject) {
  const engine::EngineFile &file = subject.file;
  const engine::Plan &plan = file.plan();
  json.integer("format_version", file.version());
  json.string("producer", engine::view(plan.producer()));
  json.string("engine_hash", describeHash(file));
  json.string("model", engine::view(plan.modelName()));
  json.integer("model_nodes", plan.modelNodes());
  json.object("metadata", [&](JsonObject &metadata) {
    for (const engine::Property *property : *plan.metadata())
      metadata.string(engine::view(property->key()), engine::view(property->value()));
  });
  json.string("precision", engine::view(plan.precision()));
  json.integer("weight_bytes", file.weightBytes());
  if (subject.generation)
    json.object("generation", [&](JsonObject &item) { writeLimits(item, *subject.generation); });
}

void writeTarget(JsonObject &json, const engine::Target &target) {
  json.string("gpu", engine::view(target.gpu()));
  json.string("architecture", engine::view(target.architecture()));
  uint32_t cuda = target.driverVersion();
  json.string("cuda_version", runtime::describeCudaVersion(cuda));
  json.string("min_driver_cuda_version",
              runtime::describeCudaVersion(engine::oldestDriverFor(cuda)));
  json.integer("kernel_count", target.kernels()->size());
  json.integer("arena_bytes", entryOf(target).arenaBytes());
}

void writeRanges(JsonObject &json, const engine::EntryPoint &entry) {
  json.objects("dimensions", entry.symbols()->size(), [&](size_t index, JsonObject &item) {
    const engine::Symbol &symbol = *entry.symbols()->Get(index);
    item.string("name", engine::view(symbol.name()));
    item.integer("min", symbol.min());
    item.integer("typical", symbol.typical());
    item.integer("max", symbol.max());
    item.integer("divisor", symbol.divisor());
    item.boolean("set_by_run", symbol.source() == engine::SymbolSource::Program);
  });
  const engine::Variants *variants = entry.body_as_Variants();
  if (variants)
    json.string("variant_size", describeExpression(entry, variants->size()));
  json.objects("variants", variantCount(entry), [&](size_t index, JsonObject &item) {
    if (index + 1 < variantCount(entry))
      item.integer("max_size", variants->variants()->Get(index)->limit());
    item.object("dimensions", [&](JsonObject &dimensions) {
      std::vector<int64_t> values = pointOf(entry, index);
      for (size_t symbol = 0; symbol < values.size(); ++symbol)
        dimensions.integer(engine::view(entry.symbols()->Get(symbol)->name()), values[symbol]);
    });
    item.integer("launch_count", launchesOf(entry, index).size());
    item.number("predicted_us", predictedRun(entry, index));
  });
}

void writeView(JsonObject &json, const View &view) {
  json.integer("variant", view.variant);
  json.number("predicted_us", predictedRun(view.entry, view.variant));
  if (view.measured)
    json.object("measured", [&](JsonObject &item) {
      item.string("source", view.measured->source);
      item.string("device", view.measured->device);
      item.number("median_us", view.measured->run);
    });
  json.strings("steps", describeSteps(view.entry));
  writeTensors(json, "inputs", view.entry, *view.entry.inputs(), view.inputShapes);
  writeTensors(json, "outputs", view.entry, *view.entry.outputs(), view.outputShapes);
  json.objects("launches", view.launches.size(),
               [&](size_t index, JsonObject &item) { writeLaunch(item, view, index); });
}

std::string inspectAsJson(const std::string &enginePath, const InspectOptions &options) {
  Subject subject(enginePath, options);
  View view = subject.chosenView();
  const auto &targets = *subject.file.plan().targets();
  std::vector<double> typicalTimes;
  for (const engine::Target *target : targets)
    typicalTimes.push_back(predictedRun(entryOf(*target), typicalVariant(entryOf(*target))));
  return JsonObject::render([&](JsonObject &json) {
    writeEngine(json, subject);
    json.objects("targets", targets.size(), [&](size_t index, JsonObject &item) {
      writeTarget(item, *targets[index]);
      item.number("predicted_us", typicalTimes[index]);
    });
    writeTarget(json, view.target);
    writeRanges(json, view.entry);
    writeView(json, view);
  });
}

} // namespace ridgeline::cli
