// Moves the factor of an RMS norm past the linear ops that follow it.
//
// A rotation needs elements that a norm's kernel leaves in other threads, so it would be a launch
// of its own. But the factor is the same for a whole head:
//
//   rotate(norm(x) * gain)  =  rotate(x * gain) * rsqrt(mean(x * x) + epsilon)
//
// On the right the rotation does not wait for the norm, and queries and keys end in the same ops.

#include "HeadNorms.h"

#include "ridgeline/Transforms/Simplify/Rewrite.h"

using namespace mlir;
using namespace ridgeline;
using namespace ridgeline::graph;

namespace {
class NormFinder {
public:
  NormFinder(graph::Builder &builder, Value heads)
      : builder(builder), shape(getShape(heads)), rows(shape[0] * shape[1]) {
    if (Value copy = omitNorm(heads); copy && isLinear) {
      input = builder.reshape(widen(norm.getInput()), shape);
      unscaled = copy;
    }
  }

  NormOp norm;
  /// The norm's input, and the heads without its factor; both `f32`, or null.
  Value input, unscaled;

private:
  Value widen(Value value) { return builder.cast(value, builder.builder.getF32Type()); }

  /// Whether a slice or a concat leaves each element in its head.
  bool staysInHeads(Operation *op) const {
    Exprs from = getShape(op->getOperand(0)), to = getShape(op->getResult(0));
    size_t axis = std::ranges::mismatch(from, to).in1 - from.begin();
    auto slice = dyn_cast<SliceOp>(op);
    if (slice &&
        !llvm::all_of(slice.getSteps().take_front(axis), [](int64_t step) { return step == 1; }))
      return false;
    return mod(product(ArrayRef(from).take_front(axis)), rows) == 0;
  }

  /// `dependent` counts the operands that come from the norm.
  bool keepsLinear(Operation *op, size_t dependent) const {
    bool areAll = dependent == op->getNumOperands();
    if (auto binary = dyn_cast<BinaryOp>(op))
      return binary.getKind() == BinaryKind::Mul ? dependent == 1
                                                 : areAll && (binary.getKind() == BinaryKind::Add ||
                                                              binary.getKind() == BinaryKind::Sub);
    if (auto unary = dyn_cast<UnaryOp>(op))
      return unary.getKind() == UnaryKind::Neg;
    return isa<CastOp, ReshapeOp>(op) || (areAll && staysInHeads(op));
  }

  /// `value` without the norm's factor; null if it does not come from the norm.
  Value omitNorm(Value value) {
    Operation *op = value.getDefiningOp();
    if (copies.contains(value) || !op ||
        !isa<Float32Type, Float16Type, BFloat16Type>(getElementType(value)) || --budget < 0)
      return copies.lookup(value);
    if (auto found = dyn_cast<NormOp>(op)) {
      isLinear &= !norm && !found.getCentered() && getShape(found).back() == shape.back() &&
                  getElementCount(found) == product(shape);
      norm = found;
      return copies[value] = widen(found.getInput());
    }
    if (!isa<BinaryOp, UnaryOp, CastOp, ReshapeOp, SliceOp, ConcatOp>(op))
      return {};
    auto operands = llvm::map_to_vector(op->getOperands(), [&](Value x) { return omitNorm(x); });
    size_t dependent = operands.size() - llvm::count(operands, Value());
    if (dependent == 0)
      return copies[value] = Value();
    isLinear &= keepsLinear(op, dependent);
    for (auto [copy, original] : llvm::zip(operands, op->getOperands()))
      copy = copy ? copy : widen(original);
    Value copy = rebuild(builder, op, operands);
    copy.setType(withElementType(value.getType(), builder.builder.getF32Type()));
    return copies[value] = copy;
  }

  graph::Builder &builder;
  Exprs shape;
  Expr rows;
  DenseMap<Value, Value> copies;
  bool isLinear = true;
  /// What lies further back is taken as it is, which is right for whatever it depends on.
  int budget = 96;
};
} // namespace

void generation::joinHeadNorms(graph::Builder &builder, Value &queries, Value &keys) {
  NormFinder ofQueries(builder, queries), ofKeys(builder, keys);
  if (!ofQueries.input || !ofKeys.input ||
      ofQueries.norm.getEpsilonAttr() != ofKeys.norm.getEpsilonAttr())
    return;
  graph::Builder own(builder.builder,
                     builder.builder.getFusedLoc({ofQueries.norm.getLoc(), ofKeys.norm.getLoc()}));
  Value input = own.concat({ofQueries.input, ofKeys.input}, 1);
  Value power = own.reduce(ReduceKind::Mean, own.binary(BinaryKind::Mul, input, input), 2);
  Value epsilon = own.splatLike(power, ofKeys.norm.getEpsilonAttr().getValueAsDouble());
  Value factor = own.unary(UnaryKind::Rsqrt, own.binary(BinaryKind::Add, power, epsilon));
  Value both = own.binary(BinaryKind::Mul, own.concat({ofQueries.unscaled, ofKeys.unscaled}, 1),
                          own.broadcast(factor, getShape(input)));
  both = own.cast(both, getElementType(queries));
  keys = own.slice(both, {0, getShape(queries)[1], 0}, getShape(keys));
  queries = own.slice(both, {0, 0, 0}, getShape(queries));
}
