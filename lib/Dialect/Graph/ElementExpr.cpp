// Pulls one element of a tensor through the ops that compute it, as an expression.

#include "ridgeline/Dialect/Graph/ElementExpr.h"

#include "ridgeline/Dialect/Graph/IndexMaps.h"
#include "ridgeline/Dialect/Graph/Ordering.h"
#include "ridgeline/Support/Indexing.h"

#include "llvm/ADT/TypeSwitch.h"

using namespace mlir;
using namespace ridgeline;
using namespace ridgeline::graph;

using Element = std::optional<Expr>;
using Coordinates = ArrayRef<Expr>;

static bool isUnsigned(Type type) {
  return type.isUnsignedInteger() || type.isInteger(1);
}

/// Whether `type` holds every value of `element`, so that nothing wraps.
static bool holds(Type type, const Expr &element) {
  unsigned digits = std::min(type.getIntOrFloatBitWidth() - !isUnsigned(type), 63u);
  int64_t greatest = llvm::maxIntN(digits + 1);
  return element.isValid() && element.getMax() <= greatest &&
         element.getMin() >= (isUnsigned(type) ? 0 : -greatest - 1);
}

static bool isInside(const Expr &coordinate, const Expr &extent) {
  return provablyAtMost(0, coordinate) && provablyLess(coordinate, extent);
}

static Element decide(CompareKind kind, const Expr &lhs, const Expr &rhs) {
  auto choose = [](bool isTrue, bool isFalse) {
    return isTrue ? Element(1) : isFalse ? Element(0) : std::nullopt;
  };
  bool less = provablyLess(lhs, rhs), greater = provablyLess(rhs, lhs);
  switch (kind) {
  case CompareKind::Eq:
    return choose(lhs == rhs, less || greater);
  case CompareKind::Ne:
    return choose(less || greater, lhs == rhs);
  case CompareKind::Lt:
    return choose(less, provablyAtMost(rhs, lhs));
  case CompareKind::Le:
    return choose(provablyAtMost(lhs, rhs), greater);
  case CompareKind::Gt:
    return decide(CompareKind::Lt, rhs, lhs);
  case CompareKind::Ge:
    return decide(CompareKind::Le, rhs, lhs);
  }
  llvm_unreachable("unknown comparison");
}

static Element combine(BinaryOp op, const Expr &lhs, const Expr &rhs) {
  bool isLogic = getElementType(op).isInteger(1);
  // Only here does rounding toward zero round down.
  bool roundsDown = lhs.getMin() >= 0 && rhs.getMin() > 0;
  switch (op.getKind()) {
  case BinaryKind::Add:
    return lhs + rhs;
  case BinaryKind::Sub:
    return lhs - rhs;
  case BinaryKind::Mul:
    return lhs * rhs;
  case BinaryKind::Div:
    return roundsDown ? Element(floorDiv(lhs, rhs)) : std::nullopt;
  case BinaryKind::Rem:
    return roundsDown ? Element(mod(lhs, rhs)) : std::nullopt;
  case BinaryKind::Min:
    return min(lhs, rhs);
  case BinaryKind::Max:
    return max(lhs, rhs);
  case BinaryKind::And:
    return isLogic ? Element(min(lhs, rhs)) : std::nullopt;
  case BinaryKind::Or:
    return isLogic ? Element(max(lhs, rhs)) : std::nullopt;
  default:
    return std::nullopt;
  }
}

static Element readConstant(ConstantOp op, Coordinates at) {
  auto elements = cast<DenseIntElementsAttr>(op.getValue());
  auto read = [&](int64_t index) -> Element {
    APInt bits = elements.getValues<APInt>()[index];
    if (!isUnsigned(getElementType(op)))
      return bits.getSExtValue();
    return bits.isIntN(63) ? Element(int64_t(bits.getZExtValue())) : std::nullopt;
  };
  if (elements.empty())
    return std::nullopt;
  Expr position = elements.isSplat() ? 0 : linearize(at, getShape(op));
  if (position.isConstant())
    return isInside(position, elements.size()) ? read(position.getConstant()) : std::nullopt;
  // A short `iota` is folded to a constant that counts.
  Element first = read(0);
  for (int64_t index = 1; first && index < elements.size(); ++index)
    if (read(index) != *first + index)
      return std::nullopt;
  return first ? Element(*first + position) : std::nullopt;
}

namespace {
class Finder {
public:
  Element find(Value value, Coordinates at) {
    Operation *op = value.getDefiningOp();
    Type type = getElementType(value);
    if (!op || !type.isInteger() || --budget < 0 || !llvm::all_of(at, std::mem_fn(&Expr::isValid)))
      return std::nullopt;
    Element element = compute(op, at);
    return element && holds(type, *element) ? element : std::nullopt;
  }

  /// The element at `at`, if it is the same all along `axes`.
  Element findAlong(Value value, Coordinates at, ArrayRef<int64_t> axes) {
    Exprs anywhere(at), shape = getShape(value), variables;
    for (int64_t axis : axes) {
      anywhere[axis] = Expr::variable("along" + std::to_string(nextVariable++), shape[axis]);
      if (!anywhere[axis].isConstant())
        variables.push_back(anywhere[axis]);
    }
    Element element = find(value, anywhere);
    auto varies = [&](const Expr &variable) { return element->dependsOn(variable); };
    return element && llvm::none_of(variables, varies) ? element : std::nullopt;
  }

private:
  Element compute(Operation *op, Coordinates at) {
    if (isView(op))
      return find(op->getOperand(0), mapToOperand(op, at));
    if (isElementwise(op))
      return computeElementwise(op, at);
    return llvm::TypeSwitch<Operation *, Element>(op)
        .Case([&](ConstantOp constant) { return readConstant(constant, at); })
        .Case([&](IotaOp iota) { return at[iota.getAxis()]; })
        .Case([&](DimValuesOp values) {
          int64_t index = linearize(at, getShape(values)).asConstant().value_or(-1);
          return size_t(index) < values.getValues().size() ? Element(values.getValues()[index])
                                                           : std::nullopt;
        })
        .Case<ConcatOp, PadOp, GatherOp, ReduceOp, ScanOp>(
            [&](auto known) { return computeOp(known, at); })
        .Default(Element());
  }

  Element computeElementwise(Operation *op, Coordinates at) {
    Element first = op->getNumOperands() > 0 ? find(op->getOperand(0), at) : std::nullopt;
    if (!first)
      return std::nullopt;
    bool isLogic = getElementType(op->getResult(0)).isInteger(1);
    if (isa<CastOp>(op))
      return isLogic ? decide(CompareKind::Ne, *first, 0) : first;
    if (isa<SelectOp>(op))
      return first->isConstant() ? find(op->getOperand(*first == 0 ? 2 : 1), at) : std::nullopt;
    if (auto unary = dyn_cast<UnaryOp>(op)) {
      if (unary.getKind() == UnaryKind::Neg)
        return -*first;
      return isLogic ? Element(1 - *first) : std::nullopt;
    }
    Element second = isa<BinaryOp, CompareOp>(op) ? find(op->getOperand(1), at) : std::nullopt;
    if (!second)
      return std::nullopt;
    auto compare = dyn_cast<CompareOp>(op);
    return compare ? decide(compare.getKind(), *first, *second)
                   : combine(cast<BinaryOp>(op), *first, *second);
  }

  Element computeOp(ConcatOp op, Coordinates at) {
    Exprs shifted(at);
    Expr &along = shifted[op.getAxis()];
    for (Value piece : op.getInputs()) {
      Expr extent = getShape(piece)[op.getAxis()];
      if (isInside(along, extent))
        return find(piece, shifted);
      if (--budget < 0)
        break;
      along = along - extent;
    }
    return std::nullopt;
  }

  Element computeOp(PadOp op, Coordinates at) {
    Exprs shifted;
    for (auto [coordinate, low, extent] : llvm::zip(at, op.getLow(), getShape(op.getInput())))
      if (!isInside(shifted.emplace_back(coordinate - low), extent))
        return std::nullopt;
    return find(op.getInput(), shifted);
  }

  /// An index that may be out of range must stay, to be reported.
  Element computeOp(GatherOp op, Coordinates at) {
    Exprs source;
    auto indices = op.getIndices().begin();
    for (auto [axis, extent] : llvm::zip(op.getAxisMap(), getShape(op.getInput()))) {
      Element index = axis >= 0 ? at[axis] : find(*indices++, at);
      if (index && provablyLess(*index, 0))
        *index += extent;
      if (!index || !isInside(*index, extent))
        return std::nullopt;
      source.push_back(*index);
    }
    return find(op.getInput(), source);
  }

  static Element repeat(ReduceKind kind, Element element, const Expr &count) {
    if (element && kind == ReduceKind::Sum)
      return *element * count;
    bool keeps = kind == ReduceKind::Min || kind == ReduceKind::Max;
    return keeps && count.getMin() > 0 ? element : std::nullopt;
  }

  Element computeOp(ReduceOp op, Coordinates at) {
    Expr count = 1;
    for (int64_t axis : op.getAxes())
      count *= getShape(op.getInput())[axis];
    return repeat(op.getKind(), findAlong(op.getInput(), at, op.getAxes()), count);
  }

  Element computeOp(ScanOp op, Coordinates at) {
    if (op.getKeys())
      return std::nullopt;
    return repeat(op.getKind(), findAlong(op.getInput(), at, std::ssize(at) - 1), at.back() + 1);
  }

  int budget = 192;
  int nextVariable = 0;
};
} // namespace

Element graph::findElement(Value tensor, Coordinates coordinates) {
  return Finder().find(tensor, coordinates);
}

Element graph::findUniformElement(Value tensor) {
  Exprs origin(getShape(tensor).size());
  return Finder().findAlong(tensor, origin, llvm::to_vector(llvm::seq(std::ssize(origin))));
}
