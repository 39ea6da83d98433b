// The type and shape rules of the graph ops.
//
// Extents that must agree may differ in form when a `graph.require` ties them together, so only a
// provable mismatch is an error, except where an op's lowering relies on the form itself.

#include "ridgeline/Dialect/Graph/Generation.h"
#include "ridgeline/Dialect/Graph/IndexMaps.h"
#include "ridgeline/Dialect/Graph/Quantization.h"

using namespace mlir;
using namespace ridgeline;
using namespace ridgeline::graph;

static LogicalResult expect(Operation *op, bool holds, const char *what) {
  return holds ? success() : op->emitOpError("expects ") << what;
}

#define EXPECT(holds, what)                                                                        \
  if (failed(expect(*this, holds, what)))                                                          \
  return failure()

static bool mayEqual(const Expr &lhs, const Expr &rhs) {
  return !provablyLess(lhs, rhs) && !provablyLess(rhs, lhs);
}

static size_t getRank(Value value) {
  return cast<RankedTensorType>(value.getType()).getRank();
}

static bool hasFloats(Value value) {
  return isa<FloatType>(getElementType(value));
}

static bool hasBooleans(Value value) {
  return getElementType(value).isInteger(1);
}

static bool hasIntegers(Value value) {
  return !hasFloats(value) && !hasBooleans(value);
}

static bool hasMinifloats(Value value) {
  return isMinifloat(getHostElementType(value));
}

static bool keepsType(Value operand, Value result) {
  return getElementType(operand) == getElementType(result);
}

static bool arePositive(ArrayRef<int64_t> values, size_t count) {
  return values.size() == count && llvm::all_of(values, [](int64_t value) { return value > 0; });
}

//===--- Sources ---===//

LogicalResult ConstantOp::verify() {
  return expect(*this, isa<DenseElementsAttr>(getValue()), "dense elements");
}

LogicalResult MappedOp::verify() {
  return expect(*this, getType().hasStaticShape(), "a static shape");
}

LogicalResult LazyOp::verify() {
  EXPECT(getType().hasStaticShape(), "a static shape");
  Block &body = getBody().front();
  auto yield = body.empty() ? YieldOp() : dyn_cast<YieldOp>(body.back());
  EXPECT(body.getNumArguments() == 0, "a body with no arguments");
  return expect(*this, yield && yield.getValue().getType() == getType(), "to yield its own type");
}

LogicalResult IotaOp::verify() {
  EXPECT(hasIntegers(getResult()), "an integer result");
  return expect(*this, getAxis() < getRank(getResult()), "an axis of the result");
}

LogicalResult DimValuesOp::verify() {
  EXPECT(hasIntegers(getResult()), "an integer result");
  return expect(*this, getElementCount(getResult()) == getValues().size(), "a value per element");
}

//===--- Elementwise ---===//

LogicalResult UnaryOp::verify() {
  EXPECT(!hasMinifloats(getInput()), "floats of 16 bits or more");
  if (getKind() == UnaryKind::Not)
    return expect(*this, !hasFloats(getInput()), "booleans or integers");
  if (getKind() > UnaryKind::Not)
    return expect(*this, hasFloats(getInput()), "floats");
  return expect(*this, !hasBooleans(getInput()), "numbers");
}

LogicalResult BinaryOp::verify() {
  EXPECT(!hasMinifloats(getLhs()), "floats of 16 bits or more");
  if (getKind() >= BinaryKind::And)
    return expect(*this, !hasFloats(getLhs()), "booleans or integers");
  return expect(*this, !hasBooleans(getLhs()), "numbers");
}

LogicalResult CastOp::verify() {
  return expect(*this, getShape(getInput()) == getShape(getResult()), "to keep the shape");
}

/// `stored` is the side of a quantize or dequantize that has the type of the zero point.
static LogicalResult verifyScaling(Operation *op, Value wide, Value stored) {
  Exprs shape = getShape(op->getResult(0));
  if (!llvm::all_of(op->getOperands(), [&](Value value) { return getShape(value) == shape; }))
    return op->emitOpError("expects operands of the result's shape");
  if (!hasFloats(wide) || hasMinifloats(wide) || !hasFloats(op->getOperand(1)) ||
      hasBooleans(stored))
    return op->emitOpError("expects a float scale between a wide float and a number");
  return expect(op, op->getNumOperands() == 2 || keepsType(op->getOperand(2), stored),
                "a zero point of the quantized type");
}

LogicalResult QuantizeOp::verify() {
  EXPECT(hasMinifloats(getResult()) ||
             (hasIntegers(getResult()) && getBitWidth(getHostElementType(getResult())) <= 32),
         "a float result of at most 8 bits, or an integer one of at most 32");
  return verifyScaling(*this, getInput(), getResult());
}

LogicalResult DequantizeOp::verify() {
  return verifyScaling(*this, getResult(), getInput());
}

//===--- Movement ---===//

LogicalResult BroadcastOp::verify() {
  Exprs input = getShape(getInput()), result = getShape(getResult());
  EXPECT(keepsType(getInput(), getResult()), "to keep the element type");
  EXPECT(input.size() <= result.size(), "not to lose axes");
  for (auto [from, to] : llvm::zip(llvm::reverse(input), llvm::reverse(result)))
    EXPECT(from == 1 || from == to, "each extent to be 1 or unchanged");
  return success();
}

LogicalResult ReshapeOp::verify() {
  EXPECT(keepsType(getInput(), getResult()), "to keep the element type");
  return expect(*this, mayEqual(getElementCount(getInput()), getElementCount(getResult())),
                "to keep the number of elements");
}

LogicalResult TransposeOp::verify() {
  Exprs input = getShape(getInput()), result = getShape(getResult());
  EXPECT(keepsType(getInput(), getResult()), "to keep the element type");
  EXPECT(input.size() == result.size() && getPermutation().size() == input.size(), "equal ranks");
  for (auto [index, axis] : llvm::enumerate(getPermutation())) {
    EXPECT(llvm::is_contained(getPermutation(), int64_t(index)), "a permutation");
    EXPECT(size_t(axis) < input.size() && result[index] == input[axis], "the permuted shape");
  }
  return success();
}

LogicalResult SliceOp::verify() {
  Exprs input = getShape(getInput()), result = getShape(getResult());
  EXPECT(keepsType(getInput(), getResult()), "to keep the element type");
  EXPECT(llvm::all_equal({input.size(), result.size(), getStarts().size(), getSteps().size()}),
         "a start and a step per axis");
  for (auto [extent, count, start, step] : llvm::zip(input, result, getStarts(), getSteps()))
    for (const Expr &end : {start, start + (count - 1) * step})
      EXPECT(count.getMin() == 0 || (!provablyLess(end, 0) && !provablyAtMost(extent, end)),
             "to stay inside its input");
  return success();
}

LogicalResult ConcatOp::verify() {
  Exprs result = getShape(getResult());
  EXPECT(getAxis() < result.size() && !getInputs().empty(), "inputs, and an axis of the result");
  Expr total;
  for (Value input : getInputs()) {
    Exprs shape = getShape(input);
    EXPECT(keepsType(input, getResult()) && shape.size() == result.size(), "one type and rank");
    total += std::exchange(shape[getAxis()], result[getAxis()]);
    EXPECT(shape == result, "equal extents on the other axes");
  }
  return expect(*this, total == result[getAxis()], "the extents to add up");
}

LogicalResult PadOp::verify() {
  EXPECT(keepsType(getInput(), getResult()) && keepsType(getFill(), getResult()), "one type");
  EXPECT(getRank(getFill()) == 0, "a scalar to fill with");
  return expect(*this,
                llvm::all_equal({getRank(getInput()), getRank(getResult()), getLow().size()}),
                "a low padding per axis");
}

LogicalResult GatherOp::verify() {
  Exprs input = getShape(getInput()), result = getShape(getResult());
  EXPECT(keepsType(getInput(), getResult()), "to keep the element type");
  EXPECT(getAxisMap().size() == input.size(), "an entry per axis of the input");
  EXPECT(size_t(llvm::count(getAxisMap(), -1)) == getIndices().size(), "indices for each -1");
  for (auto [extent, axis] : llvm::zip(input, getAxisMap()))
    EXPECT(axis == -1 || (size_t(axis) < result.size() && !provablyLess(extent, result[axis])),
           "each mapped axis of the result to fit in the input");
  for (Value indices : getIndices())
    EXPECT(hasIntegers(indices) && getShape(indices) == result, "integer indices of its own shape");
  return success();
}

//===--- Reductions ---===//

LogicalResult ReduceOp::verify() {
  Exprs shape = getShape(getInput());
  EXPECT(keepsType(getInput(), getResult()), "to keep the element type");
  EXPECT(getKind() >= ReduceKind::Min || !hasBooleans(getInput()), "numbers");
  int64_t previous = -1;
  for (int64_t axis : getAxes()) {
    EXPECT(std::exchange(previous, axis) < axis && size_t(axis) < shape.size(), "ascending axes");
    shape[axis] = 1;
  }
  return expect(*this, shape == getShape(getResult()), "extent 1 on the reduced axes alone");
}

LogicalResult SoftmaxOp::verify() {
  return expect(*this, hasFloats(getInput()) && getRank(getInput()) > 0, "rows of floats");
}

LogicalResult NormOp::verify() {
  return expect(*this, hasFloats(getInput()) && getRank(getInput()) > 0, "rows of floats");
}

LogicalResult PoolOp::verify() {
  size_t rank = getRank(getInput());
  EXPECT(keepsType(getInput(), getResult()) && !hasBooleans(getInput()), "one numeric type");
  EXPECT(getRank(getResult()) == rank && getPads().size() == rank, "equal ranks");
  return expect(*this,
                arePositive(getWindow(), rank) && arePositive(getStrides(), rank) &&
                    arePositive(getDilations(), rank),
                "a positive window, stride and dilation per axis");
}

static bool multiplies(ElementType lhs, ElementType rhs, ElementType result) {
  using enum ElementType;
  auto areAmong = [&](std::initializer_list<ElementType> types) {
    return llvm::is_contained(types, lhs) && llvm::is_contained(types, rhs);
  };
  if (lhs == F16 || lhs == BF16)
    return llvm::is_contained({lhs, I8, U8, I4, U4, F4E2M1}, rhs) &&
           (result == lhs || result == F32);
  if (isMinifloat(lhs))
    return result == F32 && (areAmong({F8E4M3, F8E5M2}) || areAmong({F4E2M1}));
  return (areAmong({I8, U8}) && result == I32) || (lhs == rhs && lhs == result && lhs != Bool);
}

static LogicalResult verifyProductTypes(Operation *op, bool tf32) {
  ElementType lhs = getHostElementType(op->getOperand(0));
  if (!multiplies(lhs, getHostElementType(op->getOperand(1)), getHostElementType(op->getResult(0))))
    return op->emitOpError("expects operands of one numeric type, or a quantized pair, and a "
                           "result that holds their sums");
  return expect(op, !tf32 || lhs == ElementType::F32, "f32 operands for tf32");
}

static LogicalResult verifyBlocks(MatmulOp op) {
  int64_t block = op.getBlock();
  if (block <= 0)
    return expect(op, block == 0 && op.getNumOperands() == 2, "a positive block for its scales");
  bool scalesBoth = getHostElementType(op.getLhs()) == ElementType::F4E2M1;
  if (!isNarrowProduct(op) || !op.getRhsScales() || bool(op.getLhsScales()) != scalesBoth ||
      (!scalesBoth && isQuantized(getHostElementType(op.getLhs()))))
    return op.emitOpError("expects scales for narrow weights alone, or for two E2M1 operands");
  auto scales = [&](Value factors, Value operand, size_t axisFromEnd) {
    Exprs shape = getShape(operand);
    Expr &depth = shape[shape.size() - axisFromEnd];
    depth = ceilDiv(depth, block);
    return !factors || (hasFloats(factors) && getShape(factors) == shape);
  };
  return expect(op,
                scales(op.getLhsScales(), op.getLhs(), 1) &&
                    scales(op.getRhsScales(), op.getRhs(), 2) &&
                    scales(op.getRhsZeros(), op.getRhs(), 2),
                "a float for each block");
}

LogicalResult MatmulOp::verify() {
  Exprs lhs = getShape(getLhs()), rhs = getShape(getRhs()), result = getShape(getResult());
  EXPECT(lhs.size() >= 2 && lhs.size() <= 5 && rhs.size() == lhs.size(), "equal ranks of 2 to 5");
  Expr n = rhs.pop_back_val();
  EXPECT(lhs.pop_back_val() == rhs.pop_back_val(), "operands of one depth");
  EXPECT(ArrayRef(lhs).drop_back() == ArrayRef(rhs), "equal batch extents");
  lhs.push_back(n);
  EXPECT(lhs == result, "a result of [batch..., m, n]");
  return failed(verifyProductTypes(*this, getTf32())) ? failure() : verifyBlocks(*this);
}

LogicalResult YieldOp::verify() {
  return expect(*this, isa<LazyOp, AttentionOp, PagedAttentionOp>((*this)->getParentOp()),
                "to end a lazy weight or the scores of attention");
}

LogicalResult AttentionOp::verify() {
  Exprs queries = getShape(getQueries()), keys = getShape(getKeys());
  Exprs values = getShape(getValues());
  size_t rank = queries.size();
  EXPECT(rank >= 2 && rank <= 5 && keys.size() == rank && values.size() == rank,
         "equal ranks of 2 to 5");
  Type type = getElementType(getQueries());
  EXPECT((type.isF16() || type.isBF16()) && keepsType(getQueries(), getKeys()) &&
             keepsType(getQueries(), getValues()) &&
             (keepsType(getQueries(), getResult()) || getElementType(getResult()).isF32()),
         "operands of one narrow float type, and a result of that or f32");
  Expr headSize = queries.pop_back_val(), valueSize = values.pop_back_val();
  EXPECT(headSize.isConstant() && valueSize.isConstant() && headSize == keys.pop_back_val(),
         "heads of constant size, and the same for queries and keys");
  EXPECT(keys == values, "a value for each key");
  Expr keyCount = keys.pop_back_val();
  int64_t groups = getGroups();
  EXPECT(groups == 1 || (groups > 1 && groups <= INT32_MAX && !keys.empty()),
         "a positive number of groups, and a batch axis for them");
  if (groups > 1)
    keys.back() *= groups;
  EXPECT(ArrayRef(queries).drop_back() == ArrayRef(keys), "equal batch extents, but for groups");
  queries.push_back(valueSize);
  EXPECT(queries == getShape(getResult()), "a result of [batch..., n, e]");

  queries.back() = keyCount;
  SmallVector<Type> types = {getTensorType(queries, Float32Type::get(getContext()))};
  llvm::append_range(types, getInputs().getTypes());
  Block &body = getBody().front();
  auto yield = body.empty() ? YieldOp() : dyn_cast<YieldOp>(body.back());
  EXPECT(llvm::equal(body.getArgumentTypes(), types) && yield &&
             yield.getValue().getType() == types.front(),
         "a body that takes the products and the inputs, and yields the scores");
  DenseSet<Value> scores = {body.getArgument(0)};
  for (Operation &op : body.without_terminator()) {
    bool isOnScores = llvm::any_of(op.getOperands(), [&](Value x) { return scores.contains(x); });
    bool isSource =
        isa<IotaOp, DimValuesOp>(op) || (isa<ConstantOp>(op) && getSplat(op.getResult(0)));
    EXPECT(isElementwise(&op) || isSource || (isView(&op) && !isOnScores),
           "a body that computes each score from its own product");
    if (isOnScores)
      scores.insert(op.getResult(0));
  }
  return success();
}

static LogicalResult verifyBlocks(ConvOp op) {
  int64_t block = op.getBlock();
  if (block <= 0)
    return expect(op, block == 0 && op.getNumOperands() == 2, "a positive block for its scales");
  Exprs input = getShape(op.getInput()), filter = getShape(op.getFilter());
  if (op.getNumOperands() != 4 || getHostElementType(op.getInput()) != ElementType::F4E2M1 ||
      op.getGroups() != 1 || !input.back().isMultipleOf(block))
    return op.emitOpError("expects scales for two E2M1 operands, in one group of whole blocks");
  Exprs ofInput = {product(ArrayRef(input).drop_back()), floorDiv(input.back(), block)};
  Exprs ofFilter = {floorDiv(product(ArrayRef(filter).drop_front()), block), filter.front()};
  return expect(op,
                hasFloats(op.getInputScales()) && getShape(op.getInputScales()) == ofInput &&
                    hasFloats(op.getFilterScales()) && getShape(op.getFilterScales()) == ofFilter,
                "a float for each block");
}

LogicalResult ConvOp::verify() {
  Exprs input = getShape(getInput()), filter = getShape(getFilter()),
        result = getShape(getResult());
  size_t spatial = input.size() - 2;
  EXPECT(spatial >= 1 && spatial <= 3 &&
             llvm::all_equal({input.size(), filter.size(), result.size()}),
         "equal ranks of 3 to 5");
  EXPECT(arePositive(getStrides(), spatial) && arePositive(getDilations(), spatial) &&
             getPads().size() == spatial,
         "a positive stride and dilation, and a pad, per spatial axis");
  EXPECT(getFilter().getType().hasStaticShape(), "a filter of static shape");
  int64_t groups = getGroups();
  EXPECT(groups > 0 && filter.front().isMultipleOf(groups) &&
             filter.back() * groups == input.back(),
         "the groups to divide the filters and the channels");
  EXPECT(result.front() == input.front() && result.back() == filter.front(),
         "a result of [images, spatial..., filters]");
  return failed(verifyProductTypes(*this, getTf32())) ? failure() : verifyBlocks(*this);
}
