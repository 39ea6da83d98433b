// Hands each graph op to the function that evaluates it, and tracks the values that are alive.

#include "Interpreter.h"

#include "Loops.h"
#include "Operations.h"
#include "PagedAttention.h"
#include "ridgeline/Dialect/Graph/Control.h"
#include "ridgeline/Dialect/Graph/Custom.h"
#include "ridgeline/Dialect/Graph/Generation.h"
#include "ridgeline/Dialect/Graph/Notes.h"
#include "ridgeline/Dialect/Graph/Ordering.h"

#include "llvm/ADT/DenseSet.h"
#include "llvm/Support/FileSystem.h"
#include "llvm/Support/MemoryBuffer.h"

#include <fmt/format.h>
#include <unistd.h>

#include <cmath>

using namespace mlir;
using namespace ridgeline;
using namespace ridgeline::graph;
using namespace ridgeline::reference;
using llvm::createStringError;
using llvm::Error;
using llvm::Expected;

SmallVector<Operation *> reference::findCone(ArrayRef<Value> values) {
  SmallVector<Operation *> cone;
  llvm::DenseSet<Operation *> seen;
  // Each entry is an op and the next of its operands to visit.
  SmallVector<std::pair<Operation *, unsigned>> path;
  auto enter = [&](Value value) {
    if (Operation *op = value.getDefiningOp(); op && seen.insert(op).second)
      path.push_back({op, 0});
  };
  for (Value value : values) {
    enter(value);
    while (!path.empty()) {
      auto &[op, next] = path.back();
      if (next < op->getNumOperands())
        enter(op->getOperand(next++));
      else
        cone.push_back(path.pop_back_val().first);
    }
  }
  return cone;
}

Expected<Shape> Interpreter::evaluate(ArrayRef<Expr> exprs) const {
  Shape values;
  for (const Expr &expr : exprs) {
    bool isBound = true;
    std::optional<int64_t> value = expr.evaluate([&](const Atom &leaf) {
      isBound &= symbols.contains(leaf.symbol.name);
      return symbols.lookup(leaf.symbol.name);
    });
    if (!value || !isBound)
      return createStringError(fmt::format("the size {} has no value", expr.str()));
    values.push_back(*value);
  }
  return values;
}

static Tensor readAttribute(DenseElementsAttr elements, ElementType type) {
  Integers shape = elements.getType().getShape();
  if (type != ElementType::Bool)
    return Tensor::borrow(type, elements.isSplat() ? Integers() : shape,
                          elements.getRawData().data())
        .broadcast(shape);
  // MLIR packs booleans into bits.
  Tensor result = Tensor::allocate(type, shape);
  llvm::copy(elements.getValues<bool>(), result.getData<bool>());
  return result;
}

/// Each weight has a mapping of its own, so its pages leave the process along with its tensor.
static Expected<Tensor> mapWeight(MappedOp op, Integers shape) {
  ElementType type = getHostType(op);
  uint64_t size = llvm::divideCeil(reference::getElementCount(shape) * getBitWidth(type), 8);
  uint64_t fileSize = 0;
  auto fail = [&](const std::string &cause) {
    return createStringError(
        fmt::format("cannot read weights from '{}': {}", op.getPath().str(), cause));
  };
  if (std::error_code error = llvm::sys::fs::file_size(op.getPath(), fileSize))
    return fail(error.message());
  if (op.getOffset() > fileSize || size > fileSize - op.getOffset())
    return fail("the file is too short");
  auto slice = llvm::MemoryBuffer::getFileSlice(op.getPath(), size, op.getOffset());
  if (!slice)
    return fail(slice.getError().message());
  std::shared_ptr<llvm::MemoryBuffer> buffer = std::move(*slice);
  if (getBitWidth(type) == 4)
    return unpackNibbles(type, shape, buffer->getBufferStart());
  return Tensor::borrow(type, shape, buffer->getBufferStart(), buffer);
}

static Expected<Tensor> sliceInBounds(const Tensor &input, Integers starts, Integers steps,
                                      Integers shape) {
  if (reference::getElementCount(shape) != 0)
    for (auto [extent, start, step, count] : llvm::zip(input.getShape(), starts, steps, shape))
      for (int64_t end : {start, add(start, multiply(count - 1, step))})
        if (end < 0 || end >= extent)
          return createStringError("a slice reaches outside its input");
  return input.slice(starts, shape, steps);
}

static Tensor computeMatmul(MatmulOp op, ArrayRef<Tensor> operands, Integers shape) {
  Tensor lhs = operands[0], rhs = operands[1];
  ArrayRef<Tensor> factors = operands.drop_front(2);
  auto rank = int64_t(shape.size());
  if (op.getLhsScales()) {
    lhs = applyBlocks(lhs, factors.front(), nullptr, rank - 1, op.getBlock());
    factors = factors.drop_front();
  }
  if (op.getRhsScales())
    rhs = applyBlocks(rhs, factors.front(), op.getRhsZeros() ? &factors.back() : nullptr, rank - 2,
                      op.getBlock());
  return evaluateMatmul(lhs, rhs, shape);
}

static Tensor computeConv(ConvOp op, ArrayRef<Tensor> operands, Integers shape) {
  Tensor input = operands[0], filter = operands[1];
  if (int64_t block = op.getBlock()) {
    auto scale = [&](const Tensor &codes, const Tensor &scales) {
      Shape blocks(codes.getShape());
      blocks.back() /= block;
      return applyBlocks(codes, scales.reshape(blocks), nullptr, std::ssize(blocks) - 1, block);
    };
    input = scale(input, operands[2]);
    filter = scale(filter, operands[3].transpose({1, 0}));
  }
  Window window = {filter.getShape().drop_front().drop_back(), op.getStrides(), op.getDilations(),
                   op.getPads()};
  return evaluateConv(input, filter, window, op.getGroups(), shape);
}

Expected<Tensor> Interpreter::compute(Operation *op, ArrayRef<Tensor> operands,
                                      Integers shape) const {
  using Result = Expected<Tensor>;
  auto withValues = [&](ArrayRef<Expr> exprs, function_ref<Result(Integers)> body) -> Result {
    Expected<Shape> values = evaluate(exprs);
    return values ? body(*values) : Result(values.takeError());
  };
  const Tensor &input = operands.empty() ? Tensor() : operands[0];

  if (auto constant = dyn_cast<ConstantOp>(op))
    return readAttribute(cast<DenseElementsAttr>(constant.getValue()), getHostType(constant));
  if (auto mapped = dyn_cast<MappedOp>(op))
    return mapWeight(mapped, shape);
  if (auto lazy = dyn_cast<LazyOp>(op)) {
    Expected<std::vector<Tensor>> results = run(lazy.getBody().front(), {});
    return results ? Result(results->front()) : Result(results.takeError());
  }
  if (auto iota = dyn_cast<IotaOp>(op))
    return evaluateIota(iota.getAxis(), shape);
  if (auto dims = dyn_cast<DimValuesOp>(op))
    return withValues(dims.getValues(), [&](Integers values) {
      Tensor result = Tensor::allocate(ElementType::I64, shape);
      llvm::copy(values, result.getData<int64_t>());
      return result;
    });

  if (auto unary = dyn_cast<UnaryOp>(op))
    return evaluateUnary(unary.getKind(), input);
  if (auto binary = dyn_cast<BinaryOp>(op))
    return evaluateBinary(binary.getKind(), input, operands[1]);
  if (auto compare = dyn_cast<CompareOp>(op))
    return evaluateCompare(compare.getKind(), input, operands[1]);
  if (isa<SelectOp>(op))
    return evaluateSelect(input, operands[1], operands[2]);
  if (isa<CastOp>(op))
    return input;
  if (isa<QuantizeOp>(op))
    return evaluateQuantize(operands, getHostType(op->getResult(0)));
  if (isa<DequantizeOp>(op))
    return evaluateDequantize(operands);

  if (isa<BroadcastOp>(op))
    return input.broadcast(shape);
  if (isa<ReshapeOp>(op)) {
    if (input.getCount() != reference::getElementCount(shape))
      return createStringError("a reshape changes the number of elements");
    return input.reshape(shape);
  }
  if (auto transpose = dyn_cast<TransposeOp>(op))
    return input.transpose(transpose.getPermutation());
  if (auto slice = dyn_cast<SliceOp>(op))
    return withValues(slice.getStarts(), [&](Integers starts) {
      return sliceInBounds(input, starts, slice.getSteps(), shape);
    });
  if (auto concat = dyn_cast<ConcatOp>(op))
    return evaluateConcat(operands, concat.getAxis(), shape);
  if (auto pad = dyn_cast<PadOp>(op))
    return withValues(pad.getLow(),
                      [&](Integers low) { return evaluatePad(input, operands[1], low, shape); });
  if (auto gather = dyn_cast<GatherOp>(op))
    return evaluateGather(input, operands.drop_front(), gather.getAxisMap(), shape);

  if (auto reduce = dyn_cast<ReduceOp>(op))
    return evaluateReduce(reduce.getKind(), input, reduce.getAxes(), shape);
  if (auto softmax = dyn_cast<SoftmaxOp>(op))
    return evaluateSoftmax(input, softmax.getLog());
  if (auto norm = dyn_cast<NormOp>(op))
    return evaluateNorm(input, norm.getEpsilon().convertToDouble(), norm.getCentered());
  if (auto pool = dyn_cast<PoolOp>(op))
    return evaluatePool(pool.getKind(), input,
                        {pool.getWindow(), pool.getStrides(), pool.getDilations(), pool.getPads()},
                        shape);
  if (auto scan = dyn_cast<ScanOp>(op))
    return evaluateScan(scan.getKind(), input, scan.getKeys() ? &operands[1] : nullptr);
  if (auto sort = dyn_cast<SortOp>(op))
    return evaluateSort(input, sort.getDescending(), shape);
  if (isa<SearchOp>(op))
    return evaluateSearch(input, operands[1]);
  if (isa<SuppressOp>(op))
    return evaluateSuppress(input, operands[1], operands[2], shape);
  if (isa<SampleOp>(op))
    return evaluateSample(operands);
  if (auto attention = dyn_cast<AttentionOp>(op))
    return computeAttention(attention, operands, shape);
  if (auto attention = dyn_cast<PagedAttentionOp>(op))
    return computePagedAttention(*this, attention, operands, shape);
  // `tf32` allows rounding but does not ask for it.
  if (auto matmul = dyn_cast<MatmulOp>(op))
    return computeMatmul(matmul, operands, shape);
  if (auto conv = dyn_cast<ConvOp>(op))
    return computeConv(conv, operands, shape);
  if (isCustom(op)) {
    CustomCode code = CustomCode::of(op);
    return createStringError(fmt::format("the CPU cannot run the CUDA of the custom op {} ({}:{})",
                                         code.op.str(), code.file.str(), code.line));
  }
  return createStringError(
      fmt::format("'{}' cannot be evaluated on the CPU", op->getName().getStringRef().str()));
}

/// Refuses a tensor that the machine could not hold, before the allocator ends the process.
static Error checkSize(Integers shape, ElementType type) {
  static const double memory = double(sysconf(_SC_PHYS_PAGES)) * double(sysconf(_SC_PAGESIZE));
  double bytes = getByteWidth(getComputeType(type));
  for (int64_t extent : shape) {
    if (extent < 0)
      return createStringError("a tensor has a negative size");
    bytes *= double(extent);
  }
  if (bytes > memory)
    return createStringError(
        fmt::format("a tensor of {:.1f} GB does not fit in this machine's memory", bytes / 1e9));
  return Error::success();
}

Expected<Tensor> Interpreter::computeAttention(AttentionOp op, ArrayRef<Tensor> operands,
                                               Integers shape) const {
  auto repeatForGroups = [&](const Tensor &tensor) {
    Integers matrix = tensor.getShape().take_back(2);
    int64_t batch = reference::getElementCount(tensor.getShape().drop_back(2));
    Shape repeated(shape.drop_back(2));
    llvm::append_range(repeated, matrix);
    return tensor.reshape({batch, 1, matrix[0], matrix[1]})
        .broadcast({batch, int64_t(op.getGroups()), matrix[0], matrix[1]})
        .reshape(repeated);
  };
  Shape scoresShape(shape), swap = llvm::to_vector<6>(llvm::seq<int64_t>(shape.size()));
  scoresShape.back() = operands[1].getShape().drop_back().back();
  std::swap(swap[swap.size() - 2], swap.back());
  if (Error error = checkSize(scoresShape, ElementType::F32))
    return error;

  SmallVector<Tensor> arguments = {
      evaluateMatmul(operands[0], repeatForGroups(operands[1]).transpose(swap), scoresShape)};
  llvm::append_range(arguments, operands.drop_front(3));
  Expected<std::vector<Tensor>> scores = run(op.getBody().front(), arguments);
  if (!scores)
    return scores.takeError();
  Tensor weights = evaluateSoftmax(scores->front(), /*log=*/false);
  if (op.getZeroNan())
    for (double &weight : MutableArrayRef(weights.getData<double>(), weights.getCount()))
      weight = std::isnan(weight) ? 0 : weight;
  return evaluateMatmul(weights, repeatForGroups(operands[2]), shape);
}

static Error nameNode(Operation *op, Error error) {
  SmallVector<StringAttr> names = getNodeNames(op->getLoc());
  if (names.empty() || isa<LazyOp>(op))
    return error;
  return createStringError(
      fmt::format("node '{}': {}", names.front().str(), llvm::toString(std::move(error))));
}

/// The ops between two convolutions see transposed views, which need not be copied.
Expected<Tensor> Interpreter::evaluateInOrder(Operation *op, ArrayRef<Tensor> operands,
                                              Integers order) const {
  SmallVector<Tensor, 3> ordered;
  for (const Tensor &operand : operands)
    ordered.push_back(operand.transpose(order));
  Expected<Tensor> result = evaluate(op, ordered, ordered[0].getShape());
  if (!result)
    return result;
  Shape inverse(order.size());
  for (auto [position, axis] : llvm::enumerate(order))
    inverse[axis] = int64_t(position);
  return result->transpose(inverse);
}

Expected<Tensor> Interpreter::evaluate(Operation *op, ArrayRef<Tensor> operands,
                                       Integers shape) const {
  ElementType type = getHostType(op->getResult(0));
  if (Error error = checkSize(shape, type))
    return nameNode(op, std::move(error));
  if (isElementwise(op) && !operands[0].isDense())
    if (Shape order = operands[0].getStorageOrder(); operands[0].transpose(order).isDense())
      return evaluateInOrder(op, operands, order);
  Expected<Tensor> result = compute(op, operands, shape);
  if (!result)
    return nameNode(op, result.takeError());
  return hold(rounding == Rounding::Casts && isRoundingCast(op) ? result->convert(type) : *result,
              type);
}

bool reference::isRoundingCast(Operation *op) {
  return isa<CastOp>(op) && !op->hasAttr(unroundedAttrName);
}

Tensor Interpreter::hold(const Tensor &tensor, ElementType type) const {
  if (rounding != Rounding::EveryValue && isFloat(type) && !isMinifloat(type))
    type = getComputeType(type);
  return tensor.getType() == type ? tensor : tensor.convert(type);
}

Error Interpreter::check(RequireOp requirement) const {
  Expected<Shape> sides = evaluate({requirement.getLhs(), requirement.getRhs()});
  if (!sides)
    return sides.takeError();
  int64_t lhs = sides->front(), rhs = sides->back();
  if (requirement.getRelation() == Relation::Equal ? lhs == rhs : lhs <= rhs)
    return Error::success();
  return createStringError(
      fmt::format("{} (found {} and {})", requirement.getMessage().str(), lhs, rhs));
}

Error Interpreter::run(ArrayRef<Operation *> ops, Values &values, ArrayRef<Value> kept) const {
  DenseMap<Value, int64_t> uses;
  for (Value value : kept)
    ++uses[value];
  for (Operation *op : ops)
    for (Value operand : op->getOperands())
      ++uses[operand];

  for (Operation *op : ops) {
    SmallVector<Tensor, 3> operands;
    for (Value operand : op->getOperands()) {
      operands.push_back(values.at(operand));
      if (--uses[operand] == 0)
        values.erase(operand);
    }
    // A group of the kernel dialect means what its body means.
    if (op->getNumRegions() == 1 && !isa<LazyOp, AttentionOp, PagedAttentionOp>(op)) {
      Expected<std::vector<Tensor>> results = run(op->getRegion(0).front(), operands);
      if (!results)
        return results.takeError();
      for (auto [value, result] : llvm::zip_equal(op->getResults(), *results))
        values[value] = result;
      continue;
    }
    Expected<Shape> shape = evaluate(getShape(op->getResult(0)));
    if (!shape)
      return nameNode(op, shape.takeError());
    Expected<Tensor> result = evaluate(op, operands, *shape);
    if (!result)
      return result.takeError();
    values[op->getResult(0)] = std::move(*result);
  }
  return Error::success();
}

Expected<std::vector<Tensor>> Interpreter::run(Block &block, ArrayRef<Tensor> arguments) const {
  Values values;
  for (auto [value, argument] : llvm::zip_equal(block.getArguments(), arguments))
    values[value] = hold(argument, getHostType(value));
  if (hasControl(block))
    return runInOrder(block, std::move(values));
  SmallVector<Value> yielded(block.getTerminator()->getOperands());
  for (auto requirement : block.getOps<RequireOp>())
    if (Error error = check(requirement))
      return error;
  if (Error error = run(findCone(yielded), values, yielded))
    return error;
  std::vector<Tensor> results;
  for (Value value : yielded)
    results.push_back(values.at(value));
  return results;
}
