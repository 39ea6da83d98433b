// Prints an engine's overview, targets, interface and launches as tables.
#include "Inspect/Text.h"

#include "Console.h"
#include "Format/DriverNeed.h"
#include "Inspect/Choices.h"
#include "Inspect/Steps.h"
#include "Names.h"

namespace ridgeline::cli {
namespace {

std::string describeMeasured(const Measurements &measured) {
  return measured.run
             ? text("{} on {}, the median run", formatMicroseconds(*measured.run), measured.device)
             : text("launches alone, by `tune` on {}", measured.device);
}

void addLimits(Table &table, const rl_generation_limits &limits) {
  table.add(
      {"generation", text("up to {} of {} tokens, {} a step, from a vocabulary of {}",
                          formatCount(limits.max_sequences, "sequence"), limits.max_context,
                          formatCount(limits.max_step_tokens, "token"), limits.vocabulary_size)});
  table.add({"cache",
             text("{} per token in {}, so up to {} in pages of {} tokens",
                  formatBytes(limits.cache_bytes_per_token), rl_type_name(limits.cache_type),
                  formatBytes(limits.cache_bytes_per_token * limits.page_tokens * limits.max_pages),
                  limits.page_tokens)});
}

void printOverview(const Subject &subject, const View &view) {
  const engine::EngineFile &file = subject.file;
  const engine::Plan &plan = file.plan();
  Table table("<<");
  std::string nodes = formatCount(plan.modelNodes(), "ONNX node");
  std::string_view name = engine::view(plan.modelName());
  table.add({"model", name.empty() ? nodes : text("{}, {}", name, nodes)});
  table.add({"gpu", text("{} ({})", engine::view(view.target.gpu()),
                         engine::view(view.target.architecture()))});
  table.add({"needs", engine::describeDriverNeed(view.target.driverVersion())});
  table.add({"precision", plan.precision()->str()});
  table.add({"code", text("{} of {}", formatCount(view.launches.size(), "launch", "launches"),
                          formatCount(view.target.kernels()->size(), "kernel"))});
  table.add(
      {"memory", text("{} of weights, {} of arena per context", formatBytes(file.weightBytes()),
                      formatBytes(view.entry.arenaBytes()))});
  if (subject.generation)
    addLimits(table, *subject.generation);
  table.add({"predicted", text("{} at the typical dimensions (not measured)",
                               formatMicroseconds(view.entry.predictedUs()))});
  if (view.measured)
    table.add({"measured", text("variant {}: {}", view.variant, describeMeasured(*view.measured))});
  table.add({"format", text("version {}, by {}", file.version(), engine::view(plan.producer()))});
  table.print();
  printLine("");
}

void printTargets(const engine::Plan &plan, const engine::Target &shown) {
  if (plan.targets()->size() == 1)
    return;
  Table table("<<>>><");
  table.add({"target", "architecture", "kernels", "arena", "predicted"});
  for (const engine::Target *target : *plan.targets())
    table.add({target->gpu()->str(), target->architecture()->str(),
               text("{}", target->kernels()->size()), formatBytes(entryOf(*target).arenaBytes()),
               formatMicroseconds(entryOf(*target).predictedUs()),
               target == &shown ? "(shown; --gpu picks another)" : ""});
  table.print();
  printLine("");
}

void printInterface(const engine::EntryPoint &entry) {
  Table table("<<<");
  for (auto [role, tensors] : {std::pair("input", entry.inputs()), {"output", entry.outputs()}})
    for (const engine::Tensor *tensor : *tensors)
      table.add({role, tensor->name()->str(),
                 text("{} {}", typeName(tensor->type()), describeShape(entry, *tensor))});
  for (const engine::Symbol *symbol : *entry.symbols())
    table.add({"dimension", symbol->name()->str(),
               text("{} to {}, typically {}{}", symbol->min(), symbol->max(), symbol->typical(),
                    symbol->divisor() > 1 ? text(", a multiple of {}", symbol->divisor()) : "")});
  table.print();
  printLine("");
}

void printSteps(const engine::EntryPoint &entry) {
  for (const std::string &line : describeSteps(entry))
    printLine(line);
  if (entry.body_as_Program())
    printLine("");
}

void printLaunches(const View &view) {
  Table table(view.measured ? "><<>><>><" : "><<><>><");
  auto add = [&](std::vector<std::string> cells, const std::string &measured) {
    if (view.measured)
      cells.insert(cells.begin() + 3, measured);
    table.add(std::move(cells));
  };
  add({"#", "kernel", "root", "predicted", "bound", "registers", "spills", "ONNX nodes"},
      "measured");
  for (size_t index = 0; index < view.launches.size(); ++index) {
    const engine::Launch &launch = *view.launches[index];
    const engine::Report &report = *launch.report();
    const engine::Kernel &kernel = view.kernelOf(launch);
    std::optional<double> time = view.measuredTime(index);
    add({text("{}", index), kernel.name()->str(), report.root()->str(),
         formatMicroseconds(report.predictedUs()), report.bound()->str(),
         text("{}", kernel.registers()), formatBytes(kernel.spillBytes()),
         describeNodes(launch, /*limit=*/1)},
        time ? formatMicroseconds(*time) : "-");
  }
  table.print();
}

} // namespace

void printDescription(const Subject &subject) {
  View view = subject.chosenView();
  printOverview(subject, view);
  printTargets(subject.file.plan(), view.target);
  printInterface(view.entry);
  printVariants(view.entry, view.variant);
  printSteps(view.entry);
  printLaunches(view);
  printSchedules(view.launches);
  printReasons(view.launches);
}

void printCode(const Subject &subject, bool ptx) {
  for (const engine::Kernel *kernel : *subject.chosenView().target.kernels()) {
    printLine(text("// ---- {} ----", engine::view(kernel->name())));
    printVerbatim(subject.file.code(ptx ? *kernel->ptx() : *kernel->source()));
    printLine("");
  }
}

} // namespace ridgeline::cli
