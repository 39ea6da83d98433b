// What a generation engine is compiled for.

#pragma once

#include <cstdint>

namespace ridgeline {

struct GenerationLimits {
  /// The most sequences in one step.
  int64_t sequences = 1;
  /// The most tokens of one sequence.
  int64_t context = 2;
  /// The most new tokens in one step, of all its sequences.
  int64_t stepTokens = 1;
  /// Whether keys and values are cached as E4M3.
  bool fp8Cache = false;
};

} // namespace ridgeline
