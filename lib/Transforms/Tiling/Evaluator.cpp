// The meaning of each graph op at one point.

#include "Evaluator.h"

#include "Custom.h"

#include "ridgeline/Dialect/Graph/Builder.h"
#include "ridgeline/Dialect/Graph/IndexMaps.h"
#include "ridgeline/Dialect/Graph/Notes.h"
#include "ridgeline/Support/Indexing.h"
#include "ridgeline/Target/Roots/AttentionRoot.h"

#include "llvm/ADT/TypeSwitch.h"

using namespace mlir;
using namespace ridgeline;
using namespace ridgeline::tiling;
using graph::BinaryKind;
using graph::CompareKind;
using graph::getElementType;
using graph::getShape;
using graph::ReduceKind;

Exprs Position::place(ArrayRef<Expr> coordinates) const {
  auto lookup = [&](const Atom &leaf) -> std::optional<Expr> {
    for (auto [variable, value] : llvm::zip_equal(domain.getVariables(), point))
      if (variable.asAtom() && leaf == *variable.asAtom())
        return value;
    return std::nullopt;
  };
  return llvm::map_to_vector<4>(coordinates, [&](const Expr &e) { return e.substitute(lookup); });
}

Exprs Evaluator::getCoordinates(Value value) const {
  const Anchor *anchor = position.domain.lookup(value);
  return anchor ? position.place(anchor->coordinates) : position.point;
}

Value Evaluator::evaluate(Value value) {
  return pull(value, getCoordinates(value), {});
}

void Evaluator::store(OpResult result, const Guard &guard) {
  Block *body = cast<kernel::GroupOp>(result.getOwner()).getBody();
  Value value = body->getTerminator()->getOperand(result.getResultNumber());
  Guard here = guard;
  // All the points of a block hold its element, and the first stores it.
  if (const Anchor *anchor = position.domain.lookup(value); anchor && anchor->block)
    here.push_back(-mod(position.point.back(), anchor->block));
  chunk.store(evaluate(value), result, getCoordinates(value), here);
}

Value Evaluator::pull(Value value, Coordinates coordinates, const Guard &guard) {
  if (Value given = known.lookup(value))
    return given;
  Exprs at = position.domain.lookup(value) ? getCoordinates(value) : Exprs(coordinates);
  for (const Computed &earlier : computed[value])
    if (earlier.coordinates == at && earlier.guard == guard && builder.isVisible(earlier.result))
      return earlier.result;
  Value result = compute(value, at, guard);
  computed[value].push_back({at, guard, result});
  return result;
}

Value Evaluator::compute(Value value, Coordinates coordinates, const Guard &guard) {
  Type type = getElementType(value);
  if (graph::getElementCount(value) == 0)
    return builder.getConstant(getRegisterType(type), 0);
  if (auto argument = dyn_cast<BlockArgument>(value)) {
    if (Operation *owner = argument.getOwner()->getParentOp(); isAttention(classifyRoot(owner)))
      return pull(getScoreInputs(owner)[argument.getArgNumber() - 1], coordinates, guard);
    return chunk.load(value, coordinates, guard);
  }
  if (TypedAttr splat = graph::getSplat(value))
    return arithmetic.constant(splat);

  Operation *op = value.getDefiningOp();
  if (graph::isElementwise(op))
    return computeElementwise(op, coordinates, guard);
  if (graph::isView(op))
    return pull(op->getOperand(0), graph::mapToOperand(op, coordinates), guard);
  return llvm::TypeSwitch<Operation *, Value>(op)
      .Case([&](graph::IotaOp iota) {
        return arithmetic.cast(chunk.emit(coordinates[iota.getAxis()]), builder.getI32Type(), type);
      })
      .Case([&](graph::DimValuesOp values) { return computeDimValue(values, coordinates); })
      .Case([&](graph::ConcatOp concat) { return computeConcat(concat, coordinates, guard); })
      .Case([&](graph::GatherOp gather) { return computeGather(gather, coordinates, guard); })
      .Case([&](graph::SearchOp search) { return computeSearch(search, coordinates, guard); })
      .Case([&](graph::ReduceOp reduce) {
        int64_t lanes = chunk.getLanes(), block = position.domain.lookup(value)->block;
        return arithmetic.reduceBlock(reduce, pull(reduce.getInput(), {}, guard), lanes,
                                      block / lanes);
      })
      .Case([&](graph::PadOp pad) {
        Exprs shifted;
        for (auto [coordinate, low] : llvm::zip_equal(coordinates, pad.getLow()))
          shifted.push_back(coordinate - low);
        return pullOr(pull(pad.getFill(), {}, guard), pad.getInput(), shifted, guard).value;
      })
      .Default(
          [](Operation *) -> Value { llvm_unreachable("a root is computed by its own code"); });
}

Value Evaluator::computeElementwise(Operation *op, Coordinates coordinates, const Guard &guard) {
  SmallVector<Value, 3> in;
  for (Value operand : op->getOperands())
    in.push_back(pull(operand, coordinates, guard));
  Type type = getElementType(op->getOperand(0));
  if (auto unary = dyn_cast<graph::UnaryOp>(op))
    return arithmetic.unary(unary.getKind(), type, in[0]);
  if (auto binary = dyn_cast<graph::BinaryOp>(op))
    return arithmetic.binary(binary.getKind(), type, in[0], in[1]);
  if (auto compare = dyn_cast<graph::CompareOp>(op))
    return arithmetic.compare(compare.getKind(), type, in[0], in[1]);
  if (isa<graph::SelectOp>(op))
    return arithmetic.select(in[0], in[1], in[2]);
  if (isa<graph::QuantizeOp, graph::DequantizeOp>(op)) {
    auto scaling = isa<graph::QuantizeOp>(op) ? &Arithmetic::quantize : &Arithmetic::dequantize;
    return (arithmetic.*scaling)({in[0], type}, {in[1], getElementType(op->getOperand(1))},
                                 in.size() > 2 ? in[2] : Value(), getElementType(op->getResult(0)));
  }
  if (auto custom = dyn_cast<graph::CustomPointwiseOp>(op))
    return applyCustom(builder, custom, in);
  if (op->hasAttr(graph::unroundedAttrName))
    return in[0];
  return arithmetic.cast(in[0], type, getElementType(cast<graph::CastOp>(op)));
}

Value Evaluator::computeDimValue(graph::DimValuesOp op, Coordinates coordinates) {
  Expr index = linearize(coordinates, getShape(op.getType()));
  Value result;
  for (auto [position, expr] : llvm::enumerate(op.getValues())) {
    Value value = builder.emit(expr, /*wide=*/true);
    Value reached = chunk.emitHolds({index - int64_t(position)});
    result = result && reached ? arithmetic.select(reached, value, result) : value;
  }
  return arithmetic.cast(result, builder.getI64Type(), getElementType(op));
}

Evaluator::Padded Evaluator::pullOr(Value fill, Value value, Coordinates coordinates, Guard guard) {
  Guard bounds;
  for (auto [coordinate, extent] : llvm::zip_equal(coordinates, getShape(value)))
    for (const Expr &condition : {coordinate, extent - 1 - coordinate})
      if (!provablyAtMost(0, condition))
        bounds.push_back(condition);
  llvm::append_range(guard, bounds);
  Value element = pull(value, coordinates, guard), inside = chunk.emitHolds(bounds);
  return {inside && fill ? arithmetic.select(inside, element, fill) : element, inside};
}

Value Evaluator::computeConcat(graph::ConcatOp op, Coordinates coordinates, const Guard &guard) {
  Exprs shifted(coordinates);
  Expr &along = shifted[op.getAxis()];
  Value result;
  for (Value input : op.getInputs()) {
    Expr extent = getShape(input)[op.getAxis()];
    // The first part needs no filling: where it has no element, a later one overrides it.
    if (!provablyLess(along, 0) && !provablyAtMost(extent, along))
      result = pullOr(result, input, shifted, guard).value;
    along = along - extent;
  }
  return result ? result : builder.getConstant(getRegisterType(getElementType(op)), 0);
}

Expr Evaluator::checkIndex(graph::GatherOp op, Value indices, Value index, const Expr &extent,
                           const Guard &guard) {
  Type type = getElementType(indices), i64 = builder.getI64Type(), i32 = builder.getI32Type();
  Type u64 = builder.getIntegerType(64, /*isSigned=*/false);
  Value size = builder.emit(extent, /*wide=*/true), zero = builder.getConstant(i64, 0);
  index = arithmetic.cast(index, type, i64);
  if (!type.isUnsignedInteger()) {
    Value negative = arithmetic.compare(CompareKind::Lt, i64, index, zero);
    index =
        arithmetic.select(negative, arithmetic.binary(BinaryKind::Add, i64, index, size), index);
  }
  Value faulty = arithmetic.compare(CompareKind::Ge, u64, index, size);
  if (Value active = chunk.emitIsActive(guard))
    faulty = arithmetic.binary(BinaryKind::And, builder.getI1Type(), faulty, active);

  SmallVector<StringAttr> names = graph::getNodeNames(op.getLoc());
  std::string message = (names.empty() ? "a gather" : "node '" + names.back().str() + "'") +
                        " got an index that is out of range for an axis of " + extent.str();
  Value code = builder.getFaultCode(message), word = builder.getFaultWord();
  faulty = arithmetic.allReduce(ReduceKind::Max, builder.getI1Type(), faulty, /*threads=*/1);
  builder.create<kernel::StoreOp>(code, word, builder.emit(0), faulty, /*count=*/nullptr);

  index = arithmetic.binary(BinaryKind::Min, i64, index, builder.emit(extent - 1, /*wide=*/true));
  index = arithmetic.binary(BinaryKind::Max, i64, index, zero);
  return chunk.bind(arithmetic.cast(index, i64, i32), extent);
}

Value Evaluator::computeGather(graph::GatherOp op, Coordinates coordinates, const Guard &guard) {
  Exprs source;
  Guard reachable = guard;
  auto indices = op.getIndices().begin();
  for (auto [axis, extent] : llvm::zip_equal(op.getAxisMap(), getShape(op.getInput()))) {
    if (axis >= 0) {
      source.push_back(coordinates[axis]);
      continue;
    }
    Value tensor = *indices++;
    source.push_back(checkIndex(op, tensor, pull(tensor, coordinates, guard), extent, guard));
    // Clamping cannot save an index into an axis that is empty.
    if (extent.getMin() < 1)
      reachable.push_back(extent - 1);
  }
  return pull(op.getInput(), source, reachable);
}

/// Settles one bit of the result in each step, from the highest down, so all lanes take as long.
Value Evaluator::computeSearch(graph::SearchOp op, Coordinates coordinates, const Guard &guard) {
  Type type = getElementType(op.getSorted()), i32 = builder.getI32Type(), i1 = builder.getI1Type();
  Expr length = getShape(op.getSorted()).back();
  int64_t steps = countSearchSteps(length);
  Value wanted = pull(op.getValues(), coordinates, guard), end = builder.emit(length);
  // Lanes that want the same value from the same row search once.
  auto isUniform = [](Value held) { return !held || !isa<VectorType>(held.getType()); };
  bool isShared = isUniform(wanted) && isUniform(chunk.emitHolds(guard)) &&
                  llvm::all_of(coordinates.drop_back(),
                               [&](const Expr &row) { return isUniform(chunk.emit(row)); });
  Guard reachable = guard;
  reachable.push_back(length - 1);

  auto halve = [&](Coordinates, ValueRange carried) -> KernelBuilder::Values {
    Value count = carried[0], bit = carried[1];
    Value tried = arithmetic.binary(BinaryKind::Add, i32, count, bit);
    Value last = arithmetic.binary(BinaryKind::Min, i32, tried, end);
    Exprs at(coordinates);
    at.back() = chunk.bind(arithmetic.binary(BinaryKind::Sub, i32, last, builder.emit(1)), length);
    Value found = pull(op.getSorted(), at, reachable);
    if (isShared)
      found = arithmetic.getLane(found, 0);
    Value isLess = arithmetic.compare(CompareKind::Lt, type, found, wanted);
    if (isa<FloatType>(type)) {
      Value isNumber = arithmetic.compare(CompareKind::Eq, type, found, found);
      Value wantsNan = arithmetic.compare(CompareKind::Ne, type, wanted, wanted);
      isLess = arithmetic.select(wantsNan, isNumber, isLess);
    }
    Value exists = arithmetic.compare(CompareKind::Le, i32, tried, end);
    return {arithmetic.select(arithmetic.binary(BinaryKind::And, i1, exists, isLess), tried, count),
            arithmetic.binary(BinaryKind::Div, i32, bit, builder.emit(2))};
  };
  Value none = arithmetic.widen(builder.emit(0), isShared ? 1 : chunk.getLanes());
  return builder.emitLoops(Expr(steps), {none, builder.emit((int64_t(1) << steps) / 2)}, halve)[0];
}
