// An instance of a model that generates: a cache, and a thread that steps while it has requests.
#pragma once

#include "GenerationRequest.h"
#include "Model.h"

#include <condition_variable>
#include <map>
#include <thread>

namespace ridgeline::serving {

class GenerationInstance final : public Instance {
public:
  GenerationInstance(Model &model, triton::Instance *handle);
  /// Runs its requests to their ends first.
  ~GenerationInstance() override;

  /// Adds the requests to the running batch, and returns once that has room for another. Until then
  /// the server keeps further requests in its own queue, or gives them to other instances.
  void execute(std::span<triton::Request *const> handles) override;

private:
  void work();
  bool waitForRequests();
  void passOnCancellations();
  void step();
  void respond(const rl_event &event);
  void failAll(const std::exception_ptr &failure);

  triton::Instance *handle;
  rl_generator_options options;
  std::shared_ptr<const Engine> engine;
  Generator generator;
  int64_t maxSequences;

  /// Guards the two members that follow `changed`.
  std::mutex mutex;
  std::condition_variable changed;
  std::map<uint64_t, GenerationRequest> requests;
  bool isStopping = false;

  std::thread worker;
};

} // namespace ridgeline::serving
