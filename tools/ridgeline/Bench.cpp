// `ridgeline bench`: measures an engine on a GPU, or rehearses that on the simulator.
#include "Console.h"
#include "Generation/GenerationSession.h"
#include "Inspect/Measurements.h"
#include "Json.h"
#include "Session.h"
#include "Timing.h"

namespace ridgeline::cli {
namespace {

using engine::view;

class BenchReport {
public:
  BenchReport(const Session &session, RunTimes runs, std::vector<double> launchTimes, bool measured)
      : session(session), launches(session.launches()), runs(std::move(runs)),
        launchTimes(std::move(launchTimes)), measured(measured) {}

  void printText() const {
    const std::string &device = session.placement.device.name;
    printLine(measured ? text("Measured on {}, {} runs, without copies", device, runs.sorted.size())
                       : text("Rehearsal on {}: nothing was measured", device));
    Table table("<>");
    table.add({"median", shown(runs.percentile(0.5))});
    table.add({"minimum", shown(runs.percentile(0))});
    table.add({"90th percentile", shown(runs.percentile(0.9))});
    table.add({"99th percentile", shown(runs.percentile(0.99))});
    table.add({"back to back", shown(runs.backToBack)});
    table.add({"host enqueue", shown(runs.enqueue)});
    table.add({text("predicted at {}", session.describePrediction()),
               formatMicroseconds(predictedMicroseconds(launches))});
    table.print();
    if (!launchTimes.empty())
      printProfile();
  }

  void printJson(bool profile) const {
    JsonObject::print([&](JsonObject &json) {
      json.string("format", benchFormat);
      json.integer("format_version", benchFormatVersion);
      json.string("engine_hash", describeHash(*session.file));
      json.string("device", session.placement.device.name);
      json.string("gpu", view(session.placement.target->gpu()));
      json.string("precision", view(session.file->plan().precision()));
      json.boolean("measured", measured);
      json.objects("inputs", session.inputs.size(), [&](size_t index, JsonObject &item) {
        item.string("name", session.inputs[index].name);
        item.string("type", typeName(session.inputs[index].type));
        item.integers("shape", session.inputs[index].shape);
      });
      json.integer("variant", session.variant());
      json.integer("launch_count", launches.size());
      json.integer("runs", runs.sorted.size());
      json.number("median_us", real(runs.percentile(0.5)));
      json.number("min_us", real(runs.percentile(0)));
      json.number("p90_us", real(runs.percentile(0.9)));
      json.number("p99_us", real(runs.percentile(0.99)));
      json.number("back_to_back_us", real(runs.backToBack));
      json.number("enqueue_us", real(runs.enqueue));
      json.number("predicted_us", predictedMicroseconds(launches));
      if (profile)
        json.objects("launches", launchTimes.size(),
                     [&](size_t index, JsonObject &item) { writeLaunch(item, index); });
    });
  }

private:
  /// Every time passes through here, so none from a rehearsal can be shown.
  std::optional<double> real(double microseconds) const {
    return measured ? std::optional(microseconds) : std::nullopt;
  }

  std::string shown(double microseconds) const {
    return real(microseconds) ? formatMicroseconds(microseconds) : "-";
  }

  std::string kernelName(size_t launch) const {
    return session.placement.target->kernels()->Get(launches[launch]->kernel())->name()->str();
  }

  void printProfile() const {
    printLine("");
    Table table("><<>><");
    table.add({"#", "kernel", "root", "measured", "predicted", "first ONNX node"});
    for (size_t index = 0; index < launchTimes.size(); ++index) {
      const engine::Report &report = *launches[index]->report();
      table.add({text("{}", index), kernelName(index), report.root()->str(),
                 shown(launchTimes[index]), formatMicroseconds(report.predictedUs()),
                 report.nodes()->empty() ? "" : report.nodes()->Get(0)->name()->str()});
    }
    table.print();
  }

  void writeLaunch(JsonObject &json, size_t index) const {
    const engine::Report &report = *launches[index]->report();
    json.string("kernel", kernelName(index));
    json.string("root", view(report.root()));
    json.strings("nodes", nodeNames(*launches[index]));
    json.number("measured_us", real(launchTimes[index]));
    json.number("predicted_us", report.predictedUs());
  }

  const Session &session;
  const engine::Launches &launches;
  RunTimes runs;
  std::vector<double> launchTimes;
  bool measured;
};

} // namespace

int benchCommand(const BenchArguments &arguments) {
  if (!(arguments.seconds > 0 && arguments.seconds <= 3600))
    reject<UsageError>("--seconds must be above 0 and at most 3600");
  if (!isGenerationEngine(arguments.engine))
    rejectWorkload(arguments, "are for generation engines, and this is an ordinary one");
  else if (arguments.profile || arguments.describesInputs())
    rejectWorkload(arguments, "do not go with --profile, --dim or inputs, which time one step");
  else
    return benchGeneration(arguments);
  Session session(arguments);
  if (!arguments.rehearse)
    requireGpu(session.placement, "bench");
  session.run();

  Effort effort = measuringEffort;
  effort.seconds = arguments.seconds;
  if (arguments.rehearse)
    effort = rehearsalEffort;
  RunTimes runs;
  std::vector<double> launchTimes;
  {
    Progress progress("timing whole runs");
    runs = timeRuns(*session.context, *session.runner, effort);
    if (arguments.profile) {
      progress.set("timing each launch");
      launchTimes = timeLaunches(*session.context, *session.runner, effort);
    }
  }
  BenchReport report(session, std::move(runs), std::move(launchTimes), !arguments.rehearse);
  if (arguments.json)
    report.printJson(arguments.profile);
  else
    report.printText();
  return 0;
}

} // namespace ridgeline::cli
