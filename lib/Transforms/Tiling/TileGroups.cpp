// Replaces each group with a call of a kernel function, sharing the functions that are equal.

#include "Custom.h"
#include "Roots.h"

#include "ridgeline/Dialect/Graph/Builder.h"
#include "ridgeline/Dialect/Graph/IndexMaps.h"
#include "ridgeline/Dialect/Kernel/Padding.h"
#include "ridgeline/Target/Roots/AttentionRoot.h"
#include "ridgeline/Target/Roots/NormalizedOperand.h"
#include "ridgeline/Target/Roots/Schedules.h"
#include "ridgeline/Target/Roots/Storage.h"
#include "ridgeline/Transforms/Tiling/Passes.h"

#include "mlir/Dialect/Arith/IR/Arith.h"
#include "mlir/Dialect/Func/IR/FuncOps.h"
#include "mlir/Dialect/Math/IR/Math.h"
#include "mlir/Dialect/SCF/IR/SCF.h"
#include "mlir/Pass/PassManager.h"
#include "llvm/Support/xxhash.h"

#include <fmt/format.h>

namespace ridgeline {
#define GEN_PASS_DEF_TILEGROUPSPASS
#include "ridgeline/Transforms/Tiling/Passes.h.inc"
} // namespace ridgeline

using namespace mlir;
using namespace ridgeline;
using kernel::GroupOp;

/// Coordinates are 32-bit.
static LogicalResult checkSize(Location location, ArrayRef<Expr> shape) {
  if (llvm::none_of(shape, [](const Expr &extent) { return tiling::isHuge(extent); }))
    return success();
  return emitError(location) << "a tensor of shape " << toString(shape)
                             << " can have a longer axis than the limit of "
                             << tiling::maxNarrowIndex;
}

/// Of the handwritten loaders, only those of a matmul's two matrices and of paged caches have
/// 64-bit offsets.
static LogicalResult checkMainloopOperands(GroupOp group) {
  bool attends = isAttention(group.getRoot());
  if (!attends && !hasMainloop(group.getRoot()))
    return success();
  Operation *root = findRoot(group);
  ValueRange operands = root->getOperands();
  for (Value operand :
       attends ? operands.take_front(3) : operands.drop_front(isa<graph::MatmulOp>(root) ? 2 : 0))
    if (Exprs shape = getStorageShape(getViewBase(operand)); tiling::isHuge(shape))
      return root->emitError() << "an operand of shape " << toString(shape)
                               << " can have more elements than the limit of "
                               << tiling::maxNarrowIndex << " for convolution and attention";
  return success();
}

static LogicalResult checkTileable(GroupOp group) {
  if (!group.getSchedule() || !group.getCost())
    return group.emitOpError("has no schedule and cost yet");
  std::optional<NormalizedOperand> normalized = NormalizedOperand::find(findRoot(group));
  for (Operation &op : group.getBody()->without_terminator()) {
    Value result = op.getResult(0);
    if ((isa<graph::SoftmaxOp, graph::NormOp>(op) && !(normalized && normalized->norm == &op)) ||
        (graph::isConstant(result) && !graph::getSplat(result)))
      return op.emitOpError("cannot be inside a group that is being tiled");
    if (auto matmul = dyn_cast<graph::MatmulOp>(op);
        matmul && matmul.getBlock() && !hasMainloop(group.getRoot()))
      return op.emitOpError("has block scales, which only a mainloop applies");
    if (isa<graph::UnaryOp, graph::BinaryOp, graph::ReduceOp, graph::MatmulOp, graph::ConvOp>(op) &&
        graph::getElementType(result).isInteger(4))
      return op.emitError("there is no arithmetic on 4-bit integers; cast them to 8 bits first");
    if (failed(checkSize(op.getLoc(), graph::getShape(result))))
      return failure();
  }
  for (ValueRange buffers : {ValueRange(group.getOperands()), ValueRange(group.getResults())})
    for (Value buffer : buffers)
      if (failed(checkSize(group.getLoc(), getStorageShape(buffer))))
        return failure();
  return checkMainloopOperands(group);
}

static graph::DimsAttr getRowLengths(GroupOp group) {
  Exprs lengths;
  for (Value result : group.getResults()) {
    Exprs shape = graph::getShape(result);
    lengths.push_back(shape.empty() ? Expr(1) : shape.back());
  }
  return graph::DimsAttr::get(group.getContext(), lengths);
}

/// Building leaves behind the arithmetic of accesses that turned out not to be needed.
static void removeDeadCode(Block &block) {
  for (Operation &op : llvm::make_early_inc_range(llvm::reverse(block))) {
    for (Region &region : op.getRegions())
      for (Block &nested : region)
        removeDeadCode(nested);
    if (isOpTriviallyDead(&op) || (isa<kernel::LoadOp>(op) && op.use_empty()))
      op.erase();
  }
}

namespace {
struct TileGroups : ridgeline::impl::TileGroupsPassBase<TileGroups> {
  using TileGroupsPassBase::TileGroupsPassBase;

  void runOnOperation() override {
    const Gpu *target = findGpu(gpu, getOperation());
    if (!target)
      return signalPassFailure();
    functions.clear();
    for (func::FuncOp model : getOperation().getOps<func::FuncOp>()) {
      // Users go first: they learn the layout of their operands from the groups that store them.
      SmallVector<GroupOp> groups(model.getOps<GroupOp>());
      for (GroupOp group : llvm::reverse(groups))
        if (failed(tile(group, *target)))
          return signalPassFailure();
    }
  }

  LogicalResult tile(GroupOp group, const Gpu &target) {
    FailureOr<Domain> domain = Domain::get(group);
    if (failed(domain) || failed(checkTileable(group)))
      return failure();
    OpBuilder builder(group);
    SmallVector<Type> types;
    for (Value result : group.getResults())
      types.push_back(graph::getTensorType(getStorageShape(result), graph::getElementType(result)));

    if (llvm::all_of(group.getResults(), [](Value r) { return graph::getElementCount(r) == 0; })) {
      for (auto [result, type] : llvm::zip(group.getResults(), types))
        result.replaceAllUsesWith(builder.create<kernel::EmptyOp>(group.getLoc(), type));
      group.erase();
      return success();
    }

    tiling::KernelBuilder code(group);
    FailureOr<Expr> grid =
        isAttention(group.getRoot()) ? tiling::buildAttention(code, group, *domain, target)
        : group.getRoot() == kernel::RootKind::Custom
            ? tiling::buildCustomKernel(code, group, target)
        : ordersRows(group.getRoot()) || group.getRoot() == kernel::RootKind::Sample
            ? tiling::buildOrdering(code, group, *domain)
        : hasMainloop(group.getRoot()) ? tiling::buildMainloop(code, group, *domain, target)
                                       : tiling::buildThreads(code, group, *domain);
    if (failed(grid))
      return failure();
    if (!grid->isValid())
      code.fail(tiling::KernelBuilder::indexOverflow);
    if (!code.getFailure().empty())
      return group.emitError(code.getFailure());
    StringAttr callee = share(code.finish(), group);
    auto call = builder.create<kernel::CallOp>(
        group.getLoc(), types, callee, group.getInputs(), *grid, code.getArguments(),
        group.getRoot(), group.getReasonAttr(), group.getScheduleAttr(), group.getCostAttr());
    if (group.getPadded())
      call->setDiscardableAttr(kernel::rowLengthsAttrName, getRowLengths(group));
    group.replaceAllUsesWith(call);
    group.erase();
    return success();
  }

  /// The name of a function in the module that equals `function`.
  StringAttr share(OwningOpRef<kernel::FuncOp> function, GroupOp group) {
    removeDeadCode(*function->getBody());
    std::string text;
    llvm::raw_string_ostream stream(text);
    function->print(stream, OpPrintingFlags()
                                .assumeVerified()
                                .useLocalScope()
                                .enableDebugInfo(false)
                                .printGenericOpForm());
    StringAttr &name = functions[text];
    if (!name) {
      name = StringAttr::get(&getContext(),
                             fmt::format("{}_{:012x}", stringifyRootKind(group.getRoot()).str(),
                                         llvm::xxh3_64bits(text) >> 16));
      function->setSymNameAttr(name);
      getOperation().getBody()->push_front(function.release());
    }
    return name;
  }

  llvm::StringMap<StringAttr> functions;
};
} // namespace

void ridgeline::addTilingPasses(OpPassManager &modulePasses, StringRef gpu) {
  modulePasses.addNestedPass<func::FuncOp>(createExpandRowOpsPass());
  modulePasses.addPass(createTileGroupsPass({gpu.str()}));
}
