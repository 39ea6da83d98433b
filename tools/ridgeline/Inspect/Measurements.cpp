// Reads measured times, and refuses those that do not describe the launches they would be shown at.
#include "Inspect/Measurements.h"

#include "Failure.h"
#include "Json.h"
#include "Tensors/Tensor.h"

#include "Tensors/SeededStep.h"
#include "ridgeline/Compiler/Tuning.h"
#include "ridgeline/Support/Json.h"

#include <map>

namespace ridgeline::cli {
namespace {

namespace json = llvm::json;

/// Over a quarter of an hour, which no launch or run that `bench` repeats will take.
constexpr double maxMicroseconds = 1e9;

bool isTime(std::optional<double> microseconds) {
  return microseconds >= 0 && microseconds <= maxMicroseconds;
}

/// A skipped launch is recorded as 0.
std::optional<double> unlessSkipped(std::optional<double> microseconds) {
  return microseconds > 0 ? microseconds : std::nullopt;
}

class ProfileReader {
public:
  explicit ProfileReader(const std::string &path) : path(path) {
    engine::MappedFile file(path);
    llvm::Expected<json::Value> parsed = parseVersionedJson(
        asText(file.bytes()), benchFormat, benchFormatVersion, "ridgeline bench --profile --json");
    if (!parsed)
      refuse(llvm::toString(parsed.takeError()));
    profile = std::move(*parsed->getAsObject());
  }

  View read(const engine::EngineFile &file) const {
    if (profile.getString("engine_hash") != describeHash(file))
      refuse(text("is of another engine: its 'engine_hash' is not {}", describeHash(file)));
    if (profile.getBoolean("measured") != true)
      refuse("is of a rehearsal, in which nothing was measured");
    View view = findView(file.plan());
    checkShapes(view);
    view.measured = {.source = "profile",
                     .device = profile.getString("device").value_or("").str(),
                     .run = unlessSkipped(readTime(&profile, "median_us")),
                     .launches = readLaunches(view)};
    return view;
  }

private:
  [[noreturn]] void refuse(const std::string &problem) const {
    reject("the profile '{}' {}", path, problem);
  }

  const json::Array &readList(const char *key, size_t count) const {
    const json::Array *list = profile.getArray(key);
    if (!list || list->size() != count)
      refuse(text("does not have the engine's {} '{}'", count, key));
    return *list;
  }

  double readTime(const json::Object *object, const char *key) const {
    std::optional<double> time = object ? object->getNumber(key) : std::nullopt;
    if (!isTime(time))
      refuse(text("has a '{}' that is not a time from 0 to 1000 s", key));
    return *time;
  }

  View findView(const engine::Plan &plan) const {
    auto variant = size_t(profile.getInteger("variant").value_or(-1));
    for (const engine::Target *target : *plan.targets())
      if (profile.getString("gpu") == llvm::StringRef(engine::view(target->gpu())) &&
          variant < variantCount(entryOf(*target)))
        return {*target, variant};
    refuse("does not name a 'gpu' and a 'variant' of the engine");
  }

  /// At other shapes the launches do other work, and every rate on the roofline would be wrong.
  void checkShapes(const View &view) const {
    const json::Array &inputs = readList("inputs", view.inputShapes.size());
    for (size_t index = 0; index < inputs.size(); ++index) {
      const json::Object *input = inputs[index].getAsObject();
      const json::Array *shape = input ? input->getArray("shape") : nullptr;
      if (!shape || *shape != json::Array(view.inputShapes[index]))
        refuse(text("was not measured with input '{}' of shape {}, which the predictions of "
                    "variant {} assume; run `bench` with{}",
                    engine::view(view.entry.inputs()->Get(index)->name()),
                    engine::describeShape(view.inputShapes[index]), view.variant,
                    describeFlags(view)));
    }
  }

  static std::string describeFlags(const View &view) {
    std::vector<int64_t> values = pointOf(view.entry, view.variant);
    std::string flags;
    for (size_t index = 0; index < values.size(); ++index)
      if (const engine::Symbol &symbol = *view.entry.symbols()->Get(index);
          symbol.source() == engine::SymbolSource::InputShape)
        flags += text(" --dim {}={}", engine::view(symbol.name()), values[index]);
    return flags.empty() ? " this engine" : flags;
  }

  std::vector<std::optional<double>> readLaunches(const View &view) const {
    if (!profile.get("launches"))
      refuse("has no times of launches; run `bench` with --profile");
    std::vector<std::optional<double>> times;
    for (const json::Value &launch : readList("launches", view.launches.size()))
      times.push_back(unlessSkipped(readTime(launch.getAsObject(), "measured_us")));
    return times;
  }

  const std::string &path;
  json::Object profile;
};

std::optional<Tuning> findTuning(const engine::Target &target) {
  if (target.options())
    for (const engine::Property *option : *target.options())
      if (engine::view(option->key()) == "tuning")
        if (auto parsed = parseTuning(engine::view(option->value())); parsed.index() == 0)
          return std::get<Tuning>(std::move(parsed));
  return std::nullopt;
}

} // namespace

std::string describeHash(const engine::EngineFile &file) {
  return text("{:016x}", file.hash());
}

View readProfile(const std::string &path, const engine::EngineFile &file) {
  return ProfileReader(path).read(file);
}

std::optional<Measurements> readTunedTimes(const View &view) {
  std::optional<Tuning> tuning = findTuning(view.target);
  if (!tuning)
    return std::nullopt;
  std::map<std::string_view, const TunedLaunch *> timed;
  for (const TunedLaunch &launch : tuning->launches)
    if (isTime(unlessSkipped(launch.microseconds)))
      timed[launch.key] = &launch;

  Measurements measured = {.source = "tuning", .device = tuning->device};
  bool hasTimes = false;
  for (const engine::Launch *launch : view.launches) {
    const engine::Report &report = *launch->report();
    auto found = report.key() ? timed.find(engine::view(report.key())) : timed.end();
    bool applies = found != timed.end() && listFields(found->second->schedule) ==
                                               listFields(engine::view(report.schedule()));
    measured.launches.push_back(applies ? found->second->microseconds : std::nullopt);
    hasTimes |= applies;
  }
  return hasTimes ? std::optional(std::move(measured)) : std::nullopt;
}

} // namespace ridgeline::cli
