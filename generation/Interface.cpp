// Holds an engine's tensors to the form of a step, which docs/generation.md describes.
#include "Interface.h"

#include <algorithm>

namespace ridgeline::generation {
namespace {

using Tensors = std::vector<rl_tensor_info>;

Tensors list(const rl_engine *engine, size_t count, decltype(&rl_engine_get_input) query) {
  Tensors tensors(count, {.size = sizeof(rl_tensor_info)});
  for (size_t index = 0; index < count; ++index)
    check(query(engine, index, &tensors[index]));
  return tensors;
}

[[noreturn]] void refuse(const auto &...reason) {
  engine::fail(RL_ERROR_INVALID_ARGUMENT, "this is not a generation engine: ", reason...);
}

rl_tensor_info find(const Tensors &tensors, std::string_view name, rl_type type, size_t rank) {
  for (const rl_tensor_info &tensor : tensors)
    if (tensor.name == name && tensor.type == type && tensor.rank == rank)
      return tensor;
  refuse("it has no ", rl_type_name(type), " tensor '", name, "' of rank ", rank);
}

/// How many values an `int32` input takes, from 0 on.
int64_t countValues(const rl_tensor_info &input) {
  if (input.max_value < 0 || input.max_value >= INT32_MAX)
    refuse("it does not say which values '", input.name, "' takes");
  return input.max_value + 1;
}

CacheTensor describeCache(const rl_tensor_info &input) {
  if (input.rank != 4 || input.max_shape[0] < 1 ||
      std::any_of(input.shape + 1, input.shape + 4, [](int64_t extent) { return extent < 1; }))
    refuse("it writes to its input '", input.name, "', which is no cache of pages");
  return {input.name, {input.shape + 1, input.shape + 4}, input.max_bytes / input.max_shape[0]};
}

} // namespace

Interface::Interface(const rl_engine *engine) {
  rl_engine_info info = {.size = sizeof(info)};
  check(rl_engine_get_info(engine, &info));
  Tensors inputs = list(engine, info.input_count, rl_engine_get_input);
  Tensors outputs = list(engine, info.output_count, rl_engine_get_output);

  limits.max_pages = INT32_MAX;
  for (const rl_tensor_info &input : inputs) {
    if (!input.updated)
      continue;
    cache.push_back(describeCache(input));
    limits.page_tokens = cache.front().pageShape[1];
    if (input.shape[2] != limits.page_tokens)
      refuse("the pages of '", input.name, "' and '", cache.front().name, "' differ in length");
    limits.max_pages = std::min(limits.max_pages, input.max_shape[0]);
    limits.cache_bytes_per_token += cache.back().pageBytes / limits.page_tokens;
    limits.cache_type = input.type;
  }
  if (cache.empty())
    refuse("it has no paged cache. Compile a decoder with --max-sequences N --max-context T");

  rl_tensor_info tokens = find(inputs, "tokens", RL_INT32, 1);
  rl_tensor_info table = find(inputs, "page_table", RL_INT32, 2);
  for (const char *name : {"starts", "rows", "top_k"})
    find(inputs, name, RL_INT32, 1);
  for (const char *name : {"temperatures", "top_p"})
    find(inputs, name, RL_FLOAT32, 1);
  find(inputs, "seeds", RL_INT64, 1);
  find(outputs, "next_tokens", RL_INT32, 1);

  tableWidth = table.shape[1];
  limits.max_sequences = table.max_shape[0];
  limits.max_step_tokens = tokens.max_shape[0];
  limits.max_context = countValues(find(inputs, "positions", RL_INT32, 1));
  limits.vocabulary_size = countValues(tokens);
  limits.logit_count = find(outputs, "logits", RL_FLOAT32, 2).shape[1];
  if (limits.max_sequences < 1 || limits.max_step_tokens < 1 || limits.logit_count < 1 ||
      limits.cache_bytes_per_token < 1 ||
      tableWidth <= (limits.max_context - 1) / limits.page_tokens)
    refuse("the shapes of its tensors leave no room for a sequence");
}

} // namespace ridgeline::generation
