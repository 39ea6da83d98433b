// Takes requests on the server's thread, and steps and responds on its own.
#include "GenerationInstance.h"

#include "Server.h"

namespace ridgeline::serving {

GenerationInstance::GenerationInstance(Model &model, triton::Instance *handle)
    : handle(handle), options(model.configuration.matchForGeneration()),
      engine(model.engineFor(handle)), generator(*engine, options) {
  rl_generation_limits limits = generationLimits(*engine);
  maxSequences =
      std::min(limits.max_sequences, options.max_sequences ? options.max_sequences : INT64_MAX);
  int64_t tokens = generator.statistics().pages * limits.page_tokens;
  log(triton::LogLevel::Info,
      concat(ask(triton::TRITONBACKEND_ModelInstanceName, handle), ": the cache holds ", tokens,
             " tokens in ", tokens * limits.cache_bytes_per_token, " bytes")
          .c_str());
  worker = std::thread([this] { work(); });
}

GenerationInstance::~GenerationInstance() {
  {
    std::lock_guard lock(mutex);
    isStopping = true;
  }
  changed.notify_all();
  worker.join();
}

void GenerationInstance::execute(std::span<triton::Request *const> handles) {
  std::unique_lock lock(mutex);
  for (triton::Request *given : handles) {
    GenerationRequest request(handle, given);
    try {
      requests.emplace(request.submitTo(generator), request);
    } catch (...) {
      request.fail(std::current_exception());
    }
  }
  changed.notify_all();
  changed.wait(lock, [&] { return std::ssize(requests) < maxSequences; });
}

void GenerationInstance::work() {
  while (waitForRequests()) {
    try {
      passOnCancellations();
      step();
    } catch (...) {
      failAll(std::current_exception());
    }
  }
}

/// Returns false once there will be no more.
bool GenerationInstance::waitForRequests() {
  std::unique_lock lock(mutex);
  changed.wait(lock, [&] { return isStopping || !requests.empty(); });
  return !requests.empty();
}

void GenerationInstance::passOnCancellations() {
  std::lock_guard lock(mutex);
  for (const auto &[id, request] : requests)
    if (request.isCancelled())
      generator.cancel(id);
}

void GenerationInstance::step() {
  int64_t stepsBefore = generator.statistics().steps;
  uint64_t start = now();
  std::span<const rl_event> events = generator.step();
  uint64_t end = now();
  // A step that only ends cancelled requests does not run the engine.
  if (rl_generator_statistics after = generator.statistics(); after.steps != stepsBefore)
    logFailure(TRITONBACKEND_ModelInstanceReportBatchStatistics(handle, after.step_sequences, start,
                                                                start, end, end));
  for (const rl_event &event : events)
    respond(event);
}

void GenerationInstance::respond(const rl_event &event) {
  std::lock_guard lock(mutex);
  auto found = requests.find(event.request);
  if (found == requests.end())
    return;
  try {
    found->second.respond(event);
    if (event.finish == RL_FINISH_NONE)
      return;
  } catch (...) {
    found->second.fail(std::current_exception());
    rl_generator_cancel(generator.get(), event.request);
  }
  requests.erase(found);
  changed.notify_all();
}

/// To try again could go on for ever, and no one request is to blame.
void GenerationInstance::failAll(const std::exception_ptr &failure) {
  std::lock_guard lock(mutex);
  for (auto &[id, request] : requests) {
    request.fail(failure);
    rl_generator_cancel(generator.get(), id);
  }
  requests.clear();
  changed.notify_all();
}

} // namespace ridgeline::serving
