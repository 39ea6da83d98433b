// Translates an attention root into the problem that its mainloops solve.

#include "ridgeline/Target/Roots/AttentionRoot.h"

#include "ridgeline/Dialect/Graph/Generation.h"
#include "ridgeline/Target/Roots/Schedules.h"
#include "ridgeline/Target/Roots/Storage.h"

#include "mlir/Dialect/Func/IR/FuncOps.h"

using namespace mlir;
using namespace ridgeline;
using graph::getShape;
using kernel::GroupOp;

/// A problem with only its type and the sizes of its heads.
static AttentionProblem describeHeads(Operation *attention) {
  AttentionProblem problem;
  problem.headSize = getShape(attention->getOperand(0)).back().getConstant();
  problem.valueSize = getShape(attention->getOperand(2)).back().getConstant();
  problem.type = *graph::toElementType(graph::getElementType(attention->getOperand(0)));
  return problem;
}

bool ridgeline::suitsAttention(Operation *attention, Value operand,
                               const std::optional<graph::ViewLayout> &layout) {
  AttentionProblem heads = describeHeads(attention);
  auto isAligned = [&](const Expr &value) {
    return value.isMultipleOf(heads.getAlignment()) && provablyAtMost(0, value);
  };
  return layout && (layout->strides.back() == 1 || getShape(operand).back() == 1) &&
         isAligned(layout->offset) &&
         llvm::all_of(ArrayRef(layout->strides).drop_back(), isAligned);
}

static bool describe(Operation *attention, unsigned index, StridedView &view) {
  Value operand = attention->getOperand(index), base = getViewBase(operand);
  auto layout = base ? graph::getViewLayout(operand, base, getStorageShape(base)) : std::nullopt;
  if (!suitsAttention(attention, operand, layout))
    return false;
  ArrayRef<Expr> strides = ArrayRef(layout->strides).drop_back();
  if (isa<graph::PagedAttentionOp>(attention))
    view = {layout->offset, {strides[1]}, strides[0]};
  else
    view = {layout->offset, strides.drop_back().vec(), strides.back()};
  return true;
}

/// What the rest of the group moves for each element of the root's result.
static double countEpilogueBytes(GroupOp group, Operation *op) {
  auto countBytes = [](Value tensor) { return graph::getByteCount(tensor.getType()).getTypical(); };
  double bytes = 0;
  for (Value result : group.getResults())
    bytes += countBytes(result);
  for (BlockArgument argument : group.getBody()->getArguments())
    if (llvm::none_of(op->getOperands(), [&](Value x) { return getViewBase(x) == argument; }))
      bytes += countBytes(argument);
  return bytes / std::max<int64_t>(graph::getElementCount(op->getResult(0)).getTypical(), 1);
}

static void describeBatches(graph::AttentionOp op, AttentionProblem &problem) {
  Exprs values = getShape(op.getValues());
  problem.queries = getShape(op.getQueries()).end()[-2];
  problem.keys = values.end()[-2];
  problem.batch.assign(values.begin(), values.end() - 2);
  problem.groups = op.getGroups();
  problem.zeroesNan = op.getZeroNan();
}

/// Whether `cache` is memory that the caller lets this op, and nothing else, update.
static bool isOwnCache(GroupOp group, Value cache) {
  auto inside = dyn_cast<BlockArgument>(cache);
  auto input = inside ? dyn_cast<BlockArgument>(group.getOperand(inside.getArgNumber())) : nullptr;
  auto model = dyn_cast<func::FuncOp>(group->getParentOp());
  return input && model && model.getArgAttr(input.getArgNumber(), graph::updatedAttrName) &&
         input.hasOneUse() && inside.hasOneUse();
}

static LogicalResult describePages(GroupOp group, graph::PagedAttentionOp op,
                                   AttentionProblem &problem) {
  if (!isOwnCache(group, op.getKeyCache()) || !isOwnCache(group, op.getValueCache()))
    return op.emitOpError("needs caches that are updated inputs with no other use");
  if (!llvm::all_of(ValueRange{op.getStarts(), op.getPositions(), op.getPageTable()},
                    llvm::IsaPred<BlockArgument>))
    return op.emitOpError("needs its starts, positions and page table in memory");
  Exprs queries = getShape(op.getQueries()), table = getShape(op.getPageTable());
  problem.queries = queries[0];
  problem.keys = table[1] * graph::pageTokens;
  problem.batch = {getShape(op.getKeys())[1]};
  problem.groups = queries[1].getConstant() / problem.batch[0].getConstant();
  problem.zeroesNan = op.getZeroNan();
  problem.diagonal = {0, -INFINITY};
  problem.paging = {table[0], *graph::toElementType(graph::getElementType(op.getKeys()))};
  return success();
}

FailureOr<AttentionProblem> ridgeline::getAttentionProblem(GroupOp group) {
  Operation *op = findRoot(group);
  AttentionProblem problem = describeHeads(op);
  if (!describe(op, 0, problem.q) || !describe(op, 1, problem.k) || !describe(op, 2, problem.v))
    return op->emitOpError("needs operands that are aligned, strided views of buffers");
  if (std::max(problem.headSize, problem.valueSize) > AttentionProblem::maxHeadSize)
    return op->emitOpError("has heads of more elements than ") << AttentionProblem::maxHeadSize;
  ScoreFunction scores = analyzeScores(op);
  problem.scale = scores.scale;
  problem.diagonal = scores.diagonal;
  problem.score = scores.work;
  problem.epilogueBytes = countEpilogueBytes(group, op);

  if (auto dense = dyn_cast<graph::AttentionOp>(op))
    describeBatches(dense, problem);
  else if (failed(describePages(group, cast<graph::PagedAttentionOp>(op), problem)))
    return failure();
  if (problem.groups > 1) {
    problem.groupStride = problem.q.batchStrides.back();
    problem.q.batchStrides.back() *= problem.groups;
  }
  return problem;
}

void ridgeline::setSchedule(GroupOp group, const AttentionSchedule &schedule) {
  group.setScheduleAttr(toAttribute(schedule.toFields(), group.getContext()));
}

FailureOr<AttentionSchedule>
ridgeline::getAttentionSchedule(GroupOp group, const AttentionProblem &problem, const Gpu &gpu) {
  for (const AttentionSchedule &schedule : legalSchedules(problem, gpu))
    if (toAttribute(schedule.toFields(), group.getContext()) == group.getScheduleAttr())
      return schedule;
  return group.emitOpError("needs a schedule that is legal for its root");
}
