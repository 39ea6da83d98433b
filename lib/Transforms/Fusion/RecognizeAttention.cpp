// Finds matmul -> elementwise ops -> softmax -> matmul, and makes it one `graph.attention`.

#include "ScoreBody.h"

#include "ridgeline/Dialect/Graph/IndexMaps.h"
#include "ridgeline/Support/Indexing.h"
#include "ridgeline/Target/Attention.h"
#include "ridgeline/Target/Roots/Storage.h"
#include "ridgeline/Transforms/Fusion/Passes.h"
#include "ridgeline/Transforms/Simplify/AttentionMatch.h"
#include "ridgeline/Transforms/Simplify/Axes.h"
#include "ridgeline/Transforms/Simplify/Rewrite.h"

#include "mlir/Dialect/Func/IR/FuncOps.h"

#include <cmath>

namespace ridgeline {
#define GEN_PASS_DEF_RECOGNIZEATTENTIONPASS
#include "ridgeline/Transforms/Fusion/Passes.h.inc"
} // namespace ridgeline

using namespace mlir;
using namespace ridgeline;
using namespace ridgeline::graph;

static bool isLegalHead(Value operand) {
  std::optional<int64_t> size = getShape(operand).back().asConstant();
  return (getElementType(operand).isF16() || getElementType(operand).isBF16()) && size &&
         *size > 0 && *size <= AttentionProblem::maxHeadSize &&
         *size % getVectorElements(operand) == 0;
}

/// Takes a constant factor off the queries or keys, where it might need a launch of its own.
static double takeScale(Value operand, SmallVectorImpl<Location> &locations) {
  while (operand.hasOneUse() && isView(operand.getDefiningOp()))
    operand = operand.getDefiningOp()->getOperand(0);
  auto scale = getDefiningOp<BinaryOp>(operand, BinaryKind::Mul);
  double factor = scale && scale->hasOneUse() ? getFloatSplat(scale.getRhs()).value_or(0) : 0;
  if (!std::isnormal(factor))
    return 1;
  locations.push_back(scale.getLoc());
  scale.replaceAllUsesWith(scale.getLhs());
  return factor;
}

/// Whether views repeat each matrix of `operand` for `groups` adjacent heads.
static bool repeatsHeads(Value operand, int64_t groups) {
  Exprs shape = getShape(operand);
  size_t axis = shape.size() - 3;
  shape[axis] = floorDiv(shape[axis], groups);
  Exprs coordinates = makeVariables("i", shape);
  Expr member = Expr::variable("member", groups);
  coordinates[axis] = coordinates[axis] * groups + member;
  for (; isView(operand.getDefiningOp()); operand = operand.getDefiningOp()->getOperand(0))
    coordinates = mapToOperand(operand.getDefiningOp(), coordinates);
  return llvm::all_of(coordinates,
                      [&](const Expr &at) { return at.isValid() && !at.dependsOn(member); });
}

/// How many adjacent heads have the same keys and values.
static int64_t countGroups(Value keys, Value values) {
  constexpr int64_t maxGroups = 256;
  Exprs shape = getShape(keys);
  int64_t heads = shape.size() > 2 ? shape[shape.size() - 3].asConstant().value_or(1) : 1;
  for (int64_t groups = std::min(heads, maxGroups); groups > 1; --groups)
    if (heads % groups == 0 && repeatsHeads(keys, groups) && repeatsHeads(values, groups))
      return groups;
  return 1;
}

static Value takeFirstOfEachGroup(graph::Builder &builder, Value operand, int64_t groups) {
  if (groups == 1)
    return operand;
  Exprs shape = getShape(operand);
  SmallVector<int64_t> steps(shape.size(), 1);
  size_t axis = shape.size() - 3;
  shape[axis] = floorDiv(shape[axis], groups);
  steps[axis] = groups;
  return builder.slice(operand, Exprs(shape.size()), shape, steps);
}

static void replace(AttentionMatch &match) {
  SmallVector<Location> locations;
  double scale = takeScale(match.products.getLhs(), locations);
  scale *= takeScale(match.products.getRhs(), locations);
  locations.push_back(match.products.getLoc());
  fusion::ScoreBody body = fusion::buildScoreBody(match.products, scale, match.chain,
                                                  getShape(match.context.getLhs()), locations);
  SmallVector<Location> last = {match.context.getLoc()};
  for (Operation *op = match.context; op != match.softmax; last.push_back(op->getLoc()))
    op = (isa<SelectOp>(op) ? op->getOperand(2) : op->getOperand(0)).getDefiningOp();
  llvm::append_range(locations, llvm::reverse(last));

  OpBuilder position(match.context);
  graph::Builder builder(position, position.getFusedLoc(locations));
  auto inContextBatch = [&](Value operand) {
    Exprs shape(ArrayRef(getShape(match.context)).drop_back(2));
    llvm::append_range(shape, ArrayRef(getShape(operand)).take_back(2));
    return builder.reshape(operand, shape);
  };
  Value queries = inContextBatch(match.products.getLhs()), values = match.context.getRhs();
  Value keys = inContextBatch(match.products.getRhs());
  keys = builder.transpose(keys, swapLastAxes(getRank(keys)));
  int64_t groups = countGroups(keys, values);
  keys = takeFirstOfEachGroup(builder, keys, groups);
  values = takeFirstOfEachGroup(builder, values, groups);
  auto attention = builder.create<AttentionOp>(match.context.getType(), queries, keys, values,
                                               body.inputs, groups, match.zeroesNan);
  attention.getBody().push_back(body.block.release());
  match.context.replaceAllUsesWith(attention.getResult());
}

namespace {
struct RecognizeAttention : ridgeline::impl::RecognizeAttentionPassBase<RecognizeAttention> {
  void runOnOperation() override {
    Block &block = getOperation().front();
    for (MatmulOp context : block.getOps<MatmulOp>()) {
      auto accepts = [&](MatmulOp products) {
        return isLegalHead(products.getLhs()) &&
               getElementType(products.getLhs()) == getElementType(context.getRhs());
      };
      if (!isLegalHead(context.getRhs()))
        continue;
      if (std::optional<AttentionMatch> match = matchAttention(context, /*keptAxes=*/2, accepts))
        replace(*match);
    }
    for (Operation &op : llvm::make_early_inc_range(llvm::reverse(block)))
      if (op.getNumResults() == 1 && op.use_empty())
        op.erase();
  }
};
} // namespace
