// Builds and sends responses, and counts each request in the server's statistics.
#include "Exchange.h"

#include "Server.h"

#include <utility>

namespace ridgeline::serving {

using namespace triton;

bool Exchange::wants(std::string_view output) const {
  for (uint32_t index = ask(TRITONBACKEND_RequestOutputCount, held); index-- > 0;) {
    const char *name = nullptr;
    check(TRITONBACKEND_RequestOutputName(held, index, &name));
    if (name == output)
      return true;
  }
  return false;
}

Response *Exchange::nextResponse() {
  if (!response)
    check(TRITONBACKEND_ResponseNew(&response, held));
  return response;
}

void *Exchange::addOutput(const char *name, Type type, const Shape &shape, size_t bytes,
                          Memory &memory, int64_t &gpu) {
  Output *output = nullptr;
  check(TRITONBACKEND_ResponseOutput(nextResponse(), &output, name, type, shape.data(),
                                     shape.size()));
  void *data = nullptr;
  check(TRITONBACKEND_OutputBuffer(output, &data, bytes, &memory, &gpu));
  if (bytes == 0)
    return nullptr;
  if (!data)
    throw std::runtime_error(concat("the server has no memory for output '", name, "'"));
  return data;
}

void Exchange::send() {
  Response *sent = nextResponse();
  response = nullptr;
  check(TRITONBACKEND_ResponseSend(sent, /*flags=*/0, nullptr));
}

void Exchange::finish(const std::exception_ptr &failure, const Timing &timing) noexcept {
  if (!held)
    return;
  // Before the response, so that a client which has its answer finds it counted.
  logFailure(TRITONBACKEND_ModelInstanceReportStatistics(
      instance, held, !failure, timing.start, timing.computeStart, timing.computeEnd, timing.end));
  OwnedError error = failure ? toServerError(failure) : nullptr;
  if (response || logFailure(TRITONBACKEND_ResponseNew(&response, held)))
    logFailure(TRITONBACKEND_ResponseSend(response, finalResponse, error.get()));
  logFailure(TRITONBACKEND_RequestRelease(std::exchange(held, nullptr), releaseAll));
}

} // namespace ridgeline::serving
