// Checks each request alone, stacks those of equal shape, and halves a batch that fails.
#include "BatchRunner.h"

#include <algorithm>
#include <numeric>

namespace ridgeline::serving {
namespace {

bool haveEqualRows(std::span<const int64_t> first, std::span<const int64_t> second) {
  return std::ranges::equal(first.subspan(1), second.subspan(1));
}

bool canStack(const std::vector<InputTensor> &first, const std::vector<InputTensor> &second) {
  return std::ranges::equal(first, second, haveEqualRows, &InputTensor::shape, &InputTensor::shape);
}

Shape toShape(std::span<const int64_t> extents) {
  return {extents.begin(), extents.end()};
}

int64_t countRows(const auto &jobs) {
  int64_t rows = 0;
  for (const auto &job : jobs)
    rows += job.inputs[0].shape[0];
  return rows;
}

} // namespace

size_t BatchRunner::Port::bytesOf(const Shape &shape) const {
  return (std::accumulate(shape.begin(), shape.end(), elementBits, std::multiplies()) + 7) / 8;
}

BatchRunner::BatchRunner(const Engine &engine, bool isBatched, Observer observer)
    : context(engine), stream(context.stream()), isBatched(isBatched),
      observer(std::move(observer)) {
  auto add = [&](std::vector<Port> &ports, const rl_tensor_info &tensor) {
    ports.push_back(
        {tensor.name, rl_type_bits(tensor.type), DeviceBuffer(engine, tensor.max_bytes)});
    return ports.back().memory.pointer();
  };
  for (const rl_tensor_info &tensor : engine.inputs())
    context.bindInput(tensor.name, add(inputs, tensor));
  for (const rl_tensor_info &tensor : engine.outputs())
    context.bindOutput(tensor.name, add(outputs, tensor));
}

void BatchRunner::serve(std::span<Request *const> requests) {
  Timing timing = {.start = now()};
  std::vector<std::vector<Job>> batches;
  for (Request *request : requests) {
    try {
      Job job = admit(*request);
      auto batch = std::ranges::find_if(batches, [&](const std::vector<Job> &jobs) {
        return isBatched && canStack(jobs[0].inputs, job.inputs);
      });
      if (batch == batches.end())
        batches.push_back({std::move(job)});
      else
        batch->push_back(std::move(job));
    } catch (...) {
      request->finish(std::current_exception(), timing);
    }
  }
  for (std::vector<Job> &batch : batches)
    runOrSplit(batch, timing);
}

BatchRunner::Job BatchRunner::admit(Request &request) {
  Job job = {.request = &request};
  for (size_t index = 0; index < inputs.size(); ++index)
    context.setInputShape(inputs[index].name.c_str(),
                          job.inputs.emplace_back(request.input(index)).shape);
  // This is where the runtime checks the shapes, so no size overflows after it.
  for (const Port &port : outputs)
    job.outputShapes.push_back(toShape(context.outputShape(port.name.c_str())));
  for (size_t index = 0; index < inputs.size(); ++index) {
    const InputTensor &input = job.inputs[index];
    size_t bytes = 0;
    for (const InputTensor::Piece &piece : input.pieces)
      bytes += piece.bytes;
    if (size_t expected = inputs[index].bytesOf(input.shape); bytes != expected)
      refuse("input '", inputs[index].name, "' has ", bytes, " bytes, but shape ",
             describe(input.shape), " takes ", expected);
  }
  return job;
}

// A kernel that meets a bad index does not say in which row. Halving finds one bad request among n
// in 2 log2(n) more runs, and keeps most of the others batched.
void BatchRunner::runOrSplit(std::span<Job> jobs, Timing timing) {
  bool mustSplit = false;
  try {
    mustSplit = !compute(jobs, timing);
    if (!mustSplit) {
      deliver(jobs);
      timing.end = now();
      observer(isBatched ? countRows(jobs) : 1, timing);
    }
  } catch (...) {
    drain();
    for (Job &job : jobs)
      job.failure = std::current_exception();
  }
  if (mustSplit) {
    runOrSplit(jobs.first(jobs.size() / 2), timing);
    runOrSplit(jobs.subspan(jobs.size() / 2), timing);
    return;
  }
  for (Job &job : jobs)
    job.request->finish(job.failure, timing);
}

void BatchRunner::gather(std::span<const Job> jobs) {
  for (size_t index = 0; index < inputs.size(); ++index) {
    Shape shape = jobs[0].inputs[index].shape;
    if (isBatched)
      shape[0] = countRows(jobs);
    context.setInputShape(inputs[index].name.c_str(), shape);
    size_t offset = 0;
    for (const Job &job : jobs)
      for (const InputTensor::Piece &piece : job.inputs[index].pieces) {
        inputs[index].memory.write(offset, piece.data, piece.bytes, stream);
        offset += piece.bytes;
      }
  }
}

/// Returns false if there are several jobs, and fewer of them might succeed.
bool BatchRunner::compute(std::span<Job> jobs, Timing &timing) {
  try {
    gather(jobs);
    timing.computeStart = now();
    context.enqueue(stream);
    context.check(stream);
    timing.computeEnd = now();
  } catch (const RuntimeError &) {
    // Even the driver's refusal of a copy may be down to one request's memory.
    if (jobs.size() == 1)
      throw;
    drain();
    return false;
  }
  if (jobs.size() == 1)
    for (size_t index = 0; index < outputs.size(); ++index)
      jobs[0].outputShapes[index] = toShape(context.resultShape(outputs[index].name.c_str()));
  return true;
}

void BatchRunner::deliver(std::span<Job> jobs) {
  for (size_t index = 0; index < outputs.size(); ++index) {
    size_t offset = 0;
    for (Job &job : jobs) {
      const Shape &shape = job.outputShapes[index];
      size_t bytes = outputs[index].bytesOf(shape);
      try {
        if (void *memory = job.failure ? nullptr : job.request->output(index, shape, bytes))
          outputs[index].memory.read(offset, memory, bytes, stream);
      } catch (...) {
        job.failure = std::current_exception();
      }
      offset += bytes;
    }
  }
  outputs[0].memory.wait(stream);
}

/// After a failure: waits for copies that use the requests' memory, and clears a recorded fault so
/// that the next run is not blamed for it.
void BatchRunner::drain() noexcept {
  rl_context_check(context.get(), stream);
}

} // namespace ridgeline::serving
