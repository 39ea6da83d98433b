// Finds a request's tensors in the server's memory, and sends its response.
#include "ServerRequest.h"

#include "Server.h"

#include <algorithm>

namespace ridgeline::serving {
namespace {

using namespace triton;

/// Where a buffer is. It starts as the wish that keeps an ensemble's tensors on the GPU.
struct Location {
  explicit Location(const Endpoint &endpoint)
      : memory(endpoint.gpu ? Memory::Gpu : Memory::Host), gpu(endpoint.gpu.value_or(0)) {}

  /// A GPU's driver copies from and to any memory, that of other GPUs included.
  void checkReachable(const Endpoint &endpoint, const ServedTensor &tensor) const {
    if (memory == Memory::Gpu && !endpoint.gpu)
      refuse("'", tensor.name, "' is in GPU memory, but the model runs on the simulator");
  }

  Memory memory;
  int64_t gpu;
};

bool fits(const Shape &shape, const ServedTensor &tensor) {
  return std::ranges::equal(shape, tensor.shape, [](int64_t extent, int64_t configured) {
    return configured == -1 || extent == configured;
  });
}

} // namespace

InputTensor ServerRequest::input(size_t index) {
  const ServedTensor &tensor = endpoint.signature.inputs[index];
  Input *input = nullptr;
  check(TRITONBACKEND_RequestInput(exchange.request(), tensor.name.c_str(), &input));
  const int64_t *shape = nullptr;
  uint32_t rank = 0;
  uint32_t pieceCount = 0;
  check(
      TRITONBACKEND_InputProperties(input, nullptr, nullptr, &shape, &rank, nullptr, &pieceCount));

  InputTensor result = {.shape = {shape, shape + rank}};
  // The server has checked types and shapes, but it takes a batch of 0 for no batch axis at all.
  if (!fits(result.shape, tensor))
    refuse("input '", tensor.name, "' has no rows");
  if (tensor.hasExtraAxis)
    result.shape.pop_back();
  for (uint32_t piece = 0; piece < pieceCount; ++piece) {
    const void *data = nullptr;
    uint64_t bytes = 0;
    Location location(endpoint);
    check(TRITONBACKEND_InputBuffer(input, piece, &data, &bytes, &location.memory, &location.gpu));
    location.checkReachable(endpoint, tensor);
    result.pieces.push_back({data, bytes});
  }
  return result;
}

void *ServerRequest::output(size_t index, const Shape &engineShape, size_t bytes) {
  const ServedTensor &tensor = endpoint.signature.outputs[index];
  if (!exchange.wants(tensor.name))
    return nullptr;
  Shape shape = engineShape;
  if (tensor.hasExtraAxis)
    shape.push_back(1);
  if (!fits(shape, tensor))
    refuse("output '", tensor.name, "' has shape ", describe(shape), ", but is configured as ",
           describe(tensor.shape));

  Location location(endpoint);
  void *data = exchange.addOutput(tensor.name.c_str(), tensor.type, shape, bytes, location.memory,
                                  location.gpu);
  if (data)
    location.checkReachable(endpoint, tensor);
  return data;
}

void ServerRequest::finish(const std::exception_ptr &failure, const Timing &timing) noexcept {
  exchange.finish(failure, timing);
}

} // namespace ridgeline::serving
