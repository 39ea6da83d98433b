// Loads a model's engine once for each device, and gives each instance a context on it.
#include "Model.h"

#include "Server.h"

#include <unistd.h>

namespace ridgeline::serving {

using triton::LogLevel;

static Configuration readConfiguration(triton::Model *model) {
  triton::Message *message = nullptr;
  check(TRITONBACKEND_ModelConfig(model, triton::configurationFormat, &message));
  OwnedMessage owned(message);
  triton::Backend *backend = ask(triton::TRITONBACKEND_ModelBackend, model);
  return {textOf(message), textOf(ask(triton::TRITONBACKEND_BackendConfig, backend))};
}

static void writeConfiguration(triton::Model *model, const std::string &text) {
  triton::Message *message = nullptr;
  check(TRITONSERVER_MessageNewFromSerializedJson(&message, text.data(), text.size()));
  OwnedMessage owned(message);
  check(TRITONBACKEND_ModelSetConfig(model, triton::configurationFormat, message));
}

static std::string findEngine(triton::Model *model, const std::string &fileName) {
  triton::Storage storage = {};
  const char *repository = nullptr;
  check(TRITONBACKEND_ModelRepository(model, &storage, &repository));
  std::string folder = concat(repository, "/", ask(triton::TRITONBACKEND_ModelVersion, model), "/");
  // The server makes this name up for a folder NAME.ridgeline that has no configuration.
  bool isMadeUp = fileName == "model.ridgeline" && access((folder + fileName).c_str(), F_OK) != 0;
  return folder + (fileName.empty() || isMadeUp ? "model.engine" : fileName);
}

Model::Model(triton::Model *handle)
    : configuration(readConfiguration(handle)), name(ask(triton::TRITONBACKEND_ModelName, handle)),
      path(findEngine(handle, configuration.engineFileName())) {
  Engine described(path, "none");
  rl_generation_limits limits = {.size = sizeof(limits)};
  isGenerationEngine = rl_engine_get_generation_limits(described.get(), &limits) == RL_OK;
  bool completes = ask(triton::TRITONBACKEND_ModelAutoCompleteConfig, handle);
  if (isGenerationEngine) {
    if (completes)
      configuration.completeForGeneration();
    configuration.matchForGeneration();
  } else {
    if (completes)
      configuration.complete(described);
    configuration.match(described);
  }
  if (completes)
    writeConfiguration(handle, configuration.text());
}

std::shared_ptr<const Engine> Model::engineFor(triton::Instance *instance) {
  std::string device =
      configuration.chooseDevice(ask(triton::TRITONBACKEND_ModelInstanceKind, instance),
                                 ask(triton::TRITONBACKEND_ModelInstanceDeviceId, instance));
  std::lock_guard lock(mutex);
  std::erase_if(engines, [](const auto &engine) { return engine.expired(); });
  // A model is on the simulator or on GPUs, never both, so only an ordinal rules an engine out.
  for (const std::weak_ptr<const Engine> &held : engines)
    if (std::shared_ptr<const Engine> engine = held.lock())
      if (!device.starts_with("cuda:") || device == concat("cuda:", engine->info().device_ordinal))
        return engine;

  auto engine = std::make_shared<const Engine>(path, device);
  engines.push_back(engine);
  rl_engine_info info = engine->info();
  log(info.simulated ? LogLevel::Warning : LogLevel::Info,
      concat(name, ": loaded ", info.weight_bytes, " bytes of weights onto ", info.device_name,
             info.simulated ? ", which is for tests and runs on the CPU" : "")
          .c_str());
  return engine;
}

static std::optional<int> gpuOf(const Engine &engine) {
  rl_engine_info info = engine.info();
  return info.simulated ? std::nullopt : std::optional(info.device_ordinal);
}

// The configuration is matched again, because the file may have been replaced since it was read.
BatchInstance::BatchInstance(Model &model, triton::Instance *handle)
    : name(ask(triton::TRITONBACKEND_ModelInstanceName, handle)), engine(model.engineFor(handle)),
      endpoint{handle, model.configuration.match(*engine), gpuOf(*engine)},
      runner(*engine, endpoint.signature.isBatched,
             [this](int64_t rows, const Timing &timing) { report(rows, timing); }) {}

void BatchInstance::execute(std::span<triton::Request *const> handles) {
  std::vector<ServerRequest> requests;
  std::vector<Request *> pointers;
  requests.reserve(handles.size());
  for (triton::Request *handle : handles)
    pointers.push_back(&requests.emplace_back(endpoint, handle));
  try {
    runner.serve(pointers);
  } catch (...) {
    for (ServerRequest &request : requests)
      request.finish(std::current_exception(), {});
  }
}

void BatchInstance::report(int64_t rows, const Timing &timing) const {
  logFailure(TRITONBACKEND_ModelInstanceReportBatchStatistics(
      endpoint.instance, rows, timing.start, timing.computeStart, timing.computeEnd, timing.end));
  if (TRITONSERVER_LogIsEnabled(LogLevel::Verbose))
    log(LogLevel::Verbose, concat(name, ": ran a batch of ", rows).c_str());
}

} // namespace ridgeline::serving
