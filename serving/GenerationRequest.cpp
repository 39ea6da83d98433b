// Reads a prompt and its settings from a request's inputs, and turns events into responses.
#include "GenerationRequest.h"

#include "Server.h"

#include <cstring>
#include <random>

namespace ridgeline::serving {
namespace {

using namespace triton;
using generation::Tensor;

/// The scheduler reads and writes tokens on the host.
void checkOnHost(Memory memory, const Tensor &tensor) {
  if (memory == Memory::Gpu)
    refuse("'", tensor.name, "' is in GPU memory, but a model that generates needs host memory");
}

Input *findInput(Request *request, std::string_view name) {
  for (uint32_t index = ask(TRITONBACKEND_RequestInputCount, request); index-- > 0;) {
    const char *found = nullptr;
    check(TRITONBACKEND_RequestInputName(request, index, &found));
    if (found != name)
      continue;
    Input *input = nullptr;
    check(TRITONBACKEND_RequestInput(request, found, &input));
    return input;
  }
  return nullptr;
}

/// Nothing for an input that is left out. The server has checked its type.
template <typename T>
std::vector<T> readList(Request *request, const Tensor &tensor) {
  Input *input = findInput(request, tensor.name);
  if (!input)
    return {};
  const int64_t *shape = nullptr;
  uint32_t rank = 0;
  uint32_t pieceCount = 0;
  check(
      TRITONBACKEND_InputProperties(input, nullptr, nullptr, &shape, &rank, nullptr, &pieceCount));
  std::string joined;
  for (uint32_t piece = 0; piece < pieceCount; ++piece) {
    const void *data = nullptr;
    uint64_t bytes = 0;
    Memory memory = Memory::Host;
    int64_t gpu = 0;
    check(TRITONBACKEND_InputBuffer(input, piece, &data, &bytes, &memory, &gpu));
    checkOnHost(memory, tensor);
    joined.append(static_cast<const char *>(data), bytes);
  }
  std::vector<T> values(joined.size() / sizeof(T));
  if (rank != 1 || shape[0] != std::ssize(values) || joined.size() % sizeof(T) != 0)
    refuse("input '", tensor.name, "' has ", joined.size(), " bytes, which do not fit its shape ",
           describe({shape, rank}));
  joined.copy(reinterpret_cast<char *>(values.data()), joined.size());
  return values;
}

template <typename T>
std::optional<T> readScalar(Request *request, const Tensor &tensor) {
  std::vector<T> values = readList<T>(request, tensor);
  return values.empty() ? std::nullopt : std::optional(values[0]);
}

uint64_t drawSeed() {
  std::random_device device;
  return std::uniform_int_distribution<uint64_t>()(device);
}

/// The server's form of a string is its length in four bytes, and then its characters.
std::string withLength(std::string_view text) {
  uint32_t length = text.size();
  return std::string(reinterpret_cast<const char *>(&length), sizeof(length)).append(text);
}

} // namespace

uint64_t GenerationRequest::submitTo(Generator &generator) const {
  Request *request = exchange.request();
  std::vector<int32_t> stopTokens = readList<int32_t>(request, generation::stopTokens);
  std::optional<uint64_t> seed = readScalar<uint64_t>(request, generation::seed);
  rl_request settings = {
      .max_new_tokens = readScalar<int32_t>(request, generation::maxNewTokens).value_or(INT32_MAX),
      .stop_tokens = stopTokens.data(),
      .stop_token_count = stopTokens.size(),
      .temperature = readScalar<float>(request, generation::temperature).value_or(0),
      .top_k = readScalar<int32_t>(request, generation::topK).value_or(0),
      .top_p = readScalar<float>(request, generation::topP).value_or(1),
      .seed = seed ? *seed : drawSeed()};
  // The scheduler would take it for no limit.
  if (settings.top_p == 0)
    refuse("top_p must be above 0");
  return generator.submit(readList<int32_t>(request, generation::inputIds), settings);
}

bool GenerationRequest::isCancelled() const {
  return ask(TRITONBACKEND_RequestIsCancelled, exchange.request());
}

void GenerationRequest::respond(const rl_event &event) {
  if (event.finish == RL_FINISH_CANCELLED)
    throw Cancellation("the request was cancelled");
  if (event.finish == RL_FINISH_FAILED)
    throw std::runtime_error(event.message);

  uint64_t computeEnd = now();
  bool isLast = event.finish != RL_FINISH_NONE;
  std::string reason = withLength(isLast ? rl_finish_name(event.finish) : "");
  write(generation::token, Type::I32, std::as_bytes(std::span(&event.token, 1)));
  write(generation::finishReason, Type::Bytes, std::as_bytes(std::span(reason)));
  if (isLast)
    exchange.finish(nullptr, {start, start, computeEnd, now()});
  else
    exchange.send();
}

void GenerationRequest::write(const Tensor &tensor, Type type, std::span<const std::byte> bytes) {
  if (!exchange.wants(tensor.name))
    return;
  Memory memory = Memory::Host;
  int64_t gpu = 0;
  void *data = exchange.addOutput(tensor.name, type, {tensor.extent}, bytes.size(), memory, gpu);
  checkOnHost(memory, tensor);
  std::memcpy(data, bytes.data(), bytes.size());
}

} // namespace ridgeline::serving
