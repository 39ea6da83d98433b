// Matches a launch's pointers and tensor maps with the tensors that it reads and writes.
#include "Core/CheckedTensors.h"

#include "Format/Operands.h"

namespace ridgeline::runtime {
namespace {

using engine::BufferKind;

std::optional<uint32_t> bufferOf(const engine::Argument &argument) {
  if (const engine::Address *address = argument.value_as_Address())
    return address->buffer();
  if (const engine::TensorMap *map = argument.value_as_TensorMap())
    return map->buffer();
  return std::nullopt;
}

/// Such a buffer has a size of its own, which bounds a launch that lists no tensor for it.
bool isWorkingMemory(BufferKind kind) {
  return kind == BufferKind::Arena || kind == BufferKind::Scratch || kind == BufferKind::State;
}

/// Only the arena's tensors take turns, and an alias is a part of the one that it lies in. The
/// simulator sees a turn begin only at a launch, so what a copy writes must go without one.
uint64_t identityOf(const engine::EntryPoint &entry, uint32_t index) {
  if (const engine::Program *program = entry.body_as_Program())
    for (const engine::Action *action : *program->actions())
      if (action->value_as_Copy() && action->value_as_Copy()->destination() == index)
        return 0;
  while (entry.buffers()->Get(index)->kind() == BufferKind::Alias)
    index = entry.buffers()->Get(index)->index();
  return entry.buffers()->Get(index)->kind() == BufferKind::Arena ? index + 1 : 0;
}

} // namespace

std::vector<RidgelineSimTensor> listCheckedTensors(const engine::Plan &plan,
                                                   const engine::EntryPoint &entry,
                                                   const engine::Launch &launch,
                                                   const engine::ShapeState &shapes,
                                                   std::span<const CUdeviceptr> buffers) {
  std::vector<RidgelineSimTensor> tensors;
  for (uint32_t position = 0; position < launch.arguments()->size(); ++position) {
    std::optional<uint32_t> index = bufferOf(*launch.arguments()->Get(position));
    if (!index)
      continue;
    const engine::Buffer &buffer = *entry.buffers()->Get(*index);
    RidgelineSimTensor tensor = {.name = buffer.name()->c_str(),
                                 .argument = position,
                                 .identity = identityOf(entry, *index),
                                 .address = buffers[*index]};
    bool isKnown = false;
    auto cover = [&](uint64_t bytes, bool isWritten) {
      tensor.bytes = std::max(tensor.bytes, bytes);
      tensor.isWritten |= isWritten;
      isKnown = true;
    };
    auto coverOperands = [&](const auto *operands, bool areWritten) {
      for (size_t each = 0; operands && each < operands->size(); ++each)
        if (const engine::Operand &operand = *operands->Get(each); operand.buffer() == *index)
          cover(layoutOf(plan, entry, operand, shapes).storedBytes, areWritten);
    };
    coverOperands(launch.reads(), buffer.kind() == BufferKind::Input &&
                                      entry.inputs()->Get(buffer.index())->updated());
    coverOperands(launch.writes(), true);
    if (buffer.kind() == BufferKind::Fault)
      cover(sizeof(uint32_t), true);
    else if (!isKnown && isWorkingMemory(buffer.kind()))
      cover(buffer.bytes(), true);
    if (isKnown)
      tensors.push_back(tensor);
  }
  return tensors;
}

} // namespace ridgeline::runtime
