// A request that the backend holds, and the responses to it.
#pragma once

#include "Support.h"
#include "TritonApi.h"

#include <exception>

namespace ridgeline::serving {

class Exchange {
public:
  Exchange(triton::Instance *instance, triton::Request *request)
      : instance(instance), held(request) {}

  triton::Request *request() const { return held; }
  bool wants(std::string_view output) const;

  /// Adds an output to the next response, and returns its memory, or null if it has no bytes.
  /// `memory` and `gpu` state a wish and receive the truth.
  void *addOutput(const char *name, triton::Type type, const Shape &shape, size_t bytes,
                  triton::Memory &memory, int64_t &gpu);
  /// Sends a response that is not the last.
  void send();
  /// Sends the last one, and gives the request back to the server. Later calls do nothing.
  void finish(const std::exception_ptr &failure, const Timing &timing) noexcept;

private:
  triton::Response *nextResponse();

  triton::Instance *instance;
  triton::Request *held;
  triton::Response *response = nullptr;
};

} // namespace ridgeline::serving
