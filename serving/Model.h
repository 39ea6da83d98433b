// One version of a model in the server's repository, and its instances.
#pragma once

#include "ServerRequest.h"

#include <mutex>

namespace ridgeline::serving {

class Model {
public:
  /// Settles the configuration. It touches no device.
  explicit Model(triton::Model *handle);

  /// The engine on an instance's device, which lives for as long as an instance there holds it.
  std::shared_ptr<const Engine> engineFor(triton::Instance *instance);

  bool generates() const { return isGenerationEngine; }

  Configuration configuration;

private:
  std::string name;
  std::string path;
  bool isGenerationEngine;
  std::mutex mutex;
  std::vector<std::weak_ptr<const Engine>> engines;
};

/// The server calls an instance from one thread at a time, and different instances at once.
class Instance {
public:
  virtual ~Instance() = default;

  /// Takes on every request, to answer and release it. If it throws, it has touched none.
  virtual void execute(std::span<triton::Request *const> handles) = 0;
};

/// Of an ordinary engine. It has answered the requests when `execute` returns.
class BatchInstance final : public Instance {
public:
  BatchInstance(Model &model, triton::Instance *handle);

  void execute(std::span<triton::Request *const> handles) override;

private:
  void report(int64_t rows, const Timing &timing) const;

  std::string name;
  std::shared_ptr<const Engine> engine;
  Endpoint endpoint;
  BatchRunner runner;
};

} // namespace ridgeline::serving
