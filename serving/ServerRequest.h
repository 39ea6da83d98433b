// One of the server's requests, and its response.
#pragma once

#include "BatchRunner.h"
#include "Configuration.h"
#include "Exchange.h"

namespace ridgeline::serving {

/// What the requests of one instance have in common.
struct Endpoint {
  triton::Instance *instance;
  Signature signature;
  /// The ordinal of the engine's GPU. The simulator has none, and cannot reach a GPU's memory.
  std::optional<int> gpu;
};

/// `finish` answers the request and gives it back to the server. Later calls of it do nothing.
class ServerRequest final : public Request {
public:
  ServerRequest(const Endpoint &endpoint, triton::Request *request)
      : endpoint(endpoint), exchange(endpoint.instance, request) {}

  InputTensor input(size_t index) override;
  void *output(size_t index, const Shape &shape, size_t bytes) override;
  void finish(const std::exception_ptr &failure, const Timing &timing) noexcept override;

private:
  const Endpoint &endpoint;
  Exchange exchange;
};

} // namespace ridgeline::serving
