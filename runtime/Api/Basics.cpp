// The functions of the C interface that need no object.
#include "Api/Boundary.h"
#include "Format/Schema.h"

#include <cstring>

using namespace ridgeline;

namespace {

/// A fixed buffer, so that running out of memory can be reported too.
thread_local char lastError[2048];

engine::DataType dataType(rl_type type) {
  return unsigned(type) <= UINT8_MAX ? engine::DataType(type) : engine::DataType::Undefined;
}

} // namespace

rl_status rl_report_error(rl_status status, const char *message) {
  // The message may be a part of the latest one.
  size_t length = message ? strnlen(message, sizeof(lastError) - 1) : 0;
  std::memmove(lastError, message ? message : "", length);
  lastError[length] = '\0';
  return status;
}

const char *rl_version() {
  return RIDGELINE_VERSION;
}

const char *rl_last_error() {
  return lastError;
}

size_t rl_type_bits(rl_type type) {
  return elementBits(dataType(type));
}

const char *rl_type_name(rl_type type) {
  return typeName(dataType(type));
}
