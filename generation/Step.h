// What the scheduler and the executor tell each other about one step.
#pragma once

#include <cstdint>
#include <optional>
#include <span>

namespace ridgeline::generation {

/// The limits of one generator, which are within those of its engine.
struct Capacity {
  int64_t sequences;
  int64_t stepTokens;
  int64_t context;
  int64_t vocabulary;
  int64_t pages;
  int64_t pageTokens;

  int64_t pagesFor(int64_t tokens) const {
    return tokens / pageTokens + (tokens % pageTokens != 0);
  }
};

/// How to choose the token that follows a chunk.
struct Draw {
  float temperature;
  int32_t topK;
  float topP;
  uint64_t seed;
  bool wantsLogits;
};

/// The tokens that a step takes from one sequence.
struct Chunk {
  std::span<const int32_t> tokens;
  int32_t firstPosition;
  /// The sequence's pages, from its first to the one that takes the chunk's last token.
  std::span<const int32_t> pages;
  /// Only if the chunk reaches the sequence's end.
  std::optional<Draw> draw;
};

/// The result of a draw.
struct Outcome {
  int32_t token;
  const float *logits;
};

} // namespace ridgeline::generation
