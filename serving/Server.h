// Errors, messages and the log: the server's C interface in terms of exceptions and strings.
#pragma once

#include "TritonApi.h"

#include <exception>
#include <memory>
#include <source_location>
#include <stdexcept>
#include <string>

namespace ridgeline::serving {

template <auto destroy>
struct Deleter {
  void operator()(auto *object) const { destroy(object); }
};
using OwnedError = std::unique_ptr<triton::Error, Deleter<triton::TRITONSERVER_ErrorDelete>>;
using OwnedMessage = std::unique_ptr<triton::Message, Deleter<triton::TRITONSERVER_MessageDelete>>;

/// The failure of a request that its client has given up.
struct Cancellation : std::runtime_error {
  using runtime_error::runtime_error;
};

/// Throws if a call to the server failed.
void check(triton::Error *result);

/// The result of a call that takes an object and has one out-parameter.
template <typename Object, typename Value>
Value ask(triton::Error *(*query)(Object *, Value *), Object *object) {
  Value value = {};
  check(query(object, &value));
  return value;
}

/// Its code tells a client whose fault it was.
OwnedError toServerError(const std::exception_ptr &failure) noexcept;

std::string textOf(triton::Message *message);

void log(triton::LogLevel level, const char *text,
         std::source_location where = std::source_location::current()) noexcept;

/// For a call whose failure no client can be told of. Returns whether it succeeded.
bool logFailure(triton::Error *result,
                std::source_location where = std::source_location::current()) noexcept;

} // namespace ridgeline::serving
