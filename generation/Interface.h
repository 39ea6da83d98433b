// Recognises a generation engine by its inputs and outputs, and reads its limits from them.
#pragma once

#include "Format/Error.h"

#include <ridgeline/generation.h>

#include <vector>

namespace ridgeline::generation {

/// Throws the runtime's latest failure, unless `status` is success.
inline void check(rl_status status) {
  if (status != RL_OK)
    throw engine::Error(status, rl_last_error());
}

/// The keys or the values of one layer.
struct CacheTensor {
  std::string name;
  /// Without the leading number of pages.
  std::vector<int64_t> pageShape;
  uint64_t pageBytes;
};

struct Interface {
  /// Throws for an ordinary engine.
  explicit Interface(const rl_engine *engine);

  rl_generation_limits limits = {};
  /// The entries in a row of the page table.
  int64_t tableWidth = 0;
  std::vector<CacheTensor> cache;
};

} // namespace ridgeline::generation
