// Makes up inputs that an engine accepts.
#pragma once

#include "Tensors/Tensor.h"

namespace ridgeline::cli {

/// The typical value of each symbol.
std::vector<int64_t> typicalSymbols(const engine::EntryPoint &entry);

/// Floats are uniform in [-1, 1], and integers in the range that the engine hints at. Without a
/// hint they are 0 or 1, as booleans are, and each row starts with 1, so that no mask hides a
/// whole row. A seed gives the same values on every machine. A generation engine gets a valid step.
Tensors makeSeededInputs(const engine::EntryPoint &entry, std::span<const int64_t> symbols,
                         uint64_t seed);

} // namespace ridgeline::cli
