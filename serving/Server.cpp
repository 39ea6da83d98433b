// Converts between the server's errors and exceptions.
#include "Server.h"

#include <ridgeline/runtime.hpp>

namespace ridgeline::serving {

using namespace triton;

static ErrorCode codeOf(rl_status status) {
  switch (status) {
  case RL_ERROR_INVALID_SHAPE:
  case RL_ERROR_INVALID_DATA:
    return ErrorCode::InvalidArgument;
  case RL_ERROR_NO_DEVICE:
  case RL_ERROR_WRONG_DEVICE:
  case RL_ERROR_OUT_OF_MEMORY:
    return ErrorCode::Unavailable;
  default:
    return ErrorCode::Internal;
  }
}

void check(Error *result) {
  if (OwnedError error{result})
    throw std::runtime_error(TRITONSERVER_ErrorMessage(result));
}

OwnedError toServerError(const std::exception_ptr &failure) noexcept {
  try {
    std::rethrow_exception(failure);
  } catch (const RuntimeError &error) {
    return OwnedError(TRITONSERVER_ErrorNew(codeOf(error.status()), error.what()));
  } catch (const Cancellation &error) {
    return OwnedError(TRITONSERVER_ErrorNew(ErrorCode::Cancelled, error.what()));
  } catch (const std::invalid_argument &error) {
    return OwnedError(TRITONSERVER_ErrorNew(ErrorCode::InvalidArgument, error.what()));
  } catch (const std::exception &error) {
    return OwnedError(TRITONSERVER_ErrorNew(ErrorCode::Internal, error.what()));
  } catch (...) {
    return OwnedError(TRITONSERVER_ErrorNew(ErrorCode::Internal, "the server threw an exception"));
  }
}

std::string textOf(Message *message) {
  const char *text = nullptr;
  size_t bytes = 0;
  check(TRITONSERVER_MessageSerializeToJson(message, &text, &bytes));
  return {text, bytes};
}

void log(LogLevel level, const char *text, std::source_location where) noexcept {
  OwnedError ignored(TRITONSERVER_LogMessage(level, where.file_name(), int(where.line()), text));
}

bool logFailure(Error *result, std::source_location where) noexcept {
  OwnedError error(result);
  if (error)
    log(LogLevel::Error, TRITONSERVER_ErrorMessage(result), where);
  return !error;
}

} // namespace ridgeline::serving
