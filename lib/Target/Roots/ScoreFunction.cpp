// Proves what lets an attention kernel do less: a scale that it can apply for free, and a diagonal
// past which the keys do not count.
//
// A diagonal is a comparison of positions that comes down to `key <= query + offset`. The body is
// evaluated on intervals with that comparison fixed as it is past the diagonal, which bounds the
// scores there however the mask is spelled.

#include "ridgeline/Dialect/Graph/Builder.h"
#include "ridgeline/Support/Indexing.h"
#include "ridgeline/Target/Roots/AttentionRoot.h"
#include "ridgeline/Target/Roots/Domain.h"
#include "ridgeline/Target/Roots/Storage.h"

#include <cmath>
#include <numeric>

using namespace mlir;
using namespace ridgeline;
using namespace ridgeline::graph;

namespace {
/// Booleans are 0 and 1. Rounding is monotonic, so bounds that are computed in `float` hold.
struct Interval {
  float low = -INFINITY;
  float high = INFINITY;
};

/// Where each value is read, for the score at some variables. None if it is read in two places,
/// or gathered from.
using Places = DenseMap<Value, std::optional<Exprs>>;
} // namespace

static Places findPlaces(Block &body, const Exprs &variables) {
  Places places = {{body.getTerminator()->getOperand(0), variables}};
  for (Operation &op : llvm::reverse(body.without_terminator())) {
    std::optional<Exprs> place = places.lookup(op.getResult(0));
    if (place && isView(&op))
      place = mapToOperand(&op, *place);
    for (Value operand : op.getOperands())
      if (auto [known, isNew] = places.try_emplace(operand, place); known->second != place)
        known->second.reset();
    if (auto gather = dyn_cast<GatherOp>(op))
      places[gather.getInput()].reset();
  }
  return places;
}

/// The element of `value` at `coordinates`, if it is an `i32` or `i64` made of positions and sizes.
static Expr getPosition(Value value, ArrayRef<Expr> coordinates, int depth = 12) {
  Operation *op = value.getDefiningOp();
  Type type = getElementType(value);
  if (!op || depth == 0 || !(type.isSignlessInteger(32) || type.isSignlessInteger(64)))
    return Expr::invalid();
  if (TypedAttr splat = getSplat(value))
    return cast<IntegerAttr>(splat).getInt();
  if (auto iota = dyn_cast<IotaOp>(op))
    return coordinates[iota.getAxis()];
  if (auto sizes = dyn_cast<DimValuesOp>(op); sizes && sizes.getValues().size() == 1)
    return sizes.getValues().front();
  if (isView(op))
    return getPosition(op->getOperand(0), mapToOperand(op, coordinates), depth - 1);

  auto get = [&](int index) { return getPosition(op->getOperand(index), coordinates, depth - 1); };
  auto binary = dyn_cast<BinaryOp>(op);
  Expr result = Expr::invalid();
  if (isa<CastOp>(op))
    result = get(0);
  else if (binary && binary.getKind() == BinaryKind::Add)
    result = get(0) + get(1);
  else if (binary && binary.getKind() == BinaryKind::Sub)
    result = get(0) - get(1);
  // Integers wrap, and expressions do not.
  bool fits = result.isValid() && result.getMin() >= INT32_MIN && result.getMax() <= INT32_MAX;
  return fits ? result : Expr::invalid();
}

static Interval enclose(std::initializer_list<float> values) {
  if (llvm::any_of(values, [](float value) { return std::isnan(value); }))
    return {};
  return {std::min(values), std::max(values)};
}

static Interval bound(BinaryKind kind, bool isBoolean, Interval x, Interval y) {
  using enum BinaryKind;
  if (kind == Min || (isBoolean && kind == And))
    return {std::min(x.low, y.low), std::min(x.high, y.high)};
  if (kind == Max || (isBoolean && kind == Or))
    return {std::max(x.low, y.low), std::max(x.high, y.high)};
  if (isBoolean)
    return {0, 1};
  // Only infinity and NaN survive a mask of minus infinity, and those are taken not to hide there.
  if (kind == Add && std::min(x.high, y.high) == -INFINITY)
    return {-INFINITY, -INFINITY};
  if (kind == Add)
    return enclose({x.low + y.low, x.high + y.high});
  if (kind == Sub)
    return enclose({x.low - y.high, x.high - y.low});
  if (kind == Mul)
    return enclose({x.low * y.low, x.low * y.high, x.high * y.low, x.high * y.high});
  return {};
}

/// Bounds the result of `op`, if that is a float or a boolean.
static Interval bound(Operation *op, ArrayRef<Interval> in) {
  Value result = op->getResult(0);
  Type type = getElementType(result);
  bool isBoolean = type.isInteger(1);
  Interval unknown = isBoolean ? Interval{0, 1} : Interval();
  if (!isBoolean && !isa<FloatType>(type))
    return unknown;
  if (TypedAttr splat = getSplat(result))
    return enclose({isBoolean ? !cast<IntegerAttr>(splat).getValue().isZero()
                              : float(*getFloatSplat(result))});
  if (isView(op))
    return in[0];
  if (isa<CastOp>(op) && !isBoolean) {
    auto round = [&](float x) { return float(FloatAttr::get(type, x).getValueAsDouble()); };
    return {round(in[0].low), round(in[0].high)};
  }
  if (isa<SelectOp>(op))
    return in[0].low == 1    ? in[1]
           : in[0].high == 0 ? in[2]
                             : enclose({in[1].low, in[1].high, in[2].low, in[2].high});
  if (auto binary = dyn_cast<BinaryOp>(op))
    return bound(binary.getKind(), isBoolean, in[0], in[1]);
  auto unary = dyn_cast<UnaryOp>(op);
  if (unary && unary.getKind() == UnaryKind::Not)
    return {1 - in[0].high, 1 - in[0].low};
  return unary && unary.getKind() == UnaryKind::Tanh ? Interval{-1, 1} : unknown;
}

/// The greatest value of `result`, given that of `comparison`.
static float boundAbove(AttentionOp op, Value result, Value comparison, bool holds) {
  Block &body = op.getBody().front();
  DenseMap<Value, Interval> bounds;
  for (Value input : body.getArguments())
    if (getElementType(input).isInteger(1))
      bounds[input] = {0, 1};
  // FP16 operands cannot give more than this. For BF16 it is an assumption.
  float greatest = getElementType(op.getQueries()).isF16() ? 0x1p40 : 0x1p100;
  bounds[body.getArgument(0)] = {-greatest, greatest};
  for (Operation &inner : body.without_terminator()) {
    auto in = llvm::map_to_vector(inner.getOperands(), [&](Value x) { return bounds.lookup(x); });
    Value value = inner.getResult(0);
    bounds[value] = value == comparison ? enclose({float(holds)}) : bound(&inner, in);
  }
  return bounds.lookup(result).high;
}

static void findDiagonal(AttentionOp op, const Exprs &variables, const Places &places,
                         ScoreFunction &scores) {
  using enum CompareKind;
  const Expr &query = variables[variables.size() - 2], &key = variables.back();
  for (CompareOp compare : op.getBody().front().getOps<CompareOp>()) {
    std::optional<Exprs> place = places.lookup(compare);
    CompareKind kind = compare.getKind();
    if (!place || kind == Eq || kind == Ne)
      continue;
    // The comparison holds where this is at least 0, and fails where -1 less this is.
    Expr margin = getPosition(compare.getLhs(), *place) - getPosition(compare.getRhs(), *place);
    margin = (kind == Gt || kind == Ge ? margin : -margin) - (kind == Gt || kind == Lt);
    for (bool holdsWhereVisible : {true, false}) {
      Expr offset = (holdsWhereVisible ? margin : -1 - margin) - query + key;
      // The kernel adds it to a position, in 32 bits.
      if (!offset.isValid() || offset.getMin() < INT32_MIN / 2 ||
          (offset + query).getMax() > INT32_MAX / 2 ||
          llvm::any_of(variables, [&](const Expr &axis) { return offset.dependsOn(axis); }))
        continue;
      float high = boundAbove(op, scores.unscaled, compare, !holdsWhereVisible);
      // exp(-128) is 0 in FP32. The factor covers multiply-adds that round once, not twice.
      float ceiling = high * (1 - 0x1p-7F) + 128 / scores.scale;
      if (ceiling < 0 && (!scores.diagonal || ceiling < scores.diagonal->ceiling)) {
        scores.diagonal = {offset, ceiling};
        scores.comparison = compare;
        scores.holdsWhereVisible = holdsWhereVisible;
      }
    }
  }
}

/// How many elements of `input` one load takes, as far as the length of its rows in memory tells.
static int64_t getLoadWidth(Value input) {
  Value base = getViewBase(input);
  Exprs shape = base ? getStorageShape(base) : getShape(input);
  return shape.empty() ? 1 : std::gcd(shape.back().getKnownDivisor(), getVectorElements(input));
}

static bool dependsOn(Value value, const Expr &axis, const Places &places) {
  std::optional<Exprs> place = places.lookup(value);
  return !place || llvm::any_of(*place, [&](const Expr &at) { return at.dependsOn(axis); });
}

/// The work that differs from key to key and is not on `products`. Before the diagonal, that
/// excludes the comparison which draws it.
static double measureMask(Block &body, const ScoreFunction &scores, const DenseSet<Value> &products,
                          const Expr &key, const Places &places) {
  double instructions = 0;
  DenseSet<Value> needed = {scores.unscaled};
  for (Operation &op : llvm::reverse(body.without_terminator())) {
    Value value = op.getResult(0);
    if (!needed.contains(value) || value == scores.comparison || getSplat(value))
      continue;
    needed.insert_range(op.getOperands());
    if (!products.contains(value) && !isView(&op) && dependsOn(value, key, places))
      instructions += double(getElementWork(&op));
  }
  return instructions;
}

static ScoreWork measure(Operation *op, const ScoreFunction &function, const Exprs &variables,
                         const Places &places) {
  Block &body = getScoreBody(op);
  ScoreWork work;
  // A thread computes what all queries share once for its two or four rows, and what all keys
  // share once for each row.
  const Expr &query = isa<AttentionOp>(op) ? variables.end()[-2] : variables.front();
  auto isPerQuery = [&](Value value) {
    return dependsOn(value, query, places) && dependsOn(value, variables.back(), places);
  };
  for (auto [input, operand] :
       llvm::zip_equal(body.getArguments().drop_front(), getScoreInputs(op))) {
    ++work.inputs;
    (isPerQuery(input) ? work.queryLoads : work.keyLoads) += 1.0 / double(getLoadWidth(operand));
    work.instructions += isPerQuery(input) ? 1 : 0.5;
    work.bytes += getByteCount(input.getType()).getTypical();
    if (isPerQuery(input))
      work.bytesPerScore += getByteWidth(*toElementType(getElementType(input)));
  }
  // Only arithmetic on the scores themselves is sure to be done for every one.
  DenseSet<Value> scores = {body.getArgument(0)};
  for (Operation &inner : body.without_terminator()) {
    bool isOnScores =
        llvm::any_of(inner.getOperands(), [&](Value x) { return scores.contains(x); });
    if (isOnScores && inner.getOperand(0) != function.unscaled) {
      scores.insert(inner.getResult(0));
      work.instructions += getElementWork(&inner);
    }
    auto unary = dyn_cast<UnaryOp>(inner);
    bool isInline = isa<GatherOp>(inner) || (unary && unary.getKind() == UnaryKind::Tanh);
    work.hasCalls |= getElementWork(&inner) > 1 && !isInline;
  }
  work.maskInstructions = measureMask(body, function, scores, variables.back(), places);
  return work;
}

ScoreFunction ridgeline::analyzeScores(Operation *attention) {
  Block &body = getScoreBody(attention);
  ScoreFunction scores = {body.getTerminator()->getOperand(0)};
  Exprs variables = makeVariables("i", getShape(scores.unscaled));
  Places places = findPlaces(body, variables);
  if (auto last = scores.unscaled.getDefiningOp<BinaryOp>()) {
    double factor = getFloatSplat(last.getRhs()).value_or(0);
    if (last.getKind() == BinaryKind::Mul && factor >= 0x1p-20 && factor <= 1)
      scores = {last.getLhs(), float(factor)};
  }
  if (auto dense = dyn_cast<AttentionOp>(attention))
    findDiagonal(dense, variables, places, scores);
  scores.work = measure(attention, scores, variables, places);
  return scores;
}
