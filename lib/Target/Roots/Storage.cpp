// Storage shapes, and the translation of a matmul root into the problem that mainloops solve.

#include "ridgeline/Target/Roots/Storage.h"

#include "ridgeline/Dialect/Graph/IndexMaps.h"
#include "ridgeline/Dialect/Graph/Quantization.h"
#include "ridgeline/Target/Roots/Domain.h"
#include "ridgeline/Target/Roots/ElementBits.h"
#include "ridgeline/Target/Roots/NormalizedOperand.h"
#include "ridgeline/Target/Roots/Products.h"
#include "ridgeline/Target/Roots/RowStatistics.h"

using namespace mlir;
using namespace ridgeline;

int64_t ridgeline::getElementBytes(Value tensor) {
  return getByteWidth(*graph::toElementType(graph::getElementType(tensor)));
}

int64_t ridgeline::getVectorElements(Value tensor) {
  return vectorBytes * 8 / getElementBits(tensor);
}

Exprs ridgeline::getPaddedShape(Value tensor) {
  Exprs shape = graph::getShape(tensor);
  if (!shape.empty())
    shape.back() = roundUp(shape.back(), getVectorElements(tensor));
  return shape;
}

Exprs ridgeline::getStorageShape(Value tensor) {
  if (auto argument = dyn_cast<BlockArgument>(tensor))
    if (auto group = dyn_cast<kernel::GroupOp>(argument.getOwner()->getParentOp()))
      tensor = group.getOperand(argument.getArgNumber());
  auto producer = tensor.getDefiningOp<kernel::GroupOp>();
  bool padded = producer && producer.getPadded() &&
                llvm::is_contained(*producer.getPadded(), cast<OpResult>(tensor).getResultNumber());
  return padded ? getPaddedShape(tensor) : graph::getShape(tensor);
}

BlockArgument ridgeline::getViewBase(Value operand) {
  while (graph::isView(operand.getDefiningOp()))
    operand = operand.getDefiningOp()->getOperand(0);
  return dyn_cast<BlockArgument>(operand);
}

static std::optional<graph::ViewLayout> getLayout(Value operand) {
  Value base = getViewBase(operand);
  return base ? graph::getViewLayout(operand, base, getStorageShape(base)) : std::nullopt;
}

/// `rowsLast` tells [batch..., depth, rows] from [batch..., rows, depth].
static std::optional<StridedView> getMatrices(Value operand, bool rowsLast) {
  std::optional<graph::ViewLayout> layout = getLayout(operand);
  if (!layout)
    return std::nullopt;
  Exprs shape = graph::getShape(operand);
  Exprs &strides = layout->strides;
  size_t rows = shape.size() - (rowsLast ? 1 : 2), depth = shape.size() - (rowsLast ? 2 : 1);
  // An axis of extent 1 may have any stride, so call it the contiguous one if no other is.
  for (auto [axis, other] : {std::pair(depth, rows), std::pair(rows, depth)})
    if (shape[axis].getMax() <= 1 && strides[other] != 1)
      strides[axis] = 1;
  return StridedView{layout->offset, ArrayRef(strides).drop_back(2).vec(), strides[rows],
                     strides[depth]};
}

/// The offset of `operand` in its buffer, if its elements lie there in row-major order.
static std::optional<Expr> getDenseOffset(Value operand) {
  std::optional<graph::ViewLayout> layout = getLayout(operand);
  Exprs shape = graph::getShape(operand);
  if (!layout || layout->strides != graph::getViewLayout(operand, operand, shape)->strides)
    return std::nullopt;
  return layout->offset;
}

/// False if there are `values`, and no mainloop can find them.
static bool describeBlocks(Value values, bool rowsLast, std::optional<BlockValues> &described) {
  if (!values)
    return true;
  ElementType type = graph::getHostElementType(values);
  if (Value base = getViewBase(values); base && rowsLast && liesInScaleTiles(values, base))
    described = {.type = type, .isTiled = true};
  else if (std::optional<StridedView> view = getMatrices(values, rowsLast))
    described = {type, *view};
  return described.has_value();
}

static bool describe(graph::MatmulOp op, MatmulProblem &problem) {
  Exprs shape = graph::getShape(op.getType());
  problem.n = shape.pop_back_val();
  problem.m = shape.pop_back_val();
  problem.k = graph::getShape(op.getLhs()).back();
  problem.batch.assign(shape.begin(), shape.end());
  problem.tf32 = op.getTf32();
  std::optional<StridedView> a = NormalizedOperand::find(op)
                                     ? StridedView{.rowStride = problem.k}
                                     : getMatrices(op.getLhs(), /*rowsLast=*/false);
  std::optional<StridedView> b = getMatrices(op.getRhs(), /*rowsLast=*/true);
  if (a && b)
    std::tie(problem.a, problem.b) = std::pair(*a, *b);
  problem.block = int(op.getBlock());
  return a && b && describeBlocks(op.getLhsScales(), /*rowsLast=*/false, problem.aScales) &&
         describeBlocks(op.getRhsScales(), /*rowsLast=*/true, problem.bScales) &&
         describeBlocks(op.getRhsZeros(), /*rowsLast=*/true, problem.bZeros);
}

static bool describe(graph::ConvOp op, MatmulProblem &problem) {
  Exprs input = graph::getShape(op.getInput()), filter = graph::getShape(op.getFilter());
  Exprs result = graph::getShape(op.getType());
  problem.m = product(ArrayRef(result).drop_back());
  problem.n = floorDiv(result.back(), op.getGroups());
  problem.k = product(ArrayRef(filter).drop_front());
  problem.tf32 = op.getTf32();
  std::optional<Expr> inputOffset = getDenseOffset(op.getInput());
  std::optional<Expr> filterOffset = getDenseOffset(op.getFilter());
  if (!inputOffset || !filterOffset)
    return false;
  Im2colView images = {*inputOffset, filter.back(), {}};
  for (size_t axis = 0; axis + 2 < input.size(); ++axis)
    images.axes.push_back({input[axis + 1], result[axis + 1], filter[axis + 1],
                           op.getStrides()[axis], op.getDilations()[axis], op.getPads()[axis]});
  problem.a = images;
  problem.b = {*filterOffset, {}, /*rowStride=*/problem.k, /*depthStride=*/1};
  if (op.getGroups() > 1) {
    problem.batch = {op.getGroups()};
    problem.b.batchStrides = {problem.n * problem.k};
  }
  problem.block = int(op.getBlock());
  return (!op.getInputScales() || getDenseOffset(op.getInputScales())) &&
         describeBlocks(op.getInputScales(), /*rowsLast=*/false, problem.aScales) &&
         describeBlocks(op.getFilterScales(), /*rowsLast=*/true, problem.bScales);
}

/// Whether the group's first result has an element for each of the root's, in the same order, and
/// the only other, if any, one of the same type for each chunk.
static bool hasDenseResult(kernel::GroupOp group, Operation *root) {
  if (group.getNumResults() > 2 || RowStatistics::find(root).power)
    return false;
  // Groups are the mainloop's batch, but lie side by side in each row of the result.
  if (auto conv = dyn_cast<graph::ConvOp>(root); conv && conv.getGroups() > 1)
    return false;
  for (OpResult result : group.getResults()) {
    int64_t share = result.getResultNumber() == 0 ? 1 : epilogueLanes;
    if (getStorageShape(result) != graph::getShape(result) || hasNibbles(result) ||
        graph::getElementCount(result) * share != graph::getElementCount(root->getResult(0)) ||
        graph::getElementType(result) != graph::getElementType(group.getResult(0)))
      return false;
  }
  DenseSet<Value> inOrder = {root->getResult(0)};
  for (Operation &op : group.getBody()->without_terminator()) {
    if (llvm::none_of(op.getOperands(), [&](Value operand) { return inOrder.contains(operand); }))
      continue;
    if (!graph::isElementwise(&op) && !isa<graph::ReshapeOp, graph::ReduceOp>(op))
      return false;
    inOrder.insert(op.getResult(0));
  }
  return true;
}

static void describeEpilogue(kernel::GroupOp group, Operation *root, MatmulProblem &problem) {
  double elements = std::max<int64_t>(graph::getElementCount(root->getResult(0)).getTypical(), 1);
  auto getShare = [&](Value tensor) {
    return graph::getElementCount(tensor).getTypical() / elements;
  };
  for (Value result : group.getResults())
    problem.epilogueBytes += getElementBits(result) * getShare(result) / 8;
  std::optional<NormalizedOperand> normalized = NormalizedOperand::find(root);
  auto isPrologue = [&](Operation *op) { return normalized && normalized->ops.contains(op); };
  for (BlockArgument argument : group.getBody()->getArguments()) {
    if ((normalized && llvm::all_of(argument.getUsers(), isPrologue)) ||
        llvm::any_of(root->getOperands(),
                     [&](Value operand) { return argument == getViewBase(operand); }))
      continue;
    double bytes = getElementBits(argument) * std::min(getShare(argument), 1.0) / 8;
    problem.epilogueBytes += bytes;
    if (graph::getElementCount(argument).getTypical() > problem.n.getTypical())
      problem.epilogueLoadBytes += bytes;
  }
  for (Operation &op : group.getBody()->without_terminator())
    if (&op != root && !isPrologue(&op))
      problem.epilogueInstructions +=
          getElementWork(&op) * std::min(getShare(op.getResult(0)), 1.0);
  if (!group.getOps<graph::ReduceOp>().empty())
    if (std::optional<Domain> domain = Domain::get(group))
      problem.epilogueBlock = int(domain->getWidestBlock());
  if (hasDenseResult(group, root)) {
    problem.denseResult = graph::toElementType(graph::getElementType(group.getResult(0)));
    problem.hasChunkResult = group.getNumResults() == 2;
  }
}

FailureOr<MatmulProblem> ridgeline::getMatmulProblem(kernel::GroupOp group) {
  Operation *root = findRoot(group);
  MatmulProblem problem;
  problem.type = *graph::toElementType(graph::getElementType(root->getOperand(0)));
  if (ElementType bType = graph::getHostElementType(root->getOperand(1)); bType != problem.type)
    problem.bType = bType;
  auto matmul = dyn_cast<graph::MatmulOp>(root);
  if (!(matmul ? describe(matmul, problem) : describe(cast<graph::ConvOp>(root), problem)))
    return root->emitOpError("needs operands that are strided views of buffers");
  describeEpilogue(group, root, problem);
  return problem;
}
