// Makes made-up inputs into a step that a generation engine can run, which random ones are not.
#pragma once

#include "Tensors/Tensor.h"

namespace ridgeline::cli {

/// Whether the entry point is the step of a generation engine.
bool isStep(const engine::EntryPoint &entry);

/// Changes the symbols that are not `given` as far as the others need: every sequence gets a token
/// and a row of logits, and the cache has room.
void completeStepSymbols(const engine::EntryPoint &entry, std::span<int64_t> symbols,
                         const std::vector<bool> &given);

/// The symbols that a variant of any engine is tuned for. No price depends on the size of a step's
/// cache, so that is raised to what the variant's sequences need.
std::vector<int64_t> pointOf(const engine::EntryPoint &entry, size_t variant);

/// Keeps the ids and the cache's content. The sequences share the tokens and the pages evenly, each
/// ends where its pages do, and the draws are greedy. Rejects shapes that no step has.
void arrangeStep(const engine::EntryPoint &entry, Tensors &inputs);

} // namespace ridgeline::cli
