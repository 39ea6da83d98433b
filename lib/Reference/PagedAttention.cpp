// Evaluates paged attention a token at a time, on the keys that the token sees and no others.

#include "PagedAttention.h"

#include "Operations.h"
#include "ridgeline/Dialect/Graph/IndexMaps.h"
#include "ridgeline/Support/Indexing.h"

#include <fmt/format.h>

#include <cmath>

using namespace mlir;
using namespace ridgeline;
using namespace ridgeline::reference;
using graph::pageTokens;
using llvm::createStringError;
using llvm::Error;
using llvm::Expected;

namespace {
/// In the op's order. The inputs of its body follow.
enum Operand {
  Queries,
  NewKeys,
  NewValues,
  KeyCache,
  ValueCache,
  Starts,
  Positions,
  PageTable,
  Inputs
};

struct Sequence {
  int64_t start, count;
  /// How many of its keys come from the cache.
  int64_t past;
  SmallVector<int64_t> pages;
};

/// Evaluates the body for one token, by pulling each value through the index maps of its users. So
/// nothing has the size of all scores, and a gather never sees the index of a key that is hidden.
class Scorer {
public:
  Scorer(const Interpreter &interpreter, Block &body, ArrayRef<Tensor> inputs)
      : interpreter(interpreter), body(body),
        variables(makeVariables("i", graph::getShape(body.getArgument(0)))) {
    for (auto [argument, input] : llvm::zip_equal(body.getArguments().drop_front(), inputs))
      wholes[argument] = input;
  }

  /// The products and the scores are [heads, keys].
  Expected<Tensor> score(int64_t index, const Tensor &products) {
    token = index;
    shape.assign(products.getShape().begin(), products.getShape().end());
    pulled.clear();
    pulled[body.getArgument(0)].emplace_back(variables, products);
    return pull(body.getTerminator()->getOperand(0), variables);
  }

private:
  Expected<Tensor> pull(Value value, const Exprs &coordinates);
  Expected<Tensor> compute(Value value, const Exprs &coordinates);
  Expected<Tensor> read(Value value, ArrayRef<Tensor> coordinates, bool mayBeOutside);
  Tensor tabulate(const Expr &coordinate) const;

  const Interpreter &interpreter;
  Block &body;
  /// The token, the head and the key.
  Exprs variables;
  int64_t token = 0;
  Shape shape;
  Values wholes;
  DenseMap<Value, SmallVector<std::pair<Exprs, Tensor>, 0>> pulled;
};
} // namespace

Tensor Scorer::tabulate(const Expr &coordinate) const {
  int64_t heads = coordinate.dependsOn(variables[1]) ? shape[0] : 1;
  int64_t keys = coordinate.dependsOn(variables[2]) ? shape[1] : 1;
  Tensor table = Tensor::allocate(ElementType::I64, {heads, keys});
  for (int64_t index = 0; index < heads * keys; ++index) {
    auto getValue = [&](const Atom &leaf) {
      for (auto [variable, value] :
           llvm::zip(variables, std::array{token, index / keys, index % keys}))
        if (variable.asAtom() && leaf == *variable.asAtom())
          return value;
      return interpreter.symbols.lookup(leaf.symbol.name);
    };
    table.getData<int64_t>()[index] = coordinate.evaluate(getValue).value_or(0);
  }
  return table.broadcast(shape);
}

/// The elements of a value that does not depend on the products.
Expected<Tensor> Scorer::read(Value value, ArrayRef<Tensor> coordinates, bool mayBeOutside) {
  if (!wholes.contains(value)) {
    Values known = wholes;
    if (Error error = interpreter.run(findCone(value), known, value))
      return error;
    wholes[value] = known.at(value);
  }
  // A splat may have the shape of all scores, and must not be copied so.
  Tensor whole = mayBeOutside ? wholes.at(value) : wholes.at(value).withoutRepeats();
  SmallVector<Tensor, 3> indices(coordinates);
  for (auto [index, extent] : llvm::zip_equal(indices, whole.getShape()))
    if (extent == 1 && !mayBeOutside)
      index = tabulate(0);
  return evaluateGather(whole, indices, Shape(indices.size(), -1), shape);
}

Expected<Tensor> Scorer::compute(Value value, const Exprs &coordinates) {
  Operation *op = value.getDefiningOp();
  if (graph::isView(op))
    return pull(op->getOperand(0), graph::mapToOperand(op, coordinates));
  SmallVector<Tensor, 3> operands;
  if (op && graph::isElementwise(op)) {
    for (Value operand : op->getOperands())
      if (Error error = pull(operand, coordinates).moveInto(operands.emplace_back()))
        return error;
    return interpreter.evaluate(op, operands, shape);
  }
  if (auto iota = dyn_cast_or_null<graph::IotaOp>(op))
    return interpreter.hold(tabulate(coordinates[iota.getAxis()]), getHostType(value));
  auto gather = dyn_cast_or_null<graph::GatherOp>(op);
  if (!gather) {
    for (const Expr &coordinate : coordinates)
      operands.push_back(tabulate(coordinate));
    return read(value, operands, /*mayBeOutside=*/false);
  }
  auto indices = gather.getIndices().begin();
  for (int64_t axis : gather.getAxisMap())
    if (axis >= 0)
      operands.push_back(tabulate(coordinates[axis]));
    else if (Error error = pull(*indices++, coordinates).moveInto(operands.emplace_back()))
      return error;
  return read(gather.getInput(), operands, /*mayBeOutside=*/true);
}

Expected<Tensor> Scorer::pull(Value value, const Exprs &coordinates) {
  for (const auto &[place, tensor] : pulled[value])
    if (place == coordinates)
      return tensor;
  Expected<Tensor> result = compute(value, coordinates);
  if (result)
    pulled[value].emplace_back(coordinates, *result);
  return result;
}

static Expected<std::vector<Sequence>> readSequences(ArrayRef<Tensor> operands) {
  Tensor startTensor = operands[Starts].dense(), positionTensor = operands[Positions].dense();
  Tensor table = operands[PageTable].dense();
  ArrayRef starts(startTensor.getData<int32_t>(), startTensor.getCount());
  ArrayRef positions(positionTensor.getData<int32_t>(), positionTensor.getCount());
  if (starts.front() != 0 || starts.back() != std::ssize(positions) ||
      std::ranges::adjacent_find(starts, std::greater_equal()) != starts.end())
    return createStringError(
        "the starts of the sequences do not rise from 0 to the number of tokens");

  int64_t width = table.getShape()[1], pages = operands[KeyCache].getShape()[0];
  std::vector<Sequence> sequences;
  for (auto [index, start] : llvm::enumerate(starts.drop_back())) {
    Sequence sequence = {start, starts[index + 1] - start, positions[start]};
    int64_t end = sequence.past + sequence.count;
    if (sequence.past < 0 || end > width * pageTokens ||
        !llvm::equal(positions.slice(start, sequence.count), llvm::seq(sequence.past, end)))
      return createStringError(
          fmt::format("the positions of sequence {} are not consecutive and below {}", index,
                      width * pageTokens));
    for (int32_t page :
         ArrayRef(table.getData<int32_t>() + index * width, llvm::divideCeil(end, pageTokens))) {
      if (page < 0 || page >= pages)
        return createStringError(
            fmt::format("sequence {} has page {}, but the cache has {} pages", index, page, pages));
      sequence.pages.push_back(page);
    }
    sequences.push_back(std::move(sequence));
  }
  return sequences;
}

/// The [1, heads, 1, size] of a cache that belong to one position.
static Tensor getCacheRow(const Tensor &cache, const Sequence &sequence, int64_t position) {
  return cache.narrow(0, sequence.pages[position / pageTokens], 1)
      .narrow(2, position % pageTokens, 1);
}

/// The same of the keys or values that the step brings.
static Tensor getNewRow(const Tensor &operand, const Sequence &sequence, int64_t position) {
  Integers shape = operand.getShape();
  return operand.narrow(0, sequence.start + position - sequence.past, 1)
      .reshape({1, shape[1], 1, shape[2]});
}

/// All of a sequence's keys or values, as [1, heads, positions, size] of `f32`.
static Tensor collect(const Tensor &cache, const Tensor &operand, const Sequence &sequence) {
  int64_t length = sequence.past + sequence.count;
  Tensor all =
      Tensor::allocate(ElementType::F32, {1, operand.getShape()[1], length, operand.getShape()[2]});
  for (int64_t position = 0; position < length; ++position) {
    Tensor row = position < sequence.past ? getCacheRow(cache, sequence, position)
                                          : getNewRow(operand, sequence, position);
    all.narrow(2, position, 1).assign(row.convert(ElementType::F32));
  }
  return all;
}

Expected<Tensor> reference::computePagedAttention(const Interpreter &interpreter,
                                                  graph::PagedAttentionOp op,
                                                  ArrayRef<Tensor> operands, Integers shape) {
  Expected<std::vector<Sequence>> sequences = readSequences(operands);
  if (!sequences)
    return sequences.takeError();
  int64_t heads = shape[1], shared = operands[NewKeys].getShape()[1], groups = heads / shared;
  Tensor queries = operands[Queries].convert(ElementType::F32);
  Tensor result = Tensor::allocate(ElementType::F32, shape);
  Scorer scorer(interpreter, op.getBody().front(), operands.drop_front(Inputs));
  for (const Sequence &sequence : *sequences) {
    Tensor keys = collect(operands[KeyCache], operands[NewKeys], sequence);
    Tensor values = collect(operands[ValueCache], operands[NewValues], sequence);
    for (int64_t index = 0; index < sequence.count; ++index) {
      int64_t token = sequence.start + index, seen = sequence.past + index + 1;
      Shape grouped = {1, shared, groups, seen};
      Tensor products = evaluateMatmul(
          queries.narrow(0, token, 1).reshape({1, shared, groups, queries.getShape()[2]}),
          keys.narrow(2, 0, seen).transpose({0, 1, 3, 2}), grouped);
      Expected<Tensor> scores = scorer.score(token, products.reshape({heads, seen}));
      if (!scores)
        return scores;
      Tensor weights = evaluateSoftmax(*scores, /*log=*/false).convert(ElementType::F32);
      if (op.getZeroNan())
        for (float &weight : MutableArrayRef(weights.getData<float>(), weights.getCount()))
          weight = std::isnan(weight) ? 0 : weight;
      Tensor sums = evaluateMatmul(weights.reshape(grouped), values.narrow(2, 0, seen),
                                   {1, shared, groups, shape[2]});
      result.narrow(0, token, 1).assign(sums.reshape({1, heads, shape[2]}));
    }
  }
  return result;
}

Expected<std::array<Tensor, 2>> reference::computeUpdatedCaches(ArrayRef<Tensor> operands) {
  Expected<std::vector<Sequence>> sequences = readSequences(operands);
  if (!sequences)
    return sequences.takeError();
  auto update = [&](const Tensor &cache, const Tensor &operand) {
    Tensor copy = Tensor::allocate(cache.getType(), cache.getShape());
    copy.assign(cache);
    for (const Sequence &sequence : *sequences)
      for (int64_t position : llvm::seq(sequence.past, sequence.past + sequence.count))
        getCacheRow(copy, sequence, position).assign(getNewRow(operand, sequence, position));
    return copy;
  };
  return std::array{update(operands[KeyCache], operands[NewKeys]),
                    update(operands[ValueCache], operands[NewValues])};
}
