// Runs steps on the device. A step is one upload, one graph launch and one download.
#pragma once

#include "Interface.h"
#include "Step.h"

#include <memory>

namespace ridgeline::generation {

template <auto destroy>
struct Destroyer {
  void operator()(auto *handle) const { destroy(handle); }
};
using Buffer = std::unique_ptr<rl_buffer, Destroyer<rl_buffer_destroy>>;
using HostBuffer = std::unique_ptr<rl_host_buffer, Destroyer<rl_host_buffer_destroy>>;

/// Device memory with a page-locked twin on the host, divided into arrays that never move.
class Mirror {
public:
  template <typename Element>
  struct Array {
    uint64_t offset = 0;
  };

  /// All arrays are added before `allocate`, and lie in that order.
  template <typename Element>
  Array<Element> add(int64_t count) {
    uint64_t offset = (bytes + alignment - 1) / alignment * alignment;
    bytes = offset + count * sizeof(Element);
    return {offset};
  }

  /// Both sides start as zero.
  void allocate(const rl_engine *engine, rl_stream stream);

  template <typename Element>
  Element *onHost(Array<Element> array) const {
    return reinterpret_cast<Element *>(hostBytes() + array.offset);
  }
  void *onDevice(auto array) const {
    return static_cast<std::byte *>(rl_buffer_pointer(device.get())) + array.offset;
  }

  /// These queue a copy of all that lies before `end`, an address on the host.
  void upload(const void *end, rl_stream stream) const;
  void download(const void *end, rl_stream stream) const;

  rl_status wait(rl_stream stream) const { return rl_buffer_wait(device.get(), stream); }

private:
  static constexpr uint64_t alignment = 16;
  std::byte *hostBytes() const {
    return static_cast<std::byte *>(rl_host_buffer_pointer(host.get()));
  }

  uint64_t bytes = 0;
  Buffer device;
  HostBuffer host;
};

class Executor {
public:
  Executor(const rl_engine *engine, const rl_generator_options &options);

  const Capacity &capacity() const { return chosen; }

  /// Returns an outcome for each draw. They are valid until the next run. After a failure, no work
  /// is left on the device, and the same chunks may be run again.
  std::span<const Outcome> run(std::span<const Chunk> chunks);

private:
  struct Sizes {
    int64_t tokens = 0;
    int64_t sequences = 0;
    int64_t rows = 0;
    bool operator==(const Sizes &) const = default;
  };

  void bindInputs(const rl_engine *engine);
  void bindOutputs(const rl_engine *engine);
  void bindCache(const rl_engine *engine);

  Sizes writeInputs(std::span<const Chunk> chunks);
  void writePages(int64_t sequence, std::span<const int32_t> pages);
  void setShapes(const Sizes &sizes);
  void fetchLogits(std::span<const Chunk> chunks);

  const Interface interface;
  Capacity chosen;
  std::unique_ptr<rl_context, Destroyer<rl_context_destroy>> context;
  rl_stream stream = nullptr;
  /// What the context's shapes are set for.
  Sizes shaped;

  Mirror inputs;
  Mirror::Array<int32_t> tokens, positions, starts, rows, topK, pageTable;
  Mirror::Array<float> temperatures, topP;
  Mirror::Array<uint64_t> seeds;
  /// The page table is by far the largest input and seldom changes, so it lies last, and an upload
  /// ends after the last entry that the device lacks. This counts the entries up to there.
  int64_t staleEntries = 0;

  Mirror outputs;
  Mirror::Array<uint32_t> faultWord;
  Mirror::Array<int32_t> nextTokens;
  Buffer logits;
  HostBuffer hostLogits;
  std::vector<Outcome> outcomes;

  Buffer cache;
};

} // namespace ridgeline::generation
