// One rule for each kind of op, which says what it is with one more axis in front.

#include "PerToken.h"

#include "ridgeline/Dialect/Graph/Ordering.h"
#include "ridgeline/Transforms/Simplify/Rewrite.h"

#include "llvm/ADT/TypeSwitch.h"

using namespace mlir;
using namespace ridgeline;
using namespace ridgeline::graph;
using generation::PerToken;

static Exprs prepend(const Expr &first, ArrayRef<Expr> rest) {
  Exprs all = {first};
  llvm::append_range(all, rest);
  return all;
}

/// The same axes, now that there is one more in front. A negative one stays.
static SmallVector<int64_t> shift(ArrayRef<int64_t> axes, std::optional<int64_t> first = {}) {
  SmallVector<int64_t> shifted(first.has_value(), first.value_or(0));
  for (int64_t axis : axes)
    shifted.push_back(axis < 0 ? axis : axis + 1);
  return shifted;
}

bool generation::usesPast(Operation *op) {
  auto isSymbolic = [](NamedAttribute attribute) {
    auto exprs = dyn_cast<DimsAttr>(attribute.getValue());
    return exprs && !llvm::all_of(exprs.getValues(), std::mem_fn(&Expr::isConstant));
  };
  return !llvm::all_of(op->getOperands(), hasFixedShape) ||
         llvm::any_of(op->getAttrDictionary(), isSymbolic);
}

Value PerToken::selectRows(graph::Builder &builder, Value perToken) const {
  Exprs shape = getShape(perToken), column(shape.size(), 1);
  column.front() = shape.front() = getRows();
  SmallVector<int64_t> axisMap = llvm::to_vector(llvm::seq(std::ssize(shape)));
  axisMap.front() = -1;
  return builder.create<GatherOp>(getTensorType(shape, getElementType(perToken)), perToken,
                                  builder.broadcast(builder.reshape(rows, column), shape), axisMap);
}

Value PerToken::spread(graph::Builder &builder, Value value, const Expr &count) const {
  auto [counterpart, isPerToken] = get(value);
  if (!isPerToken)
    return builder.broadcast(counterpart, prepend(count, getShape(value)));
  return getShape(counterpart).front() == count ? counterpart : selectRows(builder, counterpart);
}

Value PerToken::copyMatmul(graph::Builder &builder, MatmulOp op, const Expr &count) const {
  auto isShared = [&](Value operand) { return !operand || !get(operand).isPerToken; };
  // Against one matrix, the tokens are more rows. Otherwise they are more batches.
  bool joinsRows = getRank(op) == 2 && isShared(op.getRhs()) && isShared(op.getRhsScales()) &&
                   isShared(op.getRhsZeros());
  auto join = [&](Value value) {
    Exprs shape = getShape(value);
    ArrayRef<Expr> inner = ArrayRef(shape).take_back(joinsRows ? 1 : 2);
    return prepend(count * product(ArrayRef(shape).drop_back(inner.size())), inner);
  };
  SmallVector<Value> operands;
  for (OpOperand &use : op->getOpOperands()) {
    unsigned index = use.getOperandNumber();
    bool isLeft = index == 0 || (index == 2 && op.getLhsScales());
    operands.push_back(joinsRows && !isLeft
                           ? get(use.get()).value
                           : builder.reshape(spread(builder, use.get(), count), join(use.get())));
  }
  return builder.reshape(rebuild(builder, op, operands, join(op)), prepend(count, getShape(op)));
}

Value PerToken::copyGather(graph::Builder &builder, GatherOp op, const Expr &count) const {
  auto [table, isPerToken] = get(op.getInput());
  auto indices = llvm::map_to_vector(op.getIndices(),
                                     [&](Value index) { return spread(builder, index, count); });
  return builder.create<GatherOp>(
      getTensorType(prepend(count, getShape(op)), getElementType(op)),
      isPerToken ? spread(builder, op.getInput(), count) : table, indices,
      shift(op.getAxisMap(), isPerToken ? std::optional<int64_t>(0) : std::nullopt));
}

Value PerToken::copy(graph::Builder &builder, Operation *op, const Expr &count) const {
  Exprs shape = prepend(count, getShape(op->getResult(0)));
  auto getInput = [&] { return spread(builder, op->getOperand(0), count); };
  auto getOperands = [&] {
    return llvm::map_to_vector(op->getOperands(),
                               [&](Value operand) { return spread(builder, operand, count); });
  };
  if (isElementwise(op) || isa<ReshapeOp, SoftmaxOp, NormOp, ScanOp, SortOp, SearchOp>(op))
    return rebuild(builder, op, getOperands(), shape);
  return llvm::TypeSwitch<Operation *, Value>(op)
      .Case([&](BroadcastOp broadcast) {
        Exprs aligned(getRank(broadcast) - getRank(broadcast.getInput()), 1);
        llvm::append_range(aligned, getShape(broadcast.getInput()));
        return builder.broadcast(builder.reshape(getInput(), prepend(count, aligned)), shape);
      })
      .Case([&](TransposeOp transpose) {
        return builder.transpose(getInput(), shift(transpose.getPermutation(), 0));
      })
      .Case([&](SliceOp slice) {
        SmallVector<int64_t> steps = {1};
        llvm::append_range(steps, slice.getSteps());
        return builder.slice(getInput(), prepend(0, slice.getStarts()), shape, steps);
      })
      .Case([&](ConcatOp concat) {
        return builder.concat(getOperands(), int64_t(concat.getAxis()) + 1);
      })
      .Case([&](PadOp pad) {
        auto [fill, isPerToken] = get(pad.getFill());
        return isPerToken ? Value()
                          : builder.pad(getInput(), fill, prepend(0, pad.getLow()), shape);
      })
      .Case([&](ReduceOp reduce) {
        return builder.reduce(reduce.getKind(), getInput(), shift(reduce.getAxes()));
      })
      .Case([&](MatmulOp matmul) { return copyMatmul(builder, matmul, count); })
      .Case([&](GatherOp gather) { return copyGather(builder, gather, count); })
      .Default(Value());
}

LogicalResult PerToken::add(Operation *op, bool forRows) {
  graph::Builder builder(position, op->getLoc());
  Value result = op->getResult(0);
  Expr count = forRows ? getRows() : getTokens();
  if (usesPast(op)) {
    auto getSource = [&](Value value) {
      return get(value).isPerToken ? Counterpart{spread(builder, value, count), true} : get(value);
    };
    auto getPositions = [&] { return forRows ? selectRows(builder, positions) : positions; };
    ElementBuilder elements(builder, {getSource, getPositions}, count, getShape(result));
    define(result, elements.pullThrough(op, elements.getVariables()));
    return success(bool(get(result).value));
  }
  if (llvm::none_of(op->getOperands(), [&](Value operand) { return get(operand).isPerToken; })) {
    auto operands = llvm::map_to_vector(op->getOperands(), [&](Value x) { return get(x).value; });
    counterparts[result] = {rebuild(builder, op, operands)};
    return success();
  }
  define(result, copy(builder, op, count));
  if (!get(result).value)
    return op->emitError() << "a step has no form of '" << op->getName().stripDialect()
                           << "' for several tokens at once";
  return success();
}
