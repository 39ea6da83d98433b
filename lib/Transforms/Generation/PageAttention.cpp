// Matches attention whose keys and values are caches, and rebuilds its scores for all tokens.

#include "PageAttention.h"

#include "HeadNorms.h"
#include "Masks.h"
#include "ridgeline/Dialect/Graph/Generation.h"
#include "ridgeline/Support/Indexing.h"
#include "ridgeline/Transforms/Simplify/Rewrite.h"

#include "llvm/ADT/MapVector.h"

#include <cmath>

using namespace mlir;
using namespace ridgeline;
using namespace ridgeline::graph;
using namespace ridgeline::generation;

static constexpr int64_t maxHeadSize = 256;

/// With one token, all axes of the scores but the last count heads.
static Exprs locateHead(Value scores, const Expr &head) {
  return delinearize(head, ArrayRef(getShape(scores)).drop_back());
}

/// The coordinates in the right operand of `matmul` that serve `head`.
static Exprs locateRight(MatmulOp matmul, const Expr &head, const Expr &row, const Expr &column) {
  Exprs coordinates = locateHead(matmul, head);
  coordinates.back() = row;
  coordinates.push_back(column);
  return coordinates;
}

static bool isPlain(MatmulOp op) {
  return op->getNumOperands() == 2 && getElementType(op.getLhs()) == getElementType(op.getRhs()) &&
         isa<Float32Type, Float16Type, BFloat16Type>(getElementType(op.getLhs()));
}

FailureOr<CachedAttention> generation::matchCachedAttention(MatmulOp context, const Expr &past) {
  auto accepts = [&](MatmulOp products) {
    return isPlain(products) && hasFixedShape(products.getLhs()) &&
           getShape(products).back() == past + 1;
  };
  std::optional<AttentionMatch> match =
      isPlain(context) ? matchAttention(context, /*keptAxes=*/1, accepts) : std::nullopt;
  if (!match)
    return context.emitError(
        "it sums over the past, but not as attention does: a product of queries "
        "and keys, elementwise ops, a softmax that nothing else reads, and "
        "this product, all in floats of 16 or 32 bits");
  MatmulOp products = match->products;
  int64_t heads = product(ArrayRef(getShape(context)).drop_back()).getConstant();
  std::optional<CacheUse> keys =
      traceToCache(products.getRhs(), heads, getShape(products.getLhs()).back().getConstant(), past,
                   [&](const Expr &head, const Expr &key, const Expr &element) {
                     return locateRight(products, head, element, key);
                   });
  if (!keys)
    return products.emitError("its keys are not an input with the new keys appended");
  std::optional<CacheUse> values =
      traceToCache(context.getRhs(), heads, getShape(context).back().getConstant(), past,
                   [&](const Expr &head, const Expr &key, const Expr &element) {
                     return locateRight(context, head, key, element);
                   });
  if (!values || getShape(values->past)[1] != getShape(keys->past)[1])
    return context.emitError("its values are not an input with the new values appended, and with "
                             "as many heads as the keys");
  for (Value cache : {keys->past, values->past})
    if (Expr width = getShape(cache).back(); width.getConstant() > maxHeadSize)
      return context.emitError() << "its heads have " << width.str() << " elements; the limit is "
                                 << maxHeadSize;
  return CachedAttention{std::move(*match), heads, *keys, *values};
}

namespace {
/// Builds the body of a `graph.paged_attention`. Scores are `f32` throughout.
class ScoreBuilder {
public:
  ScoreBuilder(CachedAttention &attention, const Paging &paging, const PerToken &step,
               const Expr &past)
      : attention(attention), position(attention.match.context.getContext()),
        builder(position, attention.match.softmax.getLoc()),
        elements(builder,
                 {[&](Value value) {
                    return Counterpart{getInput(step.get(value).value), step.get(value).isPerToken};
                  },
                  [&] { return getInput(paging.positions); }},
                 step.getTokens(), {attention.heads, past + 1},
                 getShape(paging.pageTable)[1].getConstant() * pageTokens) {
    position.setInsertionPointToEnd(block.get());
  }

  /// Null after a diagnostic.
  std::unique_ptr<Block> build() {
    Type type = getTensorType(elements.getShape(), position.getF32Type());
    Scaled last = {block->addArgument(type, builder.location), attention.keys.scale};
    copies[attention.match.products] = last;
    for (Operation *op : attention.match.chain) {
      if (!(last = copy(op)).value)
        return nullptr;
      copies[op->getResult(0)] = last;
    }
    builder.create<YieldOp>(multiplyOut(last));
    simplify(*block);
    return std::move(block);
  }

  SmallVector<Value> getInputs() const { return llvm::to_vector(llvm::make_first_range(inputs)); }

private:
  /// Factors in a row become one.
  struct Scaled {
    Value value;
    double factor = 1;
  };

  Value getInput(Value outside) {
    Value &argument = inputs[outside];
    if (!argument)
      argument = block->addArgument(outside.getType(), builder.location);
    return argument;
  }

  Value multiplyOut(Scaled scores) {
    return builder.binary(BinaryKind::Mul, scores.value,
                          builder.splatLike(scores.value, scores.factor));
  }

  Scaled copy(Operation *op) {
    Value result = op->getResult(0);
    bool hasFloats = isa<FloatType>(getElementType(result));
    Scaled first = copies.lookup(op->getOperand(0));
    if (isa<ReshapeOp>(op) || (isa<CastOp>(op) && isa<FloatType>(getElementType(first.value))))
      return first;
    if (auto binary = dyn_cast<BinaryOp>(op); binary && first.value) {
      if (binary.getKind() == BinaryKind::Add && isAlwaysZero(binary.getRhs()))
        return first;
      double constant = getFloatSplat(binary.getRhs()).value_or(0);
      double factor = binary.getKind() == BinaryKind::Mul   ? first.factor * constant
                      : binary.getKind() == BinaryKind::Div ? first.factor / constant
                                                            : 0;
      if (std::isnormal(float(factor)))
        return {first.value, factor};
    }

    Exprs coordinates = locateHead(result, elements.getVariables()[0]);
    coordinates.push_back(elements.getVariables()[1]);
    SmallVector<Value> operands;
    for (Value operand : op->getOperands()) {
      Scaled known = copies.lookup(operand);
      bool isFloat = isa<FloatType>(getElementType(operand));
      Value value = !known.value ? elements.pull(operand, coordinates)
                    : isFloat    ? multiplyOut(known)
                                 : known.value;
      if (!value)
        return {};
      operands.push_back(isFloat ? builder.cast(value, position.getF32Type()) : value);
    }
    Value copied = rebuild(builder, op, operands);
    copied.setType(getTensorType(elements.getShape(),
                                 hasFloats ? position.getF32Type() : getElementType(result)));
    return {copied};
  }

  CachedAttention &attention;
  std::unique_ptr<Block> block = std::make_unique<Block>();
  OpBuilder position;
  graph::Builder builder;
  ElementBuilder elements;
  llvm::MapVector<Value, Value> inputs;
  DenseMap<Value, Scaled> copies;
};
} // namespace

static Value toCacheType(OpBuilder &position, Value heads, Value cache) {
  if (getElementType(heads) == getElementType(cache))
    return heads;
  graph::Builder builder(position, heads.getLoc());
  // A cast would overflow to NaN, where this saturates.
  Value one = builder.broadcast(builder.scalar(position.getF32Type(), 1), getShape(heads));
  return builder.create<QuantizeOp>(withElementType(heads.getType(), getElementType(cache)), heads,
                                    one, Value());
}

Value generation::pageAttention(OpBuilder &position, CachedAttention &attention,
                                const Paging &paging, const PerToken &step, const Expr &past) {
  AttentionMatch &match = attention.match;
  ScoreBuilder scores(attention, paging, step, past);
  std::unique_ptr<Block> body = scores.build();
  if (!body)
    return {};
  SmallVector<Location> locations = {match.products.getLoc()};
  for (Operation *op : match.chain)
    locations.push_back(op->getLoc());
  locations.append({match.softmax.getLoc(), match.context.getLoc()});
  graph::Builder builder(position, position.getFusedLoc(locations));

  Expr tokens = step.getTokens();
  Type type = getElementType(match.context.getRhs());
  auto getHeads = [&](Value value, const Expr &heads) {
    graph::Builder own(position, value.getLoc());
    return own.cast(own.reshape(step.spread(own, value, tokens),
                                {tokens, heads, floorDiv(getElementCount(value), heads)}),
                    type);
  };
  Expr shared = getShape(paging.keyCache)[1];
  Value queries = getHeads(match.products.getLhs(), attention.heads);
  Value keys = getHeads(attention.keys.fresh, shared);
  Value values = getHeads(attention.values.fresh, shared);
  joinHeadNorms(builder, queries, keys);
  keys = toCacheType(position, keys, paging.keyCache);
  values = toCacheType(position, values, paging.valueCache);
  auto op = builder.create<PagedAttentionOp>(
      getTensorType({tokens, attention.heads, getShape(values).back()},
                    getElementType(match.context)),
      queries, keys, values, paging.keyCache, paging.valueCache, paging.starts, paging.positions,
      paging.pageTable, scores.getInputs(), match.zeroesNan);
  op.getBody().push_back(body.release());

  Value result = builder.binary(BinaryKind::Mul, op, builder.splatLike(op, attention.values.scale));
  Exprs shape = {tokens};
  llvm::append_range(shape, getShape(match.context));
  return builder.reshape(result, shape);
}
