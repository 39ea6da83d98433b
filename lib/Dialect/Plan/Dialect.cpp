// Registers the plan dialect, and verifies what can be seen from one op alone.

#include "ridgeline/Dialect/Graph/Builder.h"
#include "ridgeline/Dialect/Graph/Control.h"
#include "ridgeline/Dialect/Kernel/Prefetch.h"
#include "ridgeline/Dialect/Plan/Plan.h"

#include "mlir/Dialect/Func/IR/FuncOps.h"
#include "mlir/IR/DialectImplementation.h"
#include "llvm/ADT/TypeSwitch.h"

using namespace mlir;
using namespace ridgeline;
using namespace ridgeline::plan;

#include "ridgeline/Dialect/Plan/PlanDialect.cpp.inc"
#define GET_TYPEDEF_CLASSES
#include "ridgeline/Dialect/Plan/PlanTypes.cpp.inc"
#define GET_OP_CLASSES
#include "ridgeline/Dialect/Plan/PlanOps.cpp.inc"

void PlanDialect::initialize() {
  addTypes<
#define GET_TYPEDEF_LIST
#include "ridgeline/Dialect/Plan/PlanTypes.cpp.inc"
      >();
  addOperations<
#define GET_OP_LIST
#include "ridgeline/Dialect/Plan/PlanOps.cpp.inc"
      >();
}

Type plan::getContent(Value buffer) {
  return llvm::TypeSwitch<Operation *, Type>(buffer.getDefiningOp())
      .Case<InputOp, OutputOp, BufferOp>([](auto op) { return op.getContent(); })
      .Case([](WeightOp weight) { return weight.getValue().getType(); });
}

int64_t plan::getMaxBytes(Value buffer) {
  // Either bound can be the loose one: a product expands into terms that are bounded one by one,
  // and the extents n and 8 - n never peak together.
  auto type = cast<RankedTensorType>(getContent(buffer));
  Exprs greatest;
  for (const Expr &extent : graph::getShape(type))
    greatest.push_back(std::max<int64_t>(extent.getMax(), 0));
  if (llvm::is_contained(greatest, Expr(0)))
    return 0;
  int64_t bytes = INT64_MAX;
  for (Type bound : {type, graph::getTensorType(greatest, type.getElementType())})
    if (Expr count = graph::getByteCount(bound); count.isValid())
      bytes = std::min(bytes, count.getMax());
  return std::max<int64_t>(bytes, 0);
}

ProgramOp plan::findProgram(Operation *part) {
  auto programs = part->getBlock()->getOps<ProgramOp>();
  return programs.empty() ? ProgramOp() : *programs.begin();
}

LogicalResult WeightOp::verify() {
  if (!graph::isConstant(getValue()))
    return emitOpError("expects a constant, mapped or lazy tensor");
  return success();
}

LogicalResult LaunchOp::verify() {
  for (Value buffer : getWrites())
    if (!isa_and_nonnull<OutputOp, BufferOp>(buffer.getDefiningOp()))
      return emitOpError("can only write outputs and slots of the arena");
  if (kernel::WorkspaceAttr workspace = kernel::findWorkspace(getArguments())) {
    auto slot = getWrites().empty() ? BufferOp() : getWrites().back().getDefiningOp<BufferOp>();
    if (!slot || !slot->hasOneUse() || slot.getContent() != kernel::getContent(workspace))
      return emitOpError("expects its last write to be a slot that only holds its workspace");
  }
  return kernel::verifyArguments(*this, getArguments(), getBuffers().size());
}

bool LaunchOp::pointsToWrittenMemory(unsigned index) {
  if (isa<kernel::WorkspaceAttr>(getArguments()[index]))
    return true;
  auto address = dyn_cast<kernel::AddressAttr>(getArguments()[index]);
  if (!address)
    return false;
  Operation *source = getBuffers()[address.getBuffer()].getDefiningOp();
  auto input = dyn_cast<InputOp>(source);
  return input ? input.getUpdated() : !isa<WeightOp>(source);
}

LogicalResult LaunchOp::verifySymbolUses(SymbolTableCollection &symbols) {
  if (failed(kernel::verifyCallee(*this, getCalleeAttr(), getArguments(), symbols)))
    return failure();
  if (!getEarly())
    return success();
  auto function = symbols.lookupNearestSymbolFrom<kernel::FuncOp>(*this, getCalleeAttr());
  auto wait = dyn_cast<kernel::AwaitEarlierOp>(kernel::skipPrefetches(function));
  if (!wait)
    return emitOpError("starts early, but its kernel does not begin by waiting");
  for (BlockArgument parameter : function.getBody()->getArguments())
    if (pointsToWrittenMemory(parameter.getArgNumber()) &&
        !llvm::is_contained(wait.getBuffers(), parameter))
      return emitOpError("starts early, but its kernel's wait does not cover parameter ")
             << parameter.getArgNumber();
  return success();
}

LogicalResult CallOp::verifySymbolUses(SymbolTableCollection &symbols) {
  Operation *callee = symbols.lookupNearestSymbolFrom(*this, getCalleeAttr());
  std::pair<size_t, size_t> counts;
  if (auto function = dyn_cast_or_null<func::FuncOp>(callee))
    counts = {function.getNumArguments(), function.getNumResults()};
  else if (auto entry = dyn_cast_or_null<EntryOp>(callee))
    counts = {llvm::range_size(entry.getOps<InputOp>()),
              llvm::range_size(entry.getOps<OutputOp>())};
  else
    return emitOpError("expects a function or an entry point");
  if (counts != std::pair(getReads().size(), getWrites().size()))
    return emitOpError("expects a buffer for each input and output of its part");
  for (Value buffer : getWrites())
    if (buffer.getDefiningOp<InputOp>() || llvm::count(getOperands(), buffer) != 1)
      return emitOpError("cannot write an input, or a buffer that it has twice");
  return success();
}

LogicalResult ReadOp::verify() {
  return graph::verifySymbols(*this, getSymbols());
}

LogicalResult LoopOp::verify() {
  return graph::verifySymbols(*this, getCounter());
}
