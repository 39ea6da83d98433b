// `ridgeline run`: runs an engine once, and prints or saves its outputs.
#include "Console.h"
#include "Counters.h"
#include "Tensors/TensorFiles.h"

#include <filesystem>

namespace ridgeline::cli {
namespace {

std::string firstValues(const Tensor &tensor) {
  constexpr size_t shown = 6;
  std::string values;
  for (size_t index = 0; index < std::min(tensor.size(), shown); ++index)
    values += isFloat(tensor.type) ? text("{:.6g} ", double(tensor.element(index)))
                                   : text("{:.0f} ", tensor.element(index));
  return tensor.size() > shown ? values + "..." : values;
}

SessionArguments withDeviceChosen(const RunArguments &arguments) {
  if (!arguments.counters)
    return arguments;
  if (std::error_code ignored;
      std::filesystem::equivalent(*arguments.counters, arguments.engine, ignored))
    reject<UsageError>("the counters' file '{}' is the engine itself", *arguments.counters);
  return onSimulatorForCounters(arguments);
}

} // namespace

int runCommand(const RunArguments &arguments) {
  Session session(withDeviceChosen(arguments));
  if (arguments.output)
    checkOutputPath(*arguments.output, session.entry().outputs()->size());
  std::optional<CounterReport> counters;
  if (arguments.counters)
    counters.emplace(session, *arguments.counters);
  Tensors outputs = session.run();
  if (arguments.check)
    remark("note: the simulator's checks found nothing");
  if (counters)
    counters->write();
  if (arguments.output)
    writeOutputs(*arguments.output, outputs);
  Table table("<<<");
  for (const Tensor &output : outputs)
    table.add({output.name, output.describe(), firstValues(output)});
  table.print();
  return 0;
}

} // namespace ridgeline::cli
