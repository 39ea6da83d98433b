// Pulls elements through views, gathers and elementwise ops, and spells index expressions as ops.

#include "Elements.h"

#include "ridgeline/Dialect/Graph/ElementExpr.h"
#include "ridgeline/Dialect/Graph/IndexMaps.h"
#include "ridgeline/Support/Indexing.h"
#include "ridgeline/Transforms/Simplify/Rewrite.h"

using namespace mlir;
using namespace ridgeline;
using namespace ridgeline::graph;
using generation::ElementBuilder;

ElementBuilder::ElementBuilder(graph::Builder &builder, Sources sources, const Expr &tokens,
                               Coordinates extents, int64_t capacity)
    : builder(builder), sources(std::move(sources)), variables(makeVariables("i", extents)),
      shape{tokens} {
  for (const Expr &extent : extents)
    shape.push_back(extent.isConstant() ? extent : capacity);
}

//===--- Expressions ---===//

/// Whether no step of computing `expr` comes near the limit of 32 bits.
static bool isShort(const Expr &expr) {
  constexpr double limit = 1 << 29;
  double bound = std::abs(double(expr.getOffset()));
  for (const Term &term : expr.getTerms()) {
    double size = std::abs(double(term.coefficient));
    for (const AtomRef &atom : term.factors) {
      if (!atom->isLeaf() && !(isShort(atom->lhs) && isShort(atom->rhs)))
        return false;
      size *= std::max(std::abs(double(atom->min)), std::abs(double(atom->max)));
    }
    bound += size;
  }
  return bound < limit;
}

Value ElementBuilder::emitConstant(int64_t value, Type type) {
  auto scalar =
      DenseElementsAttr::get(getTensorType({}, type), Attribute(IntegerAttr::get(type, value)));
  return builder.broadcast(builder.create<ConstantOp>(scalar), shape);
}

Value ElementBuilder::emitAtom(const Atom &atom, Type type, bool isClamped) {
  auto getOperand = [&](const Expr &operand) { return emitSum(operand, type, isClamped); };
  if (atom.kind == Atom::Kind::Symbol) {
    Exprs column(shape.size(), 1);
    column.front() = shape.front();
    return builder.cast(builder.broadcast(builder.reshape(sources.getPositions(), column), shape),
                        type);
  }
  if (atom.kind == Atom::Kind::Variable) {
    auto isThis = [&](const Expr &variable) {
      return variable.asAtom() && *variable.asAtom() == atom;
    };
    int64_t axis = llvm::find_if(variables, isThis) - variables.begin() + 1;
    Value iota = builder.create<IotaOp>(getTensorType(shape, type), axis);
    return isClamped && !atom.lhs.isConstant()
               ? builder.binary(BinaryKind::Min, iota, getOperand(max(atom.lhs - 1, 0)))
               : iota;
  }
  Value lhs = getOperand(atom.lhs), rhs = getOperand(atom.rhs);
  if (atom.kind == Atom::Kind::Min || atom.kind == Atom::Kind::Max)
    return builder.binary(atom.kind == Atom::Kind::Min ? BinaryKind::Min : BinaryKind::Max, lhs,
                          rhs);
  // The ops round toward zero, and expressions down.
  Value rest = builder.binary(BinaryKind::Rem, lhs, rhs);
  if (atom.lhs.getMin() < 0) {
    rest = builder.binary(BinaryKind::Rem, builder.binary(BinaryKind::Add, rest, rhs), rhs);
    lhs = builder.binary(BinaryKind::Sub, lhs, rest);
  }
  return atom.kind == Atom::Kind::Mod ? rest : builder.binary(BinaryKind::Div, lhs, rhs);
}

Value ElementBuilder::emitSum(const Expr &expr, Type type, bool isClamped) {
  Value sum;
  auto accumulate = [&](Value &total, BinaryKind kind, Value next) {
    total = total ? builder.binary(kind, total, next) : next;
  };
  for (const Term &term : expr.getTerms()) {
    Value product;
    for (const AtomRef &atom : term.factors)
      accumulate(product, BinaryKind::Mul, emitAtom(*atom, type, isClamped));
    if (term.coefficient != 1)
      accumulate(product, BinaryKind::Mul, emitConstant(term.coefficient, type));
    accumulate(sum, BinaryKind::Add, product);
  }
  if (!sum || expr.getOffset() != 0)
    accumulate(sum, BinaryKind::Add, emitConstant(expr.getOffset(), type));
  return sum;
}

Value ElementBuilder::emit(const Expr &expr, Type type, bool isClamped) {
  Type exact = builder.builder.getIntegerType(isShort(expr) ? 32 : 64);
  return builder.cast(emitSum(expr, exact, isClamped), type);
}

//===--- Values ---===//

Value ElementBuilder::read(Value value, ArrayRef<Index> indices) {
  auto [source, isPerToken] = sources.get(value);
  if (!source)
    return {};
  // Constant coordinates are a slice, and the others a gather from that.
  Exprs starts(isPerToken), sliced(isPerToken, shape.front()), kept = sliced;
  SmallVector<int64_t> axisMap(isPerToken, 0);
  SmallVector<Value> data;
  for (auto [index, extent] : llvm::zip_equal(indices, graph::getShape(value))) {
    bool isFixed = !index.data && index.expr.isConstant();
    starts.push_back(isFixed ? index.expr : 0);
    sliced.push_back(isFixed ? 1 : extent);
    if (isFixed)
      continue;
    kept.push_back(extent);
    int64_t axis = llvm::find(variables, index.expr) - variables.begin() + 1;
    bool isAlongAxis = !index.data && axis < std::ssize(shape) && shape[axis] == extent &&
                       llvm::all_of(axisMap, [&](int64_t earlier) { return earlier < axis; });
    axisMap.push_back(isAlongAxis ? axis : -1);
    if (!isAlongAxis)
      data.push_back(index.data
                         ? index.data
                         : emit(index.expr, builder.builder.getI32Type(), /*isClamped=*/true));
  }
  source = builder.slice(source, starts, sliced);
  if (!data.empty())
    return builder.create<GatherOp>(getTensorType(shape, getElementType(value)),
                                    builder.reshape(source, kept), data, axisMap);
  Exprs aligned(shape.size(), 1);
  for (int64_t axis : axisMap)
    aligned[axis] = shape[axis];
  return builder.broadcast(builder.reshape(source, aligned), shape);
}

Value ElementBuilder::pullGather(GatherOp op, Coordinates coordinates) {
  SmallVector<Index> indices;
  auto next = op.getIndices().begin();
  for (auto [axis, extent] : llvm::zip(op.getAxisMap(), graph::getShape(op.getInput()))) {
    Value tensor = axis < 0 ? *next++ : Value();
    std::optional<Expr> known = tensor ? findElement(tensor, coordinates) : coordinates[axis];
    if (known && provablyLess(*known, 0))
      *known += extent;
    if (known && (!tensor || (provablyAtMost(0, *known) && provablyLess(*known, extent)))) {
      indices.push_back({*known});
      continue;
    }
    if (!indices.emplace_back(Index{0, pull(tensor, coordinates)}).data)
      return {};
  }
  if (hasFixedShape(op.getInput()))
    return read(op.getInput(), indices);
  if (llvm::none_of(indices, [](const Index &index) { return bool(index.data); }))
    return pull(op.getInput(), llvm::map_to_vector(indices, [](const Index &i) { return i.expr; }));
  op.emitError("it takes elements that data chooses from a tensor that grows with the past");
  return {};
}

Value ElementBuilder::pullConcat(ConcatOp op, Coordinates coordinates) {
  Type i32 = builder.builder.getI32Type();
  Exprs inPiece(coordinates);
  Expr along = coordinates[op.getAxis()];
  Value result;
  for (Value piece : op.getInputs()) {
    Expr extent = graph::getShape(piece)[op.getAxis()];
    // Every piece is computed, so each is read at a place that exists.
    inPiece[op.getAxis()] = max(min(along, extent - 1), 0);
    Value element = pull(piece, inPiece);
    if (!element)
      return {};
    Value isReached = builder.compare(CompareKind::Ge, emit(along, i32), emitConstant(0, i32));
    result = result ? builder.select(isReached, element, result) : element;
    along = along - extent;
  }
  return result;
}

Value ElementBuilder::pullDimValues(DimValuesOp op, Coordinates coordinates) {
  Type i32 = builder.builder.getI32Type();
  Value position = emit(linearize(coordinates, graph::getShape(op)), i32), result;
  for (auto [index, expr] : llvm::enumerate(op.getValues())) {
    Value element = emit(expr, getElementType(op));
    Value isHere = builder.compare(CompareKind::Eq, position, emitConstant(int64_t(index), i32));
    result = result ? builder.select(isHere, element, result) : element;
  }
  return result;
}

Value ElementBuilder::pullThrough(Operation *op, Coordinates coordinates) {
  Value value = op->getResult(0);
  if (--budget < 0 || !llvm::all_of(coordinates, std::mem_fn(&Expr::isValid))) {
    op->emitError("too much is computed from the length of the past");
    return {};
  }
  if (std::optional<Expr> element = findElement(value, coordinates))
    return emit(*element, getElementType(value));
  if (isView(op))
    return pull(op->getOperand(0), mapToOperand(op, coordinates));
  if (auto gather = dyn_cast<GatherOp>(op))
    return pullGather(gather, coordinates);
  if (auto concat = dyn_cast<ConcatOp>(op))
    return pullConcat(concat, coordinates);
  if (auto values = dyn_cast<DimValuesOp>(op))
    return pullDimValues(values, coordinates);
  if (auto iota = dyn_cast<IotaOp>(op))
    return emit(coordinates[iota.getAxis()], getElementType(value));
  if (!isElementwise(op)) {
    op->emitError("it works on a tensor that grows with the past, and is no part of attention");
    return {};
  }
  SmallVector<Value> operands;
  for (Value operand : op->getOperands())
    if (!operands.emplace_back(pull(operand, coordinates)))
      return {};
  return rebuild(builder, op, operands, shape);
}

Value ElementBuilder::pull(Value value, Coordinates coordinates) {
  for (const auto &[at, earlier] : pulled[value])
    if (coordinates == Coordinates(at))
      return earlier;
  Value result;
  if (TypedAttr splat = getSplat(value))
    result = builder.broadcast(builder.create<ConstantOp>(DenseElementsAttr::get(
                                   getTensorType({}, splat.getType()), Attribute(splat))),
                               shape);
  else if (hasFixedShape(value) && !findElement(value, coordinates))
    result = read(value, llvm::map_to_vector(coordinates, [](const Expr &e) { return Index{e}; }));
  else if (Operation *op = value.getDefiningOp())
    result = pullThrough(op, coordinates);
  else
    emitError(builder.location, "it reads past keys or values, and is no part of attention");
  pulled[value].emplace_back(Exprs(coordinates), result);
  return result;
}
