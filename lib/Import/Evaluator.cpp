// Follows the elements of small tensors through the graph ops, in the order they are emitted.

#include "Evaluator.h"

#include "Emitter.h"
#include "Failure.h"
#include "ridgeline/Dialect/Graph/Control.h"
#include "ridgeline/Dialect/Graph/Custom.h"
#include "ridgeline/Dialect/Graph/ElementExpr.h"

#include "llvm/ADT/SmallVectorExtras.h"

using namespace mlir;
using namespace ridgeline;
using namespace ridgeline::graph;
using namespace ridgeline::importer;

using Coordinates = SmallVector<int64_t>;

static ArrayRef<int64_t> getExtents(Value value) {
  return cast<RankedTensorType>(value.getType()).getShape();
}

static size_t flatten(ArrayRef<int64_t> coordinates, ArrayRef<int64_t> extents) {
  size_t index = 0;
  for (auto [coordinate, extent] : llvm::zip(coordinates.take_back(extents.size()), extents))
    index = index * extent + (extent == 1 ? 0 : coordinate);
  return index;
}

static Coordinates unflatten(int64_t index, ArrayRef<int64_t> extents) {
  Coordinates coordinates(extents.size());
  for (size_t axis = extents.size(); axis-- > 0; index /= extents[axis])
    coordinates[axis] = index % extents[axis];
  return coordinates;
}

static std::optional<Number> readConstant(ConstantOp op, size_t index) {
  auto elements = cast<DenseElementsAttr>(op.getValue());
  Type type = elements.getElementType();
  if (isa<FloatType>(type))
    return Number{0, {elements.getValues<APFloat>()[index].convertToDouble()}};
  APInt bits = elements.getValues<APInt>()[index];
  if (type.isSignlessInteger() && !type.isInteger(1))
    return Number{bits.getSExtValue()};
  return bits.isIntN(63) ? std::optional(Number{int64_t(bits.getZExtValue())}) : std::nullopt;
}

namespace {
/// One op, all of whose operands are known.
struct KnownOp {
  Operation *op;
  SmallVector<const Numbers *> operands;

  std::optional<Number> read(size_t operand, ArrayRef<int64_t> at) const {
    return (*operands[operand])[flatten(at, getExtents(op->getOperand(operand)))];
  }

  /// Reads the first operand at coordinates that may be symbolic or out of range.
  std::optional<Number> readChecked(ArrayRef<Expr> at) const {
    Coordinates coordinates;
    for (auto [coordinate, extent] : llvm::zip(at, getExtents(op->getOperand(0)))) {
      coordinates.push_back(coordinate.asConstant().value_or(-1));
      if (coordinates.back() < 0 || coordinates.back() >= extent)
        return std::nullopt;
    }
    return read(0, coordinates);
  }

  std::optional<Number> readGathered(GatherOp gather, size_t index, const Coordinates &at) const {
    Exprs from;
    size_t next = 1;
    for (auto [axis, extent] : llvm::zip(gather.getAxisMap(), getExtents(gather.getInput()))) {
      Expr coordinate = axis >= 0 ? at[axis] : (*operands[next++])[index].base;
      from.push_back(coordinate + extent * isLess(coordinate, 0));
    }
    return readChecked(from);
  }

  std::optional<Number> readReduced(ReduceOp reduce, size_t index) const {
    ReduceKind kind = reduce.getKind();
    if (kind == ReduceKind::Mean || !getElementType(reduce).isSignlessInteger(64))
      return std::nullopt;
    Coordinates origin = unflatten(int64_t(index), getExtents(reduce)), reduced;
    for (auto [from, to] : llvm::zip(getExtents(reduce.getInput()), getExtents(reduce)))
      reduced.push_back(from / to);
    std::optional<Expr> total;
    for (int64_t step = 0; step < ShapedType::getNumElements(reduced); ++step) {
      Coordinates at = unflatten(step, reduced);
      for (auto [coordinate, start] : llvm::zip(at, origin))
        coordinate += start;
      Expr value = read(0, at)->base;
      total = !total                     ? value
              : kind == ReduceKind::Sum  ? *total + value
              : kind == ReduceKind::Prod ? *total * value
              : kind == ReduceKind::Min  ? min(*total, value)
                                         : max(*total, value);
    }
    return total && total->isValid() ? std::optional(Number{*total}) : std::nullopt;
  }

  std::optional<Number> getElement(size_t index) const {
    if (auto constant = dyn_cast<ConstantOp>(op))
      return readConstant(constant, index);
    if (auto values = dyn_cast<DimValuesOp>(op))
      return Number{values.getValues()[index]};
    if (isa<ReshapeOp>(op))
      return (*operands.front())[index];
    if (isElementwise(op))
      return evaluateElement(op, llvm::map_to_vector(operands, [&](const Numbers *numbers) {
                               return &(*numbers)[index];
                             }));
    if (auto reduce = dyn_cast<ReduceOp>(op))
      return readReduced(reduce, index);

    Coordinates at = unflatten(int64_t(index), getExtents(op->getResult(0)));
    if (auto iota = dyn_cast<IotaOp>(op))
      return Number{at[iota.getAxis()]};
    if (isa<BroadcastOp>(op))
      return read(0, at);
    if (auto gather = dyn_cast<GatherOp>(op))
      return readGathered(gather, index, at);
    if (auto concat = dyn_cast<ConcatOp>(op)) {
      size_t piece = 0, axis = concat.getAxis();
      while (at[axis] >= getExtents(op->getOperand(piece))[axis])
        at[axis] -= getExtents(op->getOperand(piece++))[axis];
      return read(piece, at);
    }

    Exprs from(at.size());
    for (auto [axis, coordinate] : llvm::enumerate(at)) {
      if (auto transpose = dyn_cast<TransposeOp>(op))
        from[transpose.getPermutation()[axis]] = coordinate;
      else if (auto slice = dyn_cast<SliceOp>(op))
        from[axis] = slice.getStarts()[axis] + coordinate * slice.getSteps()[axis];
      else if (auto pad = dyn_cast<PadOp>(op))
        from[axis] = coordinate - pad.getLow()[axis];
    }
    if (!isa<TransposeOp, SliceOp, PadOp>(op))
      return std::nullopt;
    std::optional<Number> moved = readChecked(from);
    bool isFill = !moved && isa<PadOp>(op) && llvm::all_of(from, std::mem_fn(&Expr::isConstant));
    return isFill ? operands.back()->front() : moved;
  }
};
} // namespace

/// For a short result of tensors that are too long to list, such as the sum of a mask of ones.
static std::optional<Numbers> evaluateByPosition(Value result) {
  int64_t count = ShapedType::getNumElements(getExtents(result));
  if (count == 0 || count > int64_t(maxRank))
    return std::nullopt;
  Numbers numbers;
  for (int64_t index = 0; index < count; ++index) {
    Coordinates at = unflatten(index, getExtents(result));
    std::optional<Expr> element = findElement(result, Exprs(at.begin(), at.end()));
    if (!element)
      return std::nullopt;
    numbers.push_back({*element});
  }
  return numbers;
}

std::optional<Numbers> Evaluator::evaluate(Operation *op) const {
  if (op->getNumResults() != 1 || isControl(op) || isCustom(op))
    return std::nullopt;
  // Floats decide shapes only as a few scales, while integers also list the pieces of a Split.
  auto type = cast<RankedTensorType>(op->getResult(0).getType());
  int64_t limit = isa<FloatType>(type.getElementType()) || budget < 0 ? maxRank : 1024;
  if (!type.hasStaticShape() || type.getNumElements() > limit)
    return std::nullopt;

  KnownOp knownOp = {op};
  for (Value operand : op->getOperands()) {
    auto found = known.find(operand);
    if (found == known.end())
      return evaluateByPosition(op->getResult(0));
    knownOp.operands.push_back(&found->second);
  }
  Numbers numbers;
  for (int64_t index = 0; index < type.getNumElements(); ++index) {
    std::optional<Number> number = knownOp.getElement(index);
    if (!number || (budget < 0 && number->samples.size() > 1))
      return std::nullopt;
    numbers.push_back(std::move(*number));
  }
  return numbers;
}

void Evaluator::catchUp() {
  for (Operation &op : llvm::make_range(
           lastSeen ? std::next(lastSeen->getIterator()) : block->begin(), block->end())) {
    lastSeen = &op;
    if (std::optional<Numbers> numbers = evaluate(&op)) {
      for (const Number &number : *numbers)
        budget -= 1 + int64_t(number.samples.size());
      known[op.getResult(0)] = std::move(*numbers);
    }
  }
}

const Numbers *Evaluator::lookUp(Value value) {
  catchUp();
  auto found = known.find(value);
  return found == known.end() ? nullptr : &found->second;
}

std::optional<Expr> Evaluator::findUniform(Value integers) {
  for (int depth = 0;
       depth < maxNesting && isa_and_nonnull<BroadcastOp, ReshapeOp>(integers.getDefiningOp());
       ++depth)
    integers = integers.getDefiningOp()->getOperand(0);
  const Numbers *numbers = lookUp(integers);
  return numbers && numbers->size() == 1 ? std::optional(numbers->front().base) : std::nullopt;
}

static std::optional<Run> findRunIn(const Numbers &numbers) {
  if (numbers.empty())
    return std::nullopt;
  Expr start = numbers.front().base, step = numbers.size() > 1 ? numbers[1].base - start : 1;
  for (auto [index, number] : llvm::enumerate(numbers))
    if (!step.isConstant() || number.base != start + step * int64_t(index))
      return std::nullopt;
  return Run{start, step.getConstant()};
}

std::optional<Run> Evaluator::findRun(Value integers, int depth) {
  Operation *op = integers.getDefiningOp();
  Type type = getElementType(integers);
  if (!op || depth > maxNesting || !(type.isSignlessInteger(32) || type.isSignlessInteger(64)))
    return std::nullopt;
  if (const Numbers *numbers = lookUp(integers))
    return findRunIn(*numbers);
  if (isa<IotaOp>(op) && getRank(integers) == 1)
    return Run{0, 1};
  if (isa<ReshapeOp, CastOp, BroadcastOp>(op) &&
      getElementCount(op->getOperand(0)) == getElementCount(integers))
    return findRun(op->getOperand(0), depth + 1);

  auto binary = dyn_cast<BinaryOp>(op);
  std::optional<Expr> other = binary ? findUniform(binary.getRhs()) : std::nullopt;
  std::optional<Run> run = other ? findRun(binary.getLhs(), depth + 1) : std::nullopt;
  if (run && binary.getKind() == BinaryKind::Add)
    return Run{run->start + *other, run->step};
  if (run && binary.getKind() == BinaryKind::Mul && (*other * run->step).isConstant())
    return Run{run->start * *other, (*other * run->step).getConstant()};
  return std::nullopt;
}

void Evaluator::finish() {
  catchUp();
  for (Operation &op : llvm::make_early_inc_range(llvm::reverse(*block))) {
    // The symbols that a control op sets may be used where its results are not.
    if (op.getNumResults() != 1 || isControl(&op))
      continue;
    Value result = op.getResult(0);
    auto found = known.find(result);
    // Longer results, such as positions and masks, are cheaper to compute than to load.
    if (!op.use_empty() && op.getNumOperands() > 0 && found != known.end() &&
        !learnt.contains(result) && found->second.size() <= maxRank &&
        !isa<FloatType>(getElementType(result))) {
      Exprs values;
      for (const Number &number : found->second)
        values.push_back(number.base);
      OpBuilder builder(op.getContext());
      builder.setInsertionPointAfter(&op);
      result.replaceAllUsesWith(createIntegers(graph::Builder(builder, op.getLoc()), values,
                                               cast<RankedTensorType>(result.getType())));
    }
    known.erase(result);
    if (op.use_empty())
      op.erase();
  }
}

void Evaluator::learn(Value value, Numbers numbers) {
  // Ops that came before the read must not be taken for ones that can do without it.
  catchUp();
  known[value] = std::move(numbers);
  learnt.insert(value);
}

bool Evaluator::retry(Operation *op) {
  std::optional<Numbers> numbers = evaluate(op);
  if (numbers)
    learn(op->getResult(0), std::move(*numbers));
  return numbers.has_value();
}

Evaluator::Position Evaluator::enter(Block &nested) {
  catchUp();
  return {std::exchange(block, &nested), std::exchange(lastSeen, nullptr), learnt.size()};
}

void Evaluator::leave(const Position &outside) {
  finish();
  while (learnt.size() > outside.learntCount)
    known.erase(learnt.pop_back_val());
  block = outside.block;
  lastSeen = outside.lastSeen;
}
