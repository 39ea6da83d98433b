// Prints the table of variants, each distinct schedule beside its runner-up, and the refusals.
#include "Inspect/Choices.h"

#include "Console.h"
#include "Json.h"
#include "Names.h"
#include "Tensors/SeededStep.h"

#include <algorithm>
#include <map>
#include <set>

namespace ridgeline::cli {
namespace {

using engine::view;

/// Prints "family=wgmma tile_m=64", leaving out what `known` has too.
std::string describeFields(std::string_view schedule, std::string_view known = "{}") {
  std::vector<std::string> repeated = listFields(known);
  std::string line;
  for (const std::string &field : listFields(schedule))
    if (std::ranges::find(repeated, field) == repeated.end())
      line += (line.empty() ? "" : " ") + field;
  return line;
}

} // namespace

void printVariants(const engine::EntryPoint &entry, size_t shown) {
  const engine::Variants *variants = entry.body_as_Variants();
  if (!variants)
    return;
  Table table("<<<>><");
  table.add({"variant", describeExpression(entry, variants->size()), "tuned for", "launches",
             "predicted"});
  size_t count = variantCount(entry);
  for (size_t index = 0; index < count; ++index) {
    const engine::Launches &launches = launchesOf(entry, index);
    table.add({text("{}", index),
               index + 1 < count ? text("up to {}", variants->variants()->Get(index)->limit())
                                 : "any other",
               describeSymbols(entry, pointOf(entry, index)), text("{}", launches.size()),
               formatMicroseconds(predictedMicroseconds(launches)),
               index == shown ? "(shown below)" : ""});
  }
  table.print();
  printLine("");
}

void printSchedules(const engine::Launches &launches) {
  std::set<std::string_view> seen;
  for (size_t index = 0; index < launches.size(); ++index) {
    const engine::Report &report = *launches[index]->report();
    if (!report.runnerUp() || !report.key() || !seen.insert(view(report.key())).second)
      continue;
    if (seen.size() == 1)
      printLine("\nSchedules, at the first of each kind of launch:");
    printLine(text("{:4}  {}{}", index, describeFields(view(report.schedule())),
                   report.tuned() ? " (from the tuning file)" : ""));
    printLine(text("      runner-up, predicted {:+.1f}%: {}",
                   100 * (report.runnerUpUs() / report.predictedUs() - 1),
                   describeFields(view(report.runnerUp()), view(report.schedule()))));
  }
}

void printReasons(const engine::Launches &launches) {
  std::map<std::string_view, std::vector<size_t>> launchesByReason;
  for (size_t index = 0; index < launches.size(); ++index)
    if (const flatbuffers::String *reason = launches[index]->report()->reason())
      launchesByReason[view(reason)].push_back(index);
  if (!launchesByReason.empty())
    printLine("\nDecisions that cost time:");
  for (size_t index = 0; index < launches.size(); ++index) {
    const flatbuffers::String *reason = launches[index]->report()->reason();
    if (!reason || launchesByReason[view(reason)].front() != index)
      continue;
    printLine(text("{:4}  {}", index, view(reason)));
    std::string others;
    for (size_t other : std::span(launchesByReason[view(reason)]).subspan(1))
      others += text("{}{}", others.empty() ? "" : ", ", other);
    if (!others.empty())
      printLine("      likewise " + others);
  }
}

} // namespace ridgeline::cli
