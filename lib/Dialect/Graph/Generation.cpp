// Verifies the ops of a generation step.

#include "ridgeline/Dialect/Graph/Generation.h"

#include "ridgeline/Dialect/Graph/Builder.h"
#include "ridgeline/Dialect/Graph/IndexMaps.h"

using namespace mlir;
using namespace ridgeline;
using namespace ridgeline::graph;

#define GET_OP_CLASSES
#include "ridgeline/Dialect/Graph/GenerationOps.cpp.inc"

static bool hasType(Value value, ArrayRef<Expr> shape, Type element) {
  return value.getType() == getTensorType(shape, element);
}

static bool isKernelFloat(Type type) {
  return isa<Float32Type, Float16Type, BFloat16Type>(type);
}

static LogicalResult verifyScores(PagedAttentionOp op, ArrayRef<Expr> shape) {
  SmallVector<Type> types = {getTensorType(shape, Float32Type::get(op.getContext()))};
  llvm::append_range(types, op.getInputs().getTypes());
  Block &body = op.getBody().front();
  auto yield = body.empty() ? YieldOp() : dyn_cast<YieldOp>(body.back());
  if (!llvm::equal(body.getArgumentTypes(), types) || !yield ||
      yield.getValue().getType() != types.front())
    return op.emitOpError("expects a body that takes the products and the inputs, and yields the "
                          "scores");
  DenseSet<Value> scores = {body.getArgument(0)};
  for (Operation &member : body.without_terminator()) {
    bool isOnScores =
        llvm::any_of(member.getOperands(), [&](Value x) { return scores.contains(x); });
    bool isSource = isa<IotaOp, DimValuesOp>(member) ||
                    (isa<ConstantOp>(member) && getSplat(member.getResult(0)));
    bool moves = isView(&member) || isa<GatherOp>(member);
    if (!isElementwise(&member) && !isSource && (!moves || isOnScores))
      return op.emitOpError("expects a body that computes each score from its own product");
    if (isOnScores)
      scores.insert(member.getResult(0));
  }
  return success();
}

LogicalResult PagedAttentionOp::verify() {
  Exprs queries = getShape(getQueries()), values = getShape(getValues());
  Exprs cache = getShape(getKeyCache()), table = getShape(getPageTable());
  if (queries.size() != 3 || values.size() != 3 || cache.size() != 4 || table.size() != 2)
    return emitOpError("expects tokens of rank 3, caches of rank 4 and a page table of rank 2");
  const Expr &tokens = queries[0], &heads = queries[1], &shared = values[1];
  auto isCount = [](const Expr &extent) { return extent.asConstant().value_or(0) > 0; };
  if (!llvm::all_of(Exprs{heads, shared, queries[2], values[2], table[1]}, isCount) ||
      !heads.isMultipleOf(shared.getConstant()))
    return emitOpError(
        "expects heads of constant size in whole groups, and a table of fixed width");

  Type type = getElementType(getQueries()), stored = getElementType(getKeys());
  if (!isKernelFloat(type) || (stored != type && (type.isF32() || !isa<Float8E4M3FNType>(stored))))
    return emitOpError("expects float queries, and keys of their type or of E4M3");
  if (!hasType(getKeys(), {tokens, shared, queries[2]}, stored) ||
      !hasType(getValues(), {tokens, shared, values[2]}, stored))
    return emitOpError("expects a key and a value for each token");
  if (!hasType(getKeyCache(), {cache[0], shared, pageTokens, queries[2]}, stored) ||
      !hasType(getValueCache(), {cache[0], shared, pageTokens, values[2]}, stored))
    return emitOpError("expects caches with pages of ") << pageTokens << " such keys and values";

  Type i32 = IntegerType::get(getContext(), 32);
  if (!hasType(getStarts(), table[0] + 1, i32) || !hasType(getPositions(), tokens, i32) ||
      getElementType(getPageTable()) != i32)
    return emitOpError("expects i32 starts and pages for the sequences, and positions for tokens");
  Type result = getElementType(getResult());
  if (getShape(getResult()) != Exprs{tokens, heads, values[2]} ||
      (result != type && !result.isF32()))
    return emitOpError("expects a result of [tokens, heads, e], of the queries' type or f32");
  return verifyScores(*this, {tokens, heads, table[1] * pageTokens});
}

LogicalResult SampleOp::verify() {
  Exprs shape = getShape(getLogits());
  if (shape.size() != 2 || shape[1].asConstant().value_or(0) < 1 ||
      !isKernelFloat(getElementType(getLogits())))
    return emitOpError("expects rows of floats, of a fixed length");
  mlir::Builder types(getContext());
  const Expr &rows = shape[0];
  if (!hasType(getTemperatures(), rows, types.getF32Type()) ||
      !hasType(getTopK(), rows, types.getI32Type()) ||
      !hasType(getTopP(), rows, types.getF32Type()) ||
      !hasType(getSeeds(), rows, types.getI64Type()))
    return emitOpError(
        "expects an f32 temperature, an i32 k, an f32 p and an i64 seed for each row");
  if (!hasType(getResult(), rows, types.getI32Type()))
    return emitOpError("expects to give an i32 for each row");
  return success();
}
