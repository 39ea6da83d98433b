// Owns a context's memory, binds it to the plan's buffers, and runs the variant that fits.
#include "Core/Context.h"

#include "Core/ProgramRun.h"

namespace ridgeline::runtime {
namespace {

using engine::BufferKind;
using engine::view;

/// The layout of `Context::zeroed`, whose parts are aligned as the driver's own allocations are.
constexpr uint64_t partAlignment = 256;
constexpr uint64_t faultOffset = 0;
constexpr uint64_t emptyTensorOffset = partAlignment;
constexpr uint64_t firstScratchOffset = 2 * partAlignment;

void checkOverlaps(std::span<const BoundTensor> tensors) {
  for (const BoundTensor &tensor : tensors)
    for (const BoundTensor &other : tensors.first(&tensor - tensors.data()))
      if ((tensor.isWritten || other.isWritten) && other.overlaps(tensor.address, tensor.bytes))
        fail(RL_ERROR_INVALID_ARGUMENT, "the memory of ", tensor.role, " '", tensor.name,
             "' overlaps that of ", other.role, " '", other.name, "'");
}

} // namespace

Context::Context(std::shared_ptr<const LoadedEngine> loadedEngine, ArenaOwner arenaOwner)
    : loaded(std::move(loadedEngine)), shapes(loaded->entry), driver(loaded->device.driver),
      entry(loaded->entry), arenaOwner(arenaOwner), ownArena(loaded->device),
      zeroed(loaded->device), bufferAddresses(entry.buffers()->size()), callsBindings(entry) {
  if (const engine::Program *program = entry.body_as_Program())
    for (uint32_t part = 0; part < program->partEnds()->size(); ++part)
      replays.emplace_back(*loaded, *program->launches(), partStart(*program, part),
                           program->partEnds()->Get(part));
  else
    for (size_t index = 0; index < variantCount(entry); ++index)
      replays.emplace_back(*loaded, launchesOf(entry, index), 0, launchesOf(entry, index).size());
  boundTensors.reserve(entry.inputs()->size() + entry.outputs()->size());
  allocate();
  bindFaultWord(0);
}

void Context::allocate() {
  CurrentDevice current(loaded->device);
  if (arenaOwner == ArenaOwner::Context) {
    ownArena.reserve(paddedArenaBytes(entry), "the arena");
    arena = ownArena.get();
  }
  uint64_t zeroedBytes = firstScratchOffset;
  std::vector<uint32_t> zeroedBuffers;
  for (uint32_t index = 0; index < bufferAddresses.size(); ++index) {
    const engine::Buffer &buffer = *entry.buffers()->Get(index);
    if (buffer.kind() != BufferKind::Scratch && buffer.kind() != BufferKind::State)
      continue;
    zeroedBuffers.push_back(index);
    bufferAddresses[index] = zeroedBytes;
    zeroedBytes += engine::alignTo(buffer.bytes(), partAlignment);
    if (zeroedBytes > engine::maxBufferBytes)
      fail(RL_ERROR_OUT_OF_MEMORY, "the engine's scratch and state take more than 16 TiB");
  }
  zeroed.reserve(zeroedBytes, "scratch and state");
  for (uint32_t index : zeroedBuffers)
    bufferAddresses[index] += zeroed.get();
  Stream stream(loaded->device);
  driver.check(driver.cuMemsetD8Async(zeroed.get(), 0, zeroedBytes, stream.get()), "clear memory");
  stream.synchronize();
}

void Context::bindArena(CUdeviceptr address, uint64_t bytes) {
  if (arenaOwner != ArenaOwner::Caller)
    fail(RL_ERROR_INVALID_ARGUMENT,
         "this context has an arena of its own; create it with the option `caller_arena`");
  if (address % partAlignment != 0)
    fail(RL_ERROR_INVALID_ARGUMENT, "the arena is not aligned to ", partAlignment, " bytes");
  if (address && bytes < paddedArenaBytes(entry))
    fail(RL_ERROR_INVALID_ARGUMENT, "the arena has ", bytes, " bytes, but the engine needs ",
         paddedArenaBytes(entry));
  if (std::exchange(arena, address) != address)
    callsGeneration = 0;
}

void Context::bindFaultWord(CUdeviceptr address) {
  faultWord = address ? address : zeroed.get() + faultOffset;
  callsGeneration = 0;
}

void Context::prepare(const Bindings &bindings) {
  shapes.resolve();
  if (callsGeneration != shapes.generation() || callsBindings != bindings)
    refreshCalls(bindings);
}

void Context::enqueue(const Bindings &bindings, CUstream stream) {
  CurrentDevice current(loaded->device);
  prepare(bindings);
  if (entry.body_as_Program())
    ProgramRun(*this, replays, stream, loaded->device.isCapturing(stream)).run();
  else if (!engine::isEmpty(launches()))
    replays[variant].launch(stream, loaded->device.isCapturing(stream));
}

std::span<const KernelCall> Context::kernelCalls() const {
  if (entry.body_as_Program())
    fail(RL_ERROR_INVALID_ARGUMENT,
         "this engine has control flow or shapes that depend on data, so "
         "its launches cannot be run one at a time");
  return replays[variant].kernelCalls();
}

void Context::refreshCalls(const Bindings &bindings) {
  checkBindings(bindings);
  callsGeneration = 0;
  resolveBuffers(bindings);
  variant = chooseVariant(entry, shapes.values());
  if (!entry.body_as_Program())
    replays[variant].refresh(shapes, bufferAddresses);
  callsBindings = bindings;
  callsGeneration = shapes.generation();
}

void Context::checkBindings(const Bindings &bindings) {
  if (!arena && entry.arenaBytes() != 0)
    fail(RL_ERROR_INVALID_ARGUMENT, "no arena is bound; call rl_context_bind_arena with ",
         paddedArenaBytes(entry), " bytes");
  size_t inputCount = bindings.inputs.size();
  // Inputs, then outputs.
  auto tensorAt = [&](size_t position) -> BoundTensor {
    bool isInput = position < inputCount;
    size_t index = isInput ? position : position - inputCount;
    const engine::Tensor &tensor = *(isInput ? entry.inputs() : entry.outputs())->Get(index);
    return {isInput ? "input" : "output", view(tensor.name()),
            (isInput ? bindings.inputs : bindings.outputs)[index],
            tensorBytes(tensor.type(), isInput ? shapes.input(index) : shapes.output(index)),
            !isInput || tensor.updated()};
  };
  boundTensors.clear();
  for (size_t position = 0; position < inputCount + bindings.outputs.size(); ++position) {
    BoundTensor tensor = tensorAt(position);
    if (tensor.bytes == 0)
      continue;
    if (!tensor.address)
      fail(RL_ERROR_INVALID_ARGUMENT, "no memory is bound to ", tensor.role, " '", tensor.name,
           "'");
    if (tensor.overlaps(arena, entry.arenaBytes()))
      fail(RL_ERROR_INVALID_ARGUMENT, "the memory of ", tensor.role, " '", tensor.name,
           "' overlaps the arena");
    boundTensors.push_back(tensor);
  }
  checkOverlaps(boundTensors);
}

void Context::resolveBuffers(const Bindings &bindings) {
  // Even a tensor map of an empty tensor needs a real address.
  auto orStandIn = [&](CUdeviceptr bound) {
    return bound ? bound : zeroed.get() + emptyTensorOffset;
  };
  for (uint32_t index = 0; index < bufferAddresses.size(); ++index) {
    const engine::Buffer &buffer = *entry.buffers()->Get(index);
    CUdeviceptr &address = bufferAddresses[index];
    switch (buffer.kind()) {
    case BufferKind::Input:
      address = orStandIn(bindings.inputs[buffer.index()]);
      break;
    case BufferKind::Output:
      address = orStandIn(bindings.outputs[buffer.index()]);
      break;
    case BufferKind::Weight:
      address = loaded->weightAddress(buffer.index());
      break;
    case BufferKind::Arena:
      address = orStandIn(arena) + buffer.offset();
      break;
    case BufferKind::Fault:
      address = faultWord;
      break;
    case BufferKind::Alias:
      address = bufferAddresses[buffer.index()] + buffer.offset();
      break;
    case BufferKind::Scratch:
    case BufferKind::State:
      break;
    }
  }
}

void Context::check(CUstream stream) {
  CurrentDevice current(loaded->device);
  if (loaded->device.isCapturing(stream))
    fail(RL_ERROR_INVALID_ARGUMENT, "cannot wait for a stream while it is being captured");
  uint32_t fault = 0;
  if (!engine::isEmpty(*entry.faults()))
    driver.check(driver.cuMemcpyDtoHAsync(&fault, faultWord, sizeof(fault), stream),
                 "finish the run");
  driver.check(driver.cuStreamSynchronize(stream), "finish the run");
  if (fault == 0)
    return;
  driver.check(driver.cuMemsetD8Async(faultWord, 0, sizeof(fault), stream), "clear the fault word");
  driver.check(driver.cuStreamSynchronize(stream), "clear the fault word");
  if (fault > entry.faults()->size())
    fail(RL_ERROR_INVALID_ENGINE, "a kernel reported fault ", fault,
         ", which the plan does not list");
  fail(RL_ERROR_INVALID_DATA, view(entry.faults()->Get(fault - 1)->message()));
}

} // namespace ridgeline::runtime
