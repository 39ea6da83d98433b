// One of the server's requests to a model that generates, and its stream of responses.
#pragma once

#include "Exchange.h"
#include "GenerationTensors.h"

#include <ridgeline/generation.hpp>

namespace ridgeline::serving {

/// It must be ended, by `respond` or by `fail`.
class GenerationRequest {
public:
  GenerationRequest(triton::Instance *instance, triton::Request *request)
      : exchange(instance, request), start(now()) {}

  /// Returns its id in the generator.
  uint64_t submitTo(Generator &generator) const;

  bool isCancelled() const;
  /// Sends the response for an event, which may be the last. If it throws, the request goes on.
  void respond(const rl_event &event);
  void fail(const std::exception_ptr &failure) noexcept { exchange.finish(failure, {}); }

private:
  void write(const generation::Tensor &tensor, triton::Type type, std::span<const std::byte> bytes);

  Exchange exchange;
  uint64_t start;
};

} // namespace ridgeline::serving
