// Matches the simulator's counters with the engine's launches, and sums them over the run.
#include "Counters.h"

#include "Failure.h"
#include "Inspect/View.h"
#include "Json.h"

#include "Tensors/SeededStep.h"
#include "llvm/ADT/StringExtras.h"
#include "llvm/Support/JSON.h"

#include <ridgeline/simulator.h>

#include <map>

namespace ridgeline::cli {
namespace {

namespace json = llvm::json;

template <typename Function>
Function *findInSimulator(const char *name) {
  return reinterpret_cast<Function *>(runtime::Driver::simulator().findExtension(name));
}

/// By position in the plan, which is the order in which the runtime adds nodes to its graph.
std::map<int64_t, json::Object> takeCounters() {
  auto *take = findInSimulator<decltype(ridgelineSimTakeCounters)>("ridgelineSimTakeCounters");
  std::map<int64_t, json::Object> launches;
  for (llvm::StringRef line : llvm::split(llvm::StringRef(take()), '\n')) {
    if (line.empty())
      continue;
    llvm::Expected<json::Value> parsed = json::parse(line);
    if (!parsed)
      reject("the simulator's counters are not JSON: {}", llvm::toString(parsed.takeError()));
    json::Object &launch = *parsed->getAsObject();
    int64_t position = launch.getInteger("graph_node").value();
    launches[position] = std::move(launch);
  }
  return launches;
}

/// The compiler's predictions hold for these alone.
bool hasTunedShapes(const Session &session) {
  const engine::EntryPoint &entry = session.entry();
  engine::ExpressionValues values(entry);
  values.evaluate(pointOf(entry, session.variant()));
  Shape typical;
  for (size_t index = 0; index < entry.inputs()->size(); ++index) {
    values.getShape(*entry.inputs()->Get(index), typical);
    if (typical != session.context->shapes.input(index))
      return false;
  }
  return true;
}

void addReport(json::Object &counters, const engine::Launch &launch, bool isTypical) {
  json::Array nodes;
  for (const std::string &name : nodeNames(launch))
    nodes.push_back(validText(name));
  counters["nodes"] = std::move(nodes);
  counters["root"] = validText(engine::view(launch.report()->root()));
  counters["predicted_bytes"] = isTypical ? json::Value(launch.report()->bytes()) : nullptr;
}

json::Object sum(const std::map<int64_t, json::Object> &launches) {
  std::map<std::string, std::map<std::string, int64_t>> sums;
  for (const auto &[position, launch] : launches)
    for (const char *group :
         {"instructions", "global_read", "global_write", "shared_read", "shared_write"})
      for (const auto &[key, count] : *launch.getObject(group))
        sums[group][key.str()] += count.getAsInteger().value();
  json::Object totals;
  for (const auto &[group, counts] : sums) {
    json::Object members;
    for (const auto &[key, count] : counts)
      members[key] = count;
    totals[group] = std::move(members);
  }
  auto global = [&](const char *key) {
    return double(sums["global_read"][key] + sums["global_write"][key]);
  };
  totals["useful_sector_share"] =
      global("sectors") ? json::Value(global("useful_sectors") / global("sectors")) : nullptr;
  return totals;
}

void startCounting(const engine::EntryPoint &entry) {
  if (entry.body_as_Program())
    reject("--counters cannot follow an engine with control flow, or shapes that depend on data");
  findInSimulator<decltype(ridgelineSimSetCounting)>("ridgelineSimSetCounting")(1);
}

json::Object describeMethod(const engine::Target &target) {
  return json::Object{{"method", "counted on the simulator"},
                      {"gpu", validText(engine::view(target.gpu()))}};
}

void addLaunches(json::Object &report, std::map<int64_t, json::Object> counted,
                 const engine::Launches &planned, bool isTypical) {
  report["totals"] = sum(counted);
  json::Array launches;
  for (auto &[position, counters] : counted) {
    addReport(counters, *planned[position], isTypical);
    launches.push_back(std::move(counters));
  }
  report["launches"] = std::move(launches);
}

/// The launches of the variant that has these kernels in these places.
const engine::Launches &findLaunches(const engine::Target &target,
                                     const std::map<int64_t, json::Object> &counted) {
  const engine::EntryPoint &entry = entryOf(target);
  for (size_t variant = 0; variant < variantCount(entry); ++variant) {
    const engine::Launches &launches = launchesOf(entry, variant);
    auto matches = [&](const auto &launch) {
      const auto &[position, counters] = launch;
      return position < launches.size() &&
             counters.getString("kernel") ==
                 target.kernels()->Get(launches[position]->kernel())->name()->c_str();
    };
    if (llvm::all_of(counted, matches))
      return launches;
  }
  reject("the simulator's counters belong to no variant of the engine");
}

std::string render(json::Object object, unsigned indent) {
  std::string content;
  llvm::raw_string_ostream stream(content);
  json::OStream(stream, indent).value(std::move(object));
  return content;
}

} // namespace

SessionArguments onSimulatorForCounters(SessionArguments arguments) {
  if (arguments.device != "auto" && arguments.device != "sim")
    reject<UsageError>("--counters needs the simulator, not --device {}", arguments.device);
  arguments.device = "sim";
  return arguments;
}

CounterReport::CounterReport(const Session &session, const std::string &path)
    : session(session), file(path) {
  startCounting(session.entry());
}

void CounterReport::write() {
  json::Object report = describeMethod(*session.placement.target);
  addLaunches(report, takeCounters(), session.launches(), hasTunedShapes(session));
  file.append(asBytes(render(std::move(report), /*indent=*/1) + '\n'));
  file.commit();
}

StepCounterReport::StepCounterReport(const engine::Target &target, const std::string &path)
    : target(target), file(path) {
  startCounting(entryOf(target));
  // The object stays open, so that each step goes to the file at once. One may take megabytes.
  std::string opening = render(describeMethod(target), /*indent=*/0);
  opening.pop_back();
  file.append(asBytes(opening + R"(,"steps":[)"));
}

void StepCounterReport::addStep(const rl_generator_statistics &statistics) {
  json::Object step{{"sequences", statistics.step_sequences},
                    {"tokens", statistics.step_tokens},
                    {"cached_tokens", statistics.step_cached_tokens}};
  std::map<int64_t, json::Object> counted = takeCounters();
  const engine::Launches &launches = findLaunches(target, counted);
  addLaunches(step, std::move(counted), launches, /*isTypical=*/false);
  file.append(asBytes(std::exchange(hasSteps, true) ? ",\n" : "\n"));
  file.append(asBytes(render(std::move(step), /*indent=*/0)));
}

void StepCounterReport::write() {
  file.append(asBytes("\n]}\n"));
  file.commit();
}

} // namespace ridgeline::cli
