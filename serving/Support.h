// Shapes, times, and the exception for a request or a configuration that is at fault.
#pragma once

#include "Format/Error.h"

#include <chrono>
#include <span>
#include <vector>

namespace ridgeline::serving {

using engine::concat;
using Shape = std::vector<int64_t>;

/// Nanoseconds of the steady clock. Inputs are copied before the computation, and outputs after.
struct Timing {
  uint64_t start = 0;
  uint64_t computeStart = 0;
  uint64_t computeEnd = 0;
  uint64_t end = 0;
};

inline uint64_t now() {
  return std::chrono::nanoseconds(std::chrono::steady_clock::now().time_since_epoch()).count();
}

[[noreturn]] void refuse(const auto &...parts) {
  throw std::invalid_argument(concat(parts...));
}

inline std::string describe(std::span<const int64_t> shape) {
  std::string text;
  for (int64_t extent : shape)
    text += concat(text.empty() ? "" : ", ", extent);
  return concat("[", text, "]");
}

} // namespace ridgeline::serving
