// Proves that an entry point's dependencies leave no race on any buffer.

#include "ridgeline/Dialect/Graph/Builder.h"
#include "ridgeline/Dialect/Plan/LaunchOrder.h"

#include <map>

using namespace mlir;
using namespace ridgeline;
using namespace ridgeline::plan;

namespace {

/// Visits the launches in order, and follows which buffer each byte of the arena belongs to.
class RaceChecker {
public:
  explicit RaceChecker(EntryOp entry) : entry(entry), order(entry) {}

  LogicalResult check() {
    for (auto [position, launch] : llvm::enumerate(order.getLaunches()))
      for (Value buffer : LaunchOp(launch).getBuffers())
        addUse(buffer, position);
    for (unsigned position = 0; position < order.getLaunches().size(); ++position)
      if (failed(checkLaunch(position)))
        return failure();
    for (OutputOp output : entry.getOps<OutputOp>())
      if (!writers.contains(output) && getMaxBytes(output) > 0)
        return output.emitOpError("is never written");
    return success();
  }

private:
  struct Tenancy {
    int64_t end;
    Value buffer;
  };

  LaunchOp getLaunch(unsigned position) { return order.getLaunches()[position]; }

  void addUse(Value buffer, unsigned position) {
    if (!buffer.getDefiningOp<BufferOp>())
      return;
    SmallVector<unsigned, 1> &uses = lastUses[buffer];
    llvm::erase_if(uses, [&](unsigned use) { return order.precedes(use, position); });
    uses.push_back(position);
  }

  LogicalResult checkLaunch(unsigned position) {
    LaunchOp launch = getLaunch(position);
    for (auto [index, buffer] : llvm::enumerate(launch.getReads())) {
      if (isa<InputOp, WeightOp>(buffer.getDefiningOp()))
        continue;
      auto writer = writers.find(buffer);
      if (writer == writers.end() ? getMaxBytes(buffer) > 0
                                  : !order.precedes(writer->second, position))
        return launch.emitOpError("reads buffer ") << index << " without depending on its write";
    }
    for (Value buffer : launch.getWrites()) {
      if (!writers.try_emplace(buffer, position).second)
        return launch.emitOpError("writes a buffer that is already written");
      auto slot = buffer.getDefiningOp<BufferOp>();
      if (slot && slot.getOffset() && failed(moveIn(slot, position)))
        return failure();
    }
    return success();
  }

  /// Every use of a buffer follows its write, so it is enough that the write follows all uses of
  /// the bytes' latest tenants: those followed the tenants before them.
  LogicalResult moveIn(BufferOp slot, unsigned writer) {
    int64_t begin = *slot.getOffset();
    int64_t end = begin + getMaxBytes(slot);
    if (begin == end)
      return success();
    splitAt(begin);
    splitAt(end);
    for (auto old = tenants.lower_bound(begin); old != tenants.end() && old->first < end;
         old = tenants.erase(old))
      for (unsigned use : lastUses[old->second.buffer])
        if (!order.precedes(use, writer)) {
          InFlightDiagnostic error = getLaunch(writer).emitOpError("overwrites the arena at ")
                                     << old->first << " while another buffer may be in use there";
          error.attachNote(getLaunch(use).getLoc()) << "this use does not precede the write";
          return error;
        }
    tenants.emplace(begin, Tenancy{end, slot});
    return success();
  }

  void splitAt(int64_t offset) {
    auto next = tenants.lower_bound(offset);
    if (next == tenants.begin())
      return;
    Tenancy &previous = std::prev(next)->second;
    if (previous.end > offset)
      tenants.emplace(offset, Tenancy{std::exchange(previous.end, offset), previous.buffer});
  }

  EntryOp entry;
  LaunchOrder order;
  DenseMap<Value, unsigned> writers;
  /// The uses of each slot that precede no other use of it.
  DenseMap<Value, SmallVector<unsigned, 1>> lastUses;
  /// Disjoint ranges of the arena, by their first byte.
  std::map<int64_t, Tenancy> tenants;
};

} // namespace

static LogicalResult verifyMember(Operation &op) {
  bool isKnown = isa_and_nonnull<PlanDialect>(op.getDialect())
                     ? !isa<EntryOp>(op)
                     : isa<graph::RequireOp>(op) ||
                           (op.getNumResults() == 1 && graph::isConstant(op.getResult(0)));
  if (!isKnown)
    return op.emitOpError("has no place in a plan");
  // MLIR checks dominance only after this verifier, which relies on it.
  for (Value operand : op.getOperands())
    if (Operation *source = operand.getDefiningOp();
        !source || source->getBlock() != op.getBlock() || !source->isBeforeInBlock(&op))
      return op.emitOpError("expects its operands to be defined before it");
  return success();
}

static LogicalResult verifyPlace(BufferOp slot, std::optional<uint64_t> arenaBytes) {
  std::optional<uint64_t> offset = slot.getOffset();
  if (offset.has_value() != arenaBytes.has_value())
    return slot.emitOpError("expects an offset exactly when the arena has a size");
  if (!offset)
    return success();
  if (*offset % slotAlignment != 0)
    return slot.emitOpError("expects an offset that is a multiple of ") << slotAlignment;
  if (*offset > *arenaBytes || uint64_t(getMaxBytes(slot)) > *arenaBytes - *offset)
    return slot.emitOpError("does not fit in the arena at the maximum dimensions");
  return success();
}

LogicalResult EntryOp::verifyRegions() {
  if (getArenaBytes().value_or(0) > uint64_t(maxBytes))
    return emitOpError("expects an arena of at most 16 TiB");
  for (Operation &op : *getBody())
    if (failed(verifyMember(op)))
      return failure();
  for (BufferOp slot : getOps<BufferOp>())
    if (failed(verifyPlace(slot, getArenaBytes())))
      return failure();
  for (InputOp input : getOps<InputOp>())
    if (input.getUpdated() && input.getBuffer().hasNUsesOrMore(2))
      return input.emitOpError("is updated, so only one launch may use it, and only once");
  return RaceChecker(*this).check();
}
