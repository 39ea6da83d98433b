// Folds ops on constants, and ops on empty tensors.

#include "Rules.h"
#include "ridgeline/Dialect/Graph/Custom.h"
#include "ridgeline/Dialect/Graph/ElementExpr.h"
#include "ridgeline/Dialect/Graph/IndexMaps.h"
#include "ridgeline/Dialect/Graph/Ordering.h"
#include "ridgeline/Dialect/Graph/Quantization.h"
#include "ridgeline/Reference/Evaluate.h"

#include "llvm/ADT/SetVector.h"

using namespace mlir;
using namespace ridgeline;
using namespace ridgeline::graph;

/// The context never frees an attribute, so only this many elements go into one.
constexpr int64_t maxSmallElements = 256;
/// Each fold copies the bodies of its lazy operands, which must not grow with the graph.
constexpr size_t maxLazyOps = 128;

static bool hasStaticShape(Value value) {
  return cast<RankedTensorType>(value.getType()).hasStaticShape();
}

static bool isSmall(Value value) {
  return hasStaticShape(value) && provablyAtMost(getElementCount(value), maxSmallElements);
}

/// Null if the value cannot be computed. Whoever needs it then reports why.
static Value evaluateNow(graph::Builder &builder, Value value) {
  llvm::Expected<DenseElementsAttr> elements = reference::foldConstant(value);
  if (elements)
    return builder.create<ConstantOp>(*elements);
  llvm::consumeError(elements.takeError());
  return {};
}

/// Lets the views of a weight meet and cancel, so that tied weights stay one.
static Value castBeforeRearranging(Operation *op, graph::Builder &builder) {
  Operation *view = isa<CastOp>(op) ? op->getOperand(0).getDefiningOp() : nullptr;
  if (!isRearrangement(view))
    return {};
  Value result =
      rebuild(builder, view, builder.cast(view->getOperand(0), getElementType(op->getResult(0))));
  result.setType(op->getResult(0).getType());
  return result;
}

Value graph::foldToConstant(graph::Builder &builder, Value value) {
  if (isSmall(value))
    if (Value constant = evaluateNow(builder, value))
      return constant;
  if (isConstant(value))
    return value;
  auto lazy = builder.defer(value).getDefiningOp<LazyOp>();
  Block &body = lazy.getBody().front();
  applyRules(body, {simplifyMovement, simplifyArithmetic, castBeforeRearranging});
  Value yielded = body.getTerminator()->getOperand(0);
  return isConstant(yielded) ? rebuild(builder, yielded.getDefiningOp(), {}) : Value(lazy);
}

static bool usesSymbols(Operation *op) {
  auto isSymbolic = [](const Expr &expr) { return !expr.isConstant(); };
  if (auto slice = dyn_cast<SliceOp>(op))
    return llvm::any_of(slice.getStarts(), isSymbolic);
  if (auto pad = dyn_cast<PadOp>(op))
    return llvm::any_of(pad.getLow(), isSymbolic);
  if (auto dims = dyn_cast<DimValuesOp>(op))
    return llvm::any_of(dims.getValues(), isSymbolic);
  return false;
}

bool graph::dependsOnlyOnConstants(Value value) {
  constexpr size_t maxValues = 64;
  llvm::SmallSetVector<Value, 8> cone;
  cone.insert(value);
  for (size_t next = 0; next < cone.size(); ++next) {
    Operation *op = cone[next].getDefiningOp();
    if (!op || isCustom(op) || !hasStaticShape(cone[next]) || usesSymbols(op) ||
        cone.size() > maxValues)
      return false;
    cone.insert_range(op->getOperands());
  }
  return true;
}

/// A constant of many equal elements is a broadcast, so that kernels see it as a literal.
static Value shrinkSplat(ConstantOp op, graph::Builder &builder) {
  TypedAttr splat = getSplat(op);
  if (!splat || op.getValue().size() == 1)
    return {};
  auto scalar = DenseElementsAttr::get(getTensorType({}, getElementType(op)), Attribute(splat));
  return builder.broadcast(builder.create<ConstantOp>(scalar), getShape(op));
}

Value graph::foldConstants(Operation *op, graph::Builder &builder) {
  Value result = op->getResult(0);
  if (auto constant = dyn_cast<ConstantOp>(op))
    return shrinkSplat(constant, builder);
  if (isa<BroadcastOp, IotaOp>(op) || isCustom(op) || !hasStaticShape(result) || usesSymbols(op))
    return {};
  if (op->getNumOperands() == 0)
    return isSmall(result) ? evaluateNow(builder, result) : Value();

  // Narrow weights are for `lower-quantized` to find, however small, and whatever their scales.
  if (isa<DequantizeOp>(op) && getRank(result) >= 2 &&
      isQuantized(getHostElementType(op->getOperand(0))))
    return {};
  if (isa<QuantizeOp>(op) && isConstant(op->getOperand(0)) && dependsOnlyOnConstants(result))
    return foldToConstant(builder, result);

  Expr storedBytes, storedElements;
  size_t lazyOps = 0;
  for (Value operand : op->getOperands()) {
    Value source = skipBroadcast(operand);
    if (!hasStaticShape(operand) || !(isConstant(source) || source.getDefiningOp<IotaOp>()))
      return {};
    if (isConstant(source)) {
      storedBytes += getByteCount(source.getType());
      storedElements += getElementCount(source);
    }
    if (auto lazy = source.getDefiningOp<LazyOp>())
      lazyOps += lazy.getBody().front().getOperations().size();
  }
  // The evaluator spells out a broadcast operand, which must not take long either.
  Expr affordable = max(storedElements, maxSmallElements * maxSmallElements);
  for (Value operand : op->getOperands())
    if (!provablyAtMost(getElementCount(operand), affordable))
      return {};
  if (isSmall(result))
    return evaluateNow(builder, result);
  if (lazyOps > maxLazyOps || !provablyAtMost(getByteCount(result.getType()), storedBytes))
    return {};
  return foldToConstant(builder, result);
}

Value graph::foldUniform(Operation *op, graph::Builder &builder) {
  // The other ops fold once their operands have.
  if (!isa<CompareOp, GatherOp, ReduceOp, PadOp>(op))
    return {};
  Value result = op->getResult(0);
  std::optional<Expr> element = findUniformElement(result);
  bool isShort = element && element->isConstant() && llvm::isInt<32>(element->getConstant());
  return isShort ? builder.splatLike(result, double(element->getConstant())) : Value();
}

Value graph::removeTrivialOrders(Operation *op, graph::Builder &builder) {
  if (!isa<ScanOp, SortOp>(op) || getShape(op->getOperand(0)).back().getMax() > 1)
    return {};
  return isa<ScanOp>(op) ? op->getOperand(0) : builder.splatLike(op->getResult(0), 0);
}

static bool isEmpty(Value value) {
  return llvm::is_contained(cast<RankedTensorType>(value.getType()).getShape(), 0);
}

Value graph::removeEmptyTensors(Operation *op, graph::Builder &builder) {
  Value result = op->getResult(0);
  if (isEmpty(result))
    return isa<BroadcastOp>(op) && getSplat(result) ? Value() : builder.splatLike(result, 0);
  if (llvm::none_of(op->getOperands(), isEmpty))
    return {};

  if (auto concat = dyn_cast<ConcatOp>(op)) {
    SmallVector<Value> pieces(concat.getInputs());
    llvm::erase_if(pieces, isEmpty);
    return builder.concat(pieces, concat.getAxis());
  }
  if (auto pad = dyn_cast<PadOp>(op))
    return builder.broadcast(pad.getFill(), getShape(result));
  if (isProduct(op) || isa<SearchOp>(op))
    return builder.splatLike(result, 0);
  if (isa<SuppressOp>(op))
    return builder.splatLike(result, -1);
  if (isa<ReduceOp, PoolOp>(op)) {
    ReduceKind kind = isa<PoolOp>(op) ? cast<PoolOp>(op).getKind() : cast<ReduceOp>(op).getKind();
    Value nothing = builder.broadcast(builder.scalar(getElementType(result), 0), Expr(0));
    Value identity =
        evaluateNow(builder, builder.reshape(builder.reduce(kind, nothing, int64_t(0)), {}));
    return builder.broadcast(identity, getShape(result));
  }
  return {};
}
