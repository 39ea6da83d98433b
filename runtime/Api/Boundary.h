// What every function of the C interface does: check arguments, and turn exceptions into statuses.
// It needs only the public interface, so the scheduler's library uses it too.
#pragma once

#include "Format/Error.h"

#include <algorithm>
#include <cstring>

namespace ridgeline::runtime {

using engine::Error;
using engine::fail;

rl_status guarded(const auto &body) noexcept {
  try {
    body();
    return RL_OK;
  } catch (const Error &error) {
    return rl_report_error(error.status, error.what());
  } catch (const std::bad_alloc &) {
    return rl_report_error(RL_ERROR_OUT_OF_MEMORY, "out of host memory");
  } catch (const std::exception &error) {
    return rl_report_error(RL_ERROR_INTERNAL, error.what());
  }
}

template <typename T>
T *nonNull(T *pointer, const char *name) {
  if (!pointer)
    fail(RL_ERROR_INVALID_ARGUMENT, "the argument '", name, "' is null");
  return pointer;
}

inline size_t checkedSize(size_t size) {
  if (size < sizeof(size_t) || size > 4096)
    fail(RL_ERROR_INVALID_ARGUMENT, "a struct's `size` is ", size,
         "; set it to the struct's sizeof");
  return size;
}

/// Fields that the caller's header lacks are zero. Those that ours lacks must be.
template <typename Options>
Options readOptions(const Options *given) {
  Options options = {};
  if (!given)
    return options;
  size_t size = checkedSize(given->size);
  std::memcpy(&options, given, std::min(size, sizeof(options)));
  for (size_t offset = sizeof(options); offset < size; ++offset)
    if (reinterpret_cast<const char *>(given)[offset] != 0)
      fail(RL_ERROR_INVALID_ARGUMENT, "an option is set that this runtime is too old to know");
  return options;
}

/// Fills as much of the caller's struct as both sides know.
template <typename Info>
void writeInfo(Info *destination, Info info) {
  info.size = checkedSize(nonNull(destination, "info")->size);
  std::memcpy(destination, &info, std::min(info.size, sizeof(info)));
}

inline void checkIndex(size_t index, size_t count, const char *role) {
  if (index >= count)
    fail(RL_ERROR_INVALID_ARGUMENT, "there is no ", role, " ", index, ": the engine has ", count);
}

} // namespace ridgeline::runtime
