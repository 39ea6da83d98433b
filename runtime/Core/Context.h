// The mutable side of running an engine: shapes, working memory and the graphs that are replayed.
#pragma once

#include "Core/Replay.h"

namespace ridgeline::runtime {

/// Device addresses of an engine's inputs and outputs. Zero stands for none.
struct Bindings {
  explicit Bindings(const engine::EntryPoint &entry)
      : inputs(entry.inputs()->size()), outputs(entry.outputs()->size()) {}
  bool operator==(const Bindings &) const = default;

  std::vector<CUdeviceptr> inputs;
  std::vector<CUdeviceptr> outputs;
};

enum class ArenaOwner { Context, Caller };

/// The caller's memory for an input or an output.
struct BoundTensor {
  const char *role;
  std::string_view name;
  CUdeviceptr address;
  uint64_t bytes;
  bool isWritten;

  bool overlaps(CUdeviceptr start, uint64_t count) const {
    return bytes != 0 && count != 0 && address < start + count && start < address + bytes;
  }
};

/// It belongs to one thread at a time.
class Context {
public:
  explicit Context(std::shared_ptr<const LoadedEngine> loaded,
                   ArenaOwner arenaOwner = ArenaOwner::Context);

  /// For `ArenaOwner::Caller`. Zero stands for none.
  void bindArena(CUdeviceptr address, uint64_t bytes);

  /// Zero stands for the context's own.
  void bindFaultWord(CUdeviceptr address);

  /// Works out the launches for the current `shapes`, and queues nothing. The device must be
  /// current.
  void prepare(const Bindings &bindings);

  /// Queues one run for the current `shapes`. A program may wait for the stream on the way.
  void enqueue(const Bindings &bindings, CUstream stream);

  /// Waits for the stream, then reports and clears the fault word.
  void check(CUstream stream);

  /// The launches and buffers as the latest `prepare` or `enqueue` made them. A program has no one
  /// list of calls, and asking for it throws.
  std::span<const KernelCall> kernelCalls() const;
  const engine::Launches &launches() const { return launchesOf(entry, variant); }
  std::span<const CUdeviceptr> addresses() const { return bufferAddresses; }

  const std::shared_ptr<const LoadedEngine> loaded;
  engine::ShapeState shapes;

private:
  void allocate();
  void refreshCalls(const Bindings &bindings);
  void checkBindings(const Bindings &bindings);
  void resolveBuffers(const Bindings &bindings);

  const Driver &driver;
  const engine::EntryPoint &entry;
  const ArenaOwner arenaOwner;
  DeviceMemory ownArena;
  CUdeviceptr arena = 0;
  /// What starts as zero: the fault word, a stand-in for empty tensors, scratch and state.
  DeviceMemory zeroed;
  CUdeviceptr faultWord = 0;
  std::vector<CUdeviceptr> bufferAddresses;
  /// Room for `checkBindings`, so that a run allocates nothing.
  std::vector<BoundTensor> boundTensors;

  /// One for each variant, or for each part of a program.
  std::vector<Replay> replays;
  size_t variant = 0;
  /// What that variant's calls were computed from. Generation 0 means that they are not valid.
  uint64_t callsGeneration = 0;
  Bindings callsBindings;
};

} // namespace ridgeline::runtime
