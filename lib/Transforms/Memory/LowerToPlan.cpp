// Rewrites a function of calls on tensors as an entry point of launches on buffers.

#include "ridgeline/Dialect/Graph/Builder.h"
#include "ridgeline/Dialect/Graph/Generation.h"
#include "ridgeline/Dialect/Graph/Ports.h"
#include "ridgeline/Dialect/Graph/Variants.h"
#include "ridgeline/Dialect/Kernel/Padding.h"
#include "ridgeline/Dialect/Plan/Plan.h"
#include "ridgeline/Transforms/Memory/Passes.h"

#include "mlir/Dialect/Func/IR/FuncOps.h"

using namespace mlir;

namespace ridgeline {
#define GEN_PASS_DEF_LOWERTOPLANPASS
#include "ridgeline/Transforms/Memory/Passes.h.inc"

namespace {

class Lowering {
public:
  explicit Lowering(func::FuncOp function) : function(function), builder(function) {}

  /// Leaves the function, which is of no use afterwards, to the caller.
  LogicalResult run() {
    if (!function.getBody().hasOneBlock())
      return function.emitOpError("expects a body of one block");
    auto entry = builder.create<plan::EntryOp>(
        function.getLoc(), function.getSymNameAttr(), IntegerAttr(),
        function->getAttrOfType<DictionaryAttr>(graph::metadataAttrName));
    for (StringRef name : {graph::variantSizeAttrName, graph::variantLimitAttrName})
      if (Attribute value = function->getDiscardableAttr(name))
        entry->setDiscardableAttr(name, value);
    builder.createBlock(&entry.getBodyRegion());
    if (failed(declareInputs()) || failed(declareOutputs()))
      return failure();
    for (Operation &op : function.front().without_terminator())
      if (failed(lower(op)))
        return failure();
    return success();
  }

private:
  LogicalResult declareInputs() {
    for (auto [index, input] : llvm::enumerate(function.getArguments())) {
      auto name = function.getArgAttrOfType<StringAttr>(index, graph::nameAttrName);
      if (!name)
        return function.emitOpError("expects a name on argument ") << index;
      auto range = function.getArgAttrOfType<DenseI64ArrayAttr>(index, graph::valueRangeAttrName);
      buffers[input] = builder.create<plan::InputOp>(
          input.getLoc(), name, TypeAttr::get(input.getType()), range,
          function.getArgAttrOfType<UnitAttr>(index, graph::updatedAttrName));
      graph::copyPortType(function.getArgAttrDict(index), buffers[input]);
    }
    return success();
  }

  LogicalResult declareOutputs() {
    Operation *terminator = function.front().getTerminator();
    for (auto [index, output] : llvm::enumerate(terminator->getOperands())) {
      auto name = function.getResultAttrOfType<StringAttr>(index, graph::nameAttrName);
      if (!name)
        return function.emitOpError("expects a name on result ") << index;
      if (!isa_and_nonnull<kernel::CallOp, kernel::EmptyOp>(output.getDefiningOp()) ||
          buffers.contains(output))
        return terminator->emitOpError("expects a launch of its own to write output ") << name;
      buffers[output] =
          builder.create<plan::OutputOp>(output.getLoc(), name, TypeAttr::get(output.getType()));
      graph::copyPortType(function.getResultAttrDict(index), buffers[output]);
    }
    return success();
  }

  LogicalResult lower(Operation &op) {
    if (auto call = dyn_cast<kernel::CallOp>(op))
      lowerCall(call);
    else if (isa<graph::RequireOp>(op))
      builder.clone(op);
    else if (!isa<kernel::EmptyOp>(op) &&
             !(op.getNumResults() == 1 && graph::isConstant(op.getResult(0))))
      return op.emitOpError("was not made part of a kernel");
    return success();
  }

  void lowerCall(kernel::CallOp call) {
    auto toBuffer = [&](Value tensor) { return getBuffer(tensor); };
    SmallVector<Value> reads = llvm::map_to_vector(call.getInputs(), toBuffer);
    SmallVector<Value> writes = llvm::map_to_vector(call.getResults(), toBuffer);
    if (kernel::WorkspaceAttr workspace = kernel::findWorkspace(call.getArguments()))
      writes.push_back(builder.create<plan::BufferOp>(
          call.getLoc(), TypeAttr::get(kernel::getContent(workspace)), IntegerAttr()));
    Value token = builder.create<plan::LaunchOp>(
        call.getLoc(), call.getCalleeAttr(), reads, writes, dependencies, call.getGridAttr(),
        call.getArgumentsAttr(), call.getRootAttr(), call.getReasonAttr(), call.getScheduleAttr(),
        call.getCostAttr(), /*early=*/nullptr);
    dependencies = {token};
    if (auto lengths = call->getAttrOfType<graph::DimsAttr>(kernel::rowLengthsAttrName))
      for (auto [result, buffer, length] :
           llvm::zip(call.getResults(), writes, lengths.getValues()))
        if (Exprs shape = graph::getShape(result); !shape.empty() && shape.back() != length)
          buffer.getDefiningOp()->setDiscardableAttr(
              kernel::rowLengthAttrName, graph::ExprAttr::get(call.getContext(), length));
  }

  /// Buffers are declared at their first use, so that an unused weight is left out.
  Value getBuffer(Value tensor) {
    Value &buffer = buffers[tensor];
    if (buffer)
      return buffer;
    Location location = tensor.getLoc();
    if (graph::isConstant(tensor))
      buffer = builder.create<plan::WeightOp>(location,
                                              builder.clone(*tensor.getDefiningOp())->getResult(0));
    else
      buffer =
          builder.create<plan::BufferOp>(location, TypeAttr::get(tensor.getType()), IntegerAttr());
    return buffer;
  }

  func::FuncOp function;
  OpBuilder builder;
  DenseMap<Value, Value> buffers;
  /// What the next launch waits for.
  SmallVector<Value, 1> dependencies;
};

struct LowerToPlanPass : impl::LowerToPlanPassBase<LowerToPlanPass> {
  void runOnOperation() override {
    for (auto function : llvm::make_early_inc_range(getOperation().getOps<func::FuncOp>())) {
      if (failed(Lowering(function).run()))
        return signalPassFailure();
      function.erase();
    }
  }
};

} // namespace
} // namespace ridgeline
