// A model whose next token is a hash of the whole sequence, so that any wrong page changes it.
#pragma once

#include <ridgeline/generation.h>

#include <span>
#include <string>
#include <vector>

namespace ridgeline::toy {

using Ids = std::vector<int32_t>;

/// It generates only the ordinary ids.
inline constexpr int32_t ordinaryIds = 50, vocabulary = 64;
/// After these it gives no token, an id outside the vocabulary, and on a device a fault.
inline constexpr int32_t givesNothing = 60, givesExcess = 61, givesFault = 62;

/// A greedy draw has the seed 0.
inline int32_t nextToken(std::span<const int32_t> ids, uint64_t seed) {
  if (ids.back() == givesNothing || ids.back() == givesExcess)
    return ids.back() == givesNothing ? -1 : vocabulary;
  uint32_t hash = 0;
  for (int32_t id : ids)
    hash = (hash + id) * 1664525 + 1013904223;
  return int32_t(((hash + uint32_t(seed)) >> 8) % ordinaryIds);
}

inline Ids continueGreedily(Ids ids, size_t count) {
  for (size_t made = 0; made < count; ++made)
    ids.push_back(nextToken(ids, 0));
  return {ids.end() - ptrdiff_t(count), ids.end()};
}

inline Ids makePrompt(size_t length, int32_t first = 1) {
  Ids ids;
  while (ids.size() < length)
    ids.push_back(int32_t(first + 7 * ids.size()) % ordinaryIds);
  return ids;
}

/// The events of one request.
struct Result {
  /// Returns false for an event after the last.
  bool add(const rl_event &event) {
    if (finish != RL_FINISH_NONE)
      return false;
    if (event.token >= 0)
      tokens.push_back(event.token);
    finish = event.finish;
    message = event.message;
    return true;
  }

  Ids tokens;
  rl_finish finish = RL_FINISH_NONE;
  std::string message;
};

} // namespace ridgeline::toy
