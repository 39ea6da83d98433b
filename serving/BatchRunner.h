// Gathers requests into runs of an engine, and splits the results. It knows nothing of the server.
#pragma once

#include "Support.h"

#include <exception>
#include <functional>
#include <ridgeline/runtime.hpp>

namespace ridgeline::serving {

/// A request's tensor. Each piece of its data may be in host or in device memory.
struct InputTensor {
  struct Piece {
    const void *data;
    size_t bytes;
  };

  Shape shape;
  std::vector<Piece> pieces;
};

/// Tensors are numbered as in the engine. An exception from either of the first two functions
/// fails this request and no other.
class Request {
public:
  virtual ~Request() = default;

  virtual InputTensor input(size_t index) = 0;
  /// Host or device memory for an output, or null if it is not wanted.
  virtual void *output(size_t index, const Shape &shape, size_t bytes) = 0;
  /// The last call, made when the device has finished with the request's memory.
  virtual void finish(const std::exception_ptr &failure, const Timing &timing) noexcept = 0;
};

/// Owns a context, its stream, and device memory for the largest inputs and outputs. Addresses
/// never change, so a run with the shapes of the one before is a single graph launch.
class BatchRunner {
public:
  /// Is told of each run that succeeds, before its requests are.
  using Observer = std::function<void(int64_t rows, const Timing &)>;

  /// `isBatched` stacks requests, and needs an engine whose `max_batch_size` is not 0.
  BatchRunner(const Engine &engine, bool isBatched, Observer observer);

  /// Finishes every request, unless the host runs out of memory.
  void serve(std::span<Request *const> requests);

private:
  struct Port {
    std::string name;
    size_t elementBits;
    DeviceBuffer memory;

    size_t bytesOf(const Shape &shape) const;
  };

  /// A request whose shapes the engine accepts.
  struct Job {
    Request *request;
    std::vector<InputTensor> inputs;
    std::vector<Shape> outputShapes;
    std::exception_ptr failure;
  };

  Job admit(Request &request);
  void runOrSplit(std::span<Job> jobs, Timing timing);
  void gather(std::span<const Job> jobs);
  bool compute(std::span<Job> jobs, Timing &timing);
  void deliver(std::span<Job> jobs);
  void drain() noexcept;

  ExecutionContext context;
  rl_stream stream;
  std::vector<Port> inputs;
  std::vector<Port> outputs;
  bool isBatched;
  Observer observer;
};

} // namespace ridgeline::serving
