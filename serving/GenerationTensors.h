// The tensors of a model that generates. They are the backend's own, and not the engine's.
#pragma once

#include <cstdint>

namespace ridgeline::serving::generation {

/// It has one axis.
struct Tensor {
  const char *name;
  const char *configuredType;
  /// -1 for any.
  int64_t extent;
};

inline constexpr Tensor inputIds = {"input_ids", "TYPE_INT32", -1};
inline constexpr Tensor maxNewTokens = {"max_new_tokens", "TYPE_INT32", 1};
inline constexpr Tensor stopTokens = {"stop_tokens", "TYPE_INT32", -1};
inline constexpr Tensor temperature = {"temperature", "TYPE_FP32", 1};
inline constexpr Tensor topK = {"top_k", "TYPE_INT32", 1};
inline constexpr Tensor topP = {"top_p", "TYPE_FP32", 1};
inline constexpr Tensor seed = {"seed", "TYPE_UINT64", 1};
/// All but the first are optional.
inline constexpr Tensor inputs[] = {inputIds, maxNewTokens, stopTokens, temperature,
                                    topK,     topP,         seed};

inline constexpr Tensor token = {"token", "TYPE_INT32", 1};
inline constexpr Tensor finishReason = {"finish_reason", "TYPE_STRING", 1};
inline constexpr Tensor outputs[] = {token, finishReason};

} // namespace ridgeline::serving::generation
