// Sizes and binds a generator's memory, and turns chunks into the engine's inputs.
#include "Executor.h"

#include <algorithm>
#include <cmath>
#include <cstring>
#include <numeric>

namespace ridgeline::generation {
namespace {

using engine::fail;

constexpr double defaultCacheShare = 0.9;
/// The simulator reports the memory of the GPU that it stands for, but fills the host's.
constexpr uint64_t simulatedFreeBytes = uint64_t{1} << 30;
constexpr uint64_t cacheAlignment = 256;

Buffer createBuffer(const rl_engine *engine, uint64_t bytes) {
  rl_buffer *buffer = nullptr;
  check(rl_buffer_create(engine, bytes, &buffer));
  return Buffer(buffer);
}

HostBuffer createHostBuffer(const rl_engine *engine, uint64_t bytes) {
  rl_host_buffer *buffer = nullptr;
  check(rl_host_buffer_create(engine, bytes, &buffer));
  return HostBuffer(buffer);
}

int64_t applyOption(int64_t limit, int64_t option, const char *name) {
  if (option < 0)
    fail(RL_ERROR_INVALID_ARGUMENT, "the option `", name, "` is ", option,
         ", but must not be negative");
  return option == 0 ? limit : std::min(limit, option);
}

/// All but the bounds on the cache's memory.
Capacity chooseCapacity(const rl_generation_limits &limits, const rl_generator_options &options) {
  Capacity capacity = {
      .sequences = applyOption(limits.max_sequences, options.max_sequences, "max_sequences"),
      .stepTokens = applyOption(limits.max_step_tokens, options.max_step_tokens, "max_step_tokens"),
      .context = limits.max_context,
      .vocabulary = limits.vocabulary_size,
      .pages = applyOption(limits.max_pages, options.cache_pages, "cache_pages"),
      .pageTokens = limits.page_tokens};
  capacity.sequences = std::min(capacity.sequences, capacity.stepTokens);
  capacity.pages =
      std::min({capacity.pages, capacity.sequences * capacity.pagesFor(capacity.context),
                capacity.pagesFor(applyOption(INT64_MAX, options.cache_tokens, "cache_tokens"))});
  return capacity;
}

uint64_t findFreeBytes(const rl_engine *engine) {
  rl_engine_info info = {.size = sizeof(info)};
  uint64_t bytes = 0;
  check(rl_engine_get_info(engine, &info));
  check(rl_engine_get_free_memory(engine, &bytes));
  return info.simulated ? std::min(bytes, simulatedFreeBytes) : bytes;
}

uint64_t countAffordablePages(const rl_engine *engine, const rl_generator_options &options,
                              uint64_t pageBytes) {
  if (std::isnan(options.cache_share) || options.cache_share < 0 || options.cache_share > 1)
    fail(RL_ERROR_INVALID_ARGUMENT, "the option `cache_share` must be from 0 to 1");
  if (options.cache_bytes != 0 && options.cache_bytes < pageBytes)
    fail(RL_ERROR_INVALID_ARGUMENT, "a cache of ", options.cache_bytes,
         " bytes is too small: one page takes ", pageBytes);
  uint64_t bytes = options.cache_bytes ? options.cache_bytes : UINT64_MAX;
  bool isSized = options.cache_pages || options.cache_tokens || options.cache_bytes;
  if (options.cache_share == 0 && isSized)
    return bytes / pageBytes;
  double share = options.cache_share == 0 ? defaultCacheShare : options.cache_share;
  auto available = uint64_t(share * double(findFreeBytes(engine)));
  if (available < pageBytes)
    fail(RL_ERROR_OUT_OF_MEMORY, "the device has ", available,
         " bytes for the cache, but one page takes ", pageBytes);
  return std::min(bytes, available) / pageBytes;
}

} // namespace

void Mirror::allocate(const rl_engine *engine, rl_stream stream) {
  device = createBuffer(engine, bytes);
  host = createHostBuffer(engine, bytes);
  std::memset(hostBytes(), 0, bytes);
  upload(hostBytes() + bytes, stream);
  check(wait(stream));
}

void Mirror::upload(const void *end, rl_stream stream) const {
  uint64_t count = static_cast<const std::byte *>(end) - hostBytes();
  check(rl_buffer_write(device.get(), 0, hostBytes(), count, stream));
}

void Mirror::download(const void *end, rl_stream stream) const {
  uint64_t count = static_cast<const std::byte *>(end) - hostBytes();
  check(rl_buffer_read(device.get(), 0, hostBytes(), count, stream));
}

Executor::Executor(const rl_engine *engine, const rl_generator_options &options)
    : interface(engine), chosen(chooseCapacity(interface.limits, options)) {
  rl_context *created = nullptr;
  check(rl_context_create(engine, nullptr, &created));
  context.reset(created);
  check(rl_context_get_stream(created, &stream));
  bindInputs(engine);
  bindOutputs(engine);
  // Last, because it may take what the rest has left free.
  uint64_t pageBytes = interface.limits.cache_bytes_per_token * chosen.pageTokens;
  chosen.pages =
      int64_t(std::min<uint64_t>(chosen.pages, countAffordablePages(engine, options, pageBytes)));
  bindCache(engine);
}

void Executor::bindInputs(const rl_engine *engine) {
  tokens = inputs.add<int32_t>(chosen.stepTokens);
  positions = inputs.add<int32_t>(chosen.stepTokens);
  starts = inputs.add<int32_t>(chosen.sequences + 1);
  rows = inputs.add<int32_t>(chosen.sequences);
  temperatures = inputs.add<float>(chosen.sequences);
  topK = inputs.add<int32_t>(chosen.sequences);
  topP = inputs.add<float>(chosen.sequences);
  seeds = inputs.add<uint64_t>(chosen.sequences);
  pageTable = inputs.add<int32_t>(chosen.sequences * interface.tableWidth);
  inputs.allocate(engine, stream);
  auto bind = [&](const char *name, auto array) {
    check(rl_context_bind_input(context.get(), name, inputs.onDevice(array)));
  };
  bind("tokens", tokens);
  bind("positions", positions);
  bind("starts", starts);
  bind("rows", rows);
  bind("temperatures", temperatures);
  bind("top_k", topK);
  bind("top_p", topP);
  bind("seeds", seeds);
  bind("page_table", pageTable);
}

void Executor::bindOutputs(const rl_engine *engine) {
  faultWord = outputs.add<uint32_t>(1);
  nextTokens = outputs.add<int32_t>(chosen.sequences);
  outputs.allocate(engine, stream);
  uint64_t logitBytes = chosen.sequences * interface.limits.logit_count * sizeof(float);
  logits = createBuffer(engine, logitBytes);
  hostLogits = createHostBuffer(engine, logitBytes);
  outcomes.reserve(chosen.sequences);
  check(rl_context_bind_fault_word(context.get(), outputs.onDevice(faultWord)));
  check(rl_context_bind_output(context.get(), "next_tokens", outputs.onDevice(nextTokens)));
  check(rl_context_bind_output(context.get(), "logits", rl_buffer_pointer(logits.get())));
}

void Executor::bindCache(const rl_engine *engine) {
  auto bytesOf = [&](const CacheTensor &tensor) {
    return (chosen.pages * tensor.pageBytes + cacheAlignment - 1) / cacheAlignment * cacheAlignment;
  };
  uint64_t bytes = 0;
  for (const CacheTensor &tensor : interface.cache)
    bytes += bytesOf(tensor);
  try {
    cache = createBuffer(engine, bytes);
  } catch (const engine::Error &error) {
    fail(error.status, "cannot make a cache of ", chosen.pages * chosen.pageTokens,
         " tokens: ", error.what());
  }
  auto *address = static_cast<std::byte *>(rl_buffer_pointer(cache.get()));
  for (const CacheTensor &tensor : interface.cache) {
    std::vector<int64_t> shape = tensor.pageShape;
    shape.insert(shape.begin(), chosen.pages);
    const char *name = tensor.name.c_str();
    check(rl_context_set_input_shape(context.get(), name, shape.data(), shape.size()));
    check(rl_context_bind_input(context.get(), name, address));
    address += bytesOf(tensor);
  }
}

void Executor::writePages(int64_t sequence, std::span<const int32_t> pages) {
  int64_t first = sequence * interface.tableWidth;
  int32_t *row = inputs.onHost(pageTable) + first;
  if (std::equal(pages.begin(), pages.end(), row))
    return;
  std::ranges::copy(pages, row);
  staleEntries = std::max(staleEntries, first + std::ssize(pages));
}

Executor::Sizes Executor::writeInputs(std::span<const Chunk> chunks) {
  Sizes sizes;
  for (const Chunk &chunk : chunks) {
    std::ranges::copy(chunk.tokens, inputs.onHost(tokens) + sizes.tokens);
    int32_t *first = inputs.onHost(positions) + sizes.tokens;
    std::iota(first, first + chunk.tokens.size(), chunk.firstPosition);
    writePages(sizes.sequences, chunk.pages);
    sizes.tokens += std::ssize(chunk.tokens);
    inputs.onHost(starts)[++sizes.sequences] = int32_t(sizes.tokens);
    if (!chunk.draw)
      continue;
    int64_t row = sizes.rows++;
    inputs.onHost(rows)[row] = int32_t(sizes.tokens - 1);
    inputs.onHost(temperatures)[row] = chunk.draw->temperature;
    inputs.onHost(topK)[row] = chunk.draw->topK;
    inputs.onHost(topP)[row] = chunk.draw->topP;
    inputs.onHost(seeds)[row] = chunk.draw->seed;
  }
  return sizes;
}

void Executor::setShapes(const Sizes &sizes) {
  if (sizes == shaped)
    return;
  shaped = {};
  auto set = [&](const char *name, std::initializer_list<int64_t> shape) {
    check(rl_context_set_input_shape(context.get(), name, shape.begin(), shape.size()));
  };
  set("tokens", {sizes.tokens});
  set("positions", {sizes.tokens});
  set("starts", {sizes.sequences + 1});
  set("page_table", {sizes.sequences, interface.tableWidth});
  for (const char *name : {"rows", "temperatures", "top_k", "top_p", "seeds"})
    set(name, {sizes.rows});
  shaped = sizes;
}

void Executor::fetchLogits(std::span<const Chunk> chunks) {
  uint64_t count = interface.limits.logit_count;
  outcomes.clear();
  for (const Chunk &chunk : chunks) {
    if (!chunk.draw)
      continue;
    uint64_t first = outcomes.size() * count;
    Outcome &outcome = outcomes.emplace_back();
    if (!chunk.draw->wantsLogits)
      continue;
    float *row = static_cast<float *>(rl_host_buffer_pointer(hostLogits.get())) + first;
    check(rl_buffer_read(logits.get(), first * sizeof(float), row, count * sizeof(float), stream));
    outcome.logits = row;
  }
}

std::span<const Outcome> Executor::run(std::span<const Chunk> chunks) {
  if (chunks.empty())
    return {};
  Sizes sizes = writeInputs(chunks);
  setShapes(sizes);
  try {
    inputs.upload(inputs.onHost(pageTable) + staleEntries, stream);
    check(rl_context_enqueue(context.get(), stream));
    outputs.download(outputs.onHost(nextTokens) + sizes.rows, stream);
    fetchLogits(chunks);
    check(outputs.wait(stream));
  } catch (...) {
    // Queued copies still use the host's side, which the caller may now change or free.
    outputs.wait(stream);
    throw;
  }
  staleEntries = 0;
  if (*outputs.onHost(faultWord) != 0)
    check(rl_context_check(context.get(), stream));
  for (size_t row = 0; row < outcomes.size(); ++row)
    outcomes[row].token = outputs.onHost(nextTokens)[row];
  return outcomes;
}

} // namespace ridgeline::generation
