// Classifies roots, and carries anchors from a root through the ops that follow it.

#include "ridgeline/Target/Roots/Domain.h"

#include "ridgeline/Dialect/Graph/Builder.h"
#include "ridgeline/Dialect/Graph/Custom.h"
#include "ridgeline/Dialect/Graph/Generation.h"
#include "ridgeline/Dialect/Graph/IndexMaps.h"
#include "ridgeline/Support/Indexing.h"
#include "ridgeline/Target/Roots/CustomRoot.h"
#include "ridgeline/Target/Roots/ElementBits.h"
#include "ridgeline/Target/Roots/Ordering.h"
#include "ridgeline/Target/Roots/Profile.h"
#include "ridgeline/Target/Roots/RowStatistics.h"
#include "ridgeline/Target/Roots/Sampling.h"
#include "ridgeline/Target/Roots/Storage.h"

using namespace mlir;
using namespace ridgeline;
using kernel::RootKind;

size_t ridgeline::getRowAxis(Operation *rowRoot) {
  Exprs shape = graph::getShape(rowRoot->getOperand(0));
  auto reduce = dyn_cast<graph::ReduceOp>(rowRoot);
  if (!reduce)
    return shape.size() - 1;
  size_t axis = shape.size();
  while (axis > 0 && (shape[axis - 1] == 1 || llvm::is_contained(reduce.getAxes(), axis - 1)))
    --axis;
  return axis;
}

/// Mainloops add floats in FP32 and bytes in INT32. Other products are loops.
static bool hasMainloopTypes(Operation *product) {
  Type type = graph::getElementType(product->getOperand(0));
  if (type.isInteger(8))
    return graph::getElementType(product->getResult(0)).isInteger(32);
  return isa<FloatType>(type) && !type.isF64();
}

/// Whether each group is worth a product of its own: its channels are aligned and fill a sector,
/// and its filters are whole calls of the epilogue and half of the narrowest tile.
static bool hasWideGroups(graph::ConvOp conv) {
  Exprs filter = graph::getShape(conv.getFilter());
  Expr filters = floorDiv(filter.front(), conv.getGroups());
  Expr bytes = filter.back() * getElementBytes(conv.getFilter());
  return bytes.isMultipleOf(vectorBytes) && bytes.getMin() >= sectorBytes &&
         filters.isMultipleOf(epilogueLanes) && filters.getMin() >= 2 * epilogueLanes;
}

std::optional<RootKind> ridgeline::classifyRoot(Operation *op) {
  if (isa<graph::MatmulOp>(op))
    return hasMainloopTypes(op) ? RootKind::Matmul : RootKind::Loop;
  if (auto conv = dyn_cast<graph::ConvOp>(op))
    return hasMainloopTypes(op) && (conv.getGroups() == 1 || hasWideGroups(conv))
               ? RootKind::Convolution
               : RootKind::Loop;
  if (isa<graph::AttentionOp>(op))
    return RootKind::Attention;
  if (isa<graph::PagedAttentionOp>(op))
    return RootKind::PagedAttention;
  if (isa<graph::SoftmaxOp, graph::NormOp>(op))
    return RootKind::Row;
  if (isa<graph::PoolOp>(op))
    return RootKind::Loop;
  if (isa<graph::ScanOp>(op))
    return RootKind::Scan;
  if (isa<graph::SortOp>(op))
    return RootKind::Sort;
  if (isa<graph::SuppressOp>(op))
    return RootKind::Suppress;
  if (isa<graph::SampleOp>(op))
    return RootKind::Sample;
  if (isa<graph::CustomKernelOp>(op))
    return RootKind::Custom;
  if (auto reduce = dyn_cast<graph::ReduceOp>(op)) {
    Exprs shape = graph::getShape(reduce.getInput());
    size_t rowAxis = getRowAxis(op);
    auto isInRow = [&](size_t axis) { return axis >= rowAxis || shape[axis] == 1; };
    return llvm::all_of(reduce.getAxes(), isInRow) ? RootKind::Row : RootKind::Column;
  }
  return std::nullopt;
}

Operation *ridgeline::findRoot(kernel::GroupOp group) {
  // A matmul may compute its left operand from a norm.
  for (Operation &op : *group.getBody())
    if (classifyRoot(&op) && !(isa<graph::NormOp>(op) && group.getRoot() == RootKind::Matmul))
      return &op;
  return nullptr;
}

Exprs ridgeline::getWindow(Operation *op) {
  if (auto pool = dyn_cast<graph::PoolOp>(op))
    return Exprs(pool.getWindow().begin(), pool.getWindow().end());
  if (auto conv = dyn_cast<graph::ConvOp>(op))
    return Exprs(ArrayRef(graph::getShape(conv.getFilter())).drop_front());
  if (auto matmul = dyn_cast<graph::MatmulOp>(op))
    return {graph::getShape(matmul.getLhs()).back()};
  Exprs window;
  if (auto reduce = dyn_cast<graph::ReduceOp>(op))
    for (int64_t axis : reduce.getAxes())
      window.push_back(graph::getShape(reduce.getInput())[axis]);
  return window;
}

int64_t ridgeline::countSearchSteps(const Expr &length) {
  return llvm::bit_width(uint64_t(length.getMax()));
}

int64_t ridgeline::getElementWork(Operation *op) {
  constexpr int64_t transcendental = 12, division = 6;
  if (auto unary = dyn_cast<graph::UnaryOp>(op))
    return unary.getKind() >= graph::UnaryKind::Sqrt ? transcendental : 1;
  if (auto binary = dyn_cast<graph::BinaryOp>(op)) {
    using enum graph::BinaryKind;
    graph::BinaryKind kind = binary.getKind();
    return kind == Pow ? 3 * transcendental : kind == Div || kind == Rem ? division : 1;
  }
  if (isa<graph::CustomPointwiseOp>(op))
    return transcendental;
  if (isa<graph::SoftmaxOp>(op))
    return transcendental + 4;
  if (auto search = dyn_cast<graph::SearchOp>(op))
    return 8 * countSearchSteps(graph::getShape(search.getSorted()).back());
  if (isa<graph::DequantizeOp>(op))
    return op->getNumOperands();
  if (auto quantize = dyn_cast<graph::QuantizeOp>(op)) {
    auto scale = dyn_cast_or_null<FloatAttr>(graph::getSplat(quantize.getScale()));
    return 1 + (scale && scale.getValueAsDouble() == 1 ? 0 : 4) + (quantize.getZero() ? 4 : 0);
  }
  if (isa<graph::NormOp, graph::GatherOp>(op))
    return 4;
  return graph::isView(op) || isa<graph::ConstantOp>(op) ? 0 : 1;
}

Domain::Domain(Exprs extents)
    : shape(std::move(extents)), variables(makeVariables("i", shape)),
      columnAxis(shape.empty() ? 0 : shape.size() - 1) {}

static Value getDomainValue(Operation *root) {
  return classifyRoot(root) == RootKind::Row ? root->getOperand(0) : root->getResult(0);
}

Domain::Domain(Operation *root) : Domain(graph::getShape(getDomainValue(root))) {
  reducesRows = classifyRoot(root) == RootKind::Row;
  splitsColumns = isa<graph::MatmulOp, graph::ConvOp>(root) && hasMainloop(classifyRoot(root));
  isOrdering = ordersRows(classifyRoot(root));
  Anchor whole = {variables};
  if (splitsColumns)
    whole.span.count = getColumns();
  if (reducesRows)
    columnAxis = getRowAxis(root);
  else if (isa<graph::SampleOp>(root))
    columnAxis = shape.size();
  // Blocks need threads that work on one row side by side, and a group's filters may end anywhere.
  if (auto conv = dyn_cast<graph::ConvOp>(root); conv && splitsColumns && conv.getGroups() > 1)
    blockLimit = epilogueLanes;
  else if (splitsColumns || isa<graph::AttentionOp, graph::PagedAttentionOp, graph::PoolOp>(root) ||
           classifyRoot(root) == RootKind::Column ||
           (reducesRows && columnAxis + 1 == shape.size()))
    blockLimit = INT32_MAX;
  anchors[root->getResult(0)] = reducesRows ? *anchorReduction(root, whole) : whole;
}

FailureOr<Domain> Domain::get(kernel::GroupOp group) {
  Operation *root = findRoot(group);
  if ((root ? *classifyRoot(root) : RootKind::Loop) != group.getRoot())
    return group.emitOpError("does not hold the root that it names");
  if (!root && group.getNumResults() != 1)
    return group.emitOpError("has several results and no root to tie them together");
  if (!root)
    return Domain(graph::getShape(group.getResult(0)));

  if (group.getRoot() == RootKind::Custom)
    return failed(checkCustomGroup(group)) ? FailureOr<Domain>() : Domain(root);
  if (ordersRows(group.getRoot()) && listOrderingSchedules(root).empty())
    return root->emitOpError("has rows that are too long for one block");
  if (isa<graph::SampleOp>(root) &&
      graph::getShape(root->getOperand(0)).back().getMax() > maxSampleLength)
    return root->emitError("cannot sample from more than ") << maxSampleLength << " logits";

  Domain domain(root);
  auto isAnchored = [&](Value value) { return domain.lookup(value); };
  Operation *yield = group.getBody()->getTerminator();
  RowStatistics statistics = domain.splitsColumns ? RowStatistics::find(root) : RowStatistics();
  for (Operation *op = root->getNextNode(); op != yield; op = op->getNextNode()) {
    if (llvm::is_contained({statistics.mean, statistics.power}, op->getResult(0)))
      continue;
    if ((classifyRoot(op) || llvm::any_of(op->getOperands(), isAnchored)) && !domain.tryAnchor(op))
      return op->emitOpError("needs elements that its kernel's root leaves in other threads");
  }
  if (!llvm::all_of(yield->getOperands(), isAnchored))
    return group.emitOpError("has a result that does not depend on its root");
  return domain;
}

const Anchor *Domain::lookup(Value value) const {
  auto found = anchors.find(value);
  return found == anchors.end() ? nullptr : &found->second;
}

/// Whether each byte of the 4-bit `value` comes from two adjacent lanes of one thread.
static bool fillsBytes(const Domain &domain, Value value, const Anchor &anchor) {
  if (domain.getShape().empty() || anchor.paired.size() > 1)
    return false;
  Expr lane = domain.getVariables().back(), count = domain.getShape().back();
  bool paired = !anchor.paired.empty();
  if (anchor.span != ColumnSpan()) {
    lane = domain.getColumnVariable(anchor.span, paired);
    count = floorDiv(anchor.span.count, paired ? 2 : 1);
  }
  Expr address =
      linearize(paired ? anchor.paired[0].coordinates : anchor.coordinates, graph::getShape(value));
  Expr byte = Expr::variable("byte", floorDiv(count, 2)), low = address.substitute(lane, 2 * byte);
  return count.isMultipleOf(2) && low.isMultipleOf(2) &&
         address.substitute(lane, 2 * byte + 1) == low + 1;
}

bool Domain::tryAnchor(Operation *op) {
  std::optional<Anchor> anchor = findAnchor(op);
  auto isValid = [](const auto &held) {
    return llvm::all_of(held.coordinates, std::mem_fn(&Expr::isValid));
  };
  if (!anchor || !isValid(*anchor) || !llvm::all_of(anchor->paired, isValid))
    return false;
  if (hasNibbles(op->getResult(0)) && (isOrdering || !fillsBytes(*this, op->getResult(0), *anchor)))
    return false;
  widestBlock = std::max(widestBlock, anchor->block);
  anchors[op->getResult(0)] = std::move(*anchor);
  return true;
}

std::optional<Anchor> Domain::findAnchor(Operation *op) const {
  auto isPaired = [&](Value value) { return lookup(value) && !lookup(value)->paired.empty(); };
  auto isPerBlock = [&](Value value) { return lookup(value) && lookup(value)->block; };
  if (splitsColumns && !isa<graph::ReduceOp>(op) && llvm::none_of(op->getOperands(), isPerBlock) &&
      (isa<graph::SliceOp, graph::ConcatOp>(op) || llvm::any_of(op->getOperands(), isPaired)))
    return anchorColumns(op);
  const Anchor *shared = nullptr;
  for (Value operand : op->getOperands())
    if (const Anchor *anchor = lookup(operand)) {
      if (shared && *shared != *anchor)
        return std::nullopt;
      shared = anchor;
    }
  if (!shared)
    return std::nullopt;
  if (graph::isElementwise(op))
    return *shared;
  // The positions that a root finds are mostly wanted for what lies there.
  if (auto gather = dyn_cast<graph::GatherOp>(op);
      gather && isOrdering && !lookup(gather.getInput()))
    return *shared;
  if (graph::isRearrangement(op))
    return Anchor{graph::mapToResult(op, shared->coordinates),
                  shared->perRow,
                  shared->span,
                  {},
                  shared->block};
  if (auto broadcast = dyn_cast<graph::BroadcastOp>(op); broadcast && shared->block)
    return anchorBlockBroadcast(broadcast, *shared);
  if (auto broadcast = dyn_cast<graph::BroadcastOp>(op); broadcast && shared->perRow)
    return anchorBroadcast(broadcast, *shared);
  if (reducesRows && !shared->perRow && !shared->block && classifyRoot(op) == RootKind::Row)
    if (std::optional<Anchor> reduced = anchorReduction(op, *shared))
      return reduced;
  if (auto reduce = dyn_cast<graph::ReduceOp>(op))
    return anchorBlockReduction(reduce, *shared);
  return std::nullopt;
}

Exprs Domain::spreadColumn(ArrayRef<Expr> extents) const {
  return reshapeCoordinates(getVariables().drop_front(columnAxis),
                            getShape().drop_front(columnAxis), extents);
}

std::optional<Anchor> Domain::anchorReduction(Operation *op, const Anchor &operand) const {
  Exprs operandShape = graph::getShape(op->getOperand(0));
  size_t rowAxis = getRowAxis(op);
  ArrayRef<Expr> extents = ArrayRef(operandShape).drop_front(rowAxis);
  ArrayRef<Expr> coordinates = operand.coordinates;
  if (product(extents) != getColumns())
    return std::nullopt;
  // The root's own operand is in place by definition, even if it is empty.
  if (!anchors.empty() && coordinates.drop_front(rowAxis) != ArrayRef(spreadColumn(extents)))
    return std::nullopt;
  for (const Expr &coordinate : coordinates.take_front(rowAxis))
    for (const Expr &column : getVariables().drop_front(columnAxis))
      if (coordinate.dependsOn(column))
        return std::nullopt;
  if (!isa<graph::ReduceOp>(op))
    return operand;
  Anchor result = {Exprs(coordinates.take_front(rowAxis)), /*perRow=*/getColumns() != 1};
  result.coordinates.resize(coordinates.size());
  return result;
}

std::optional<Anchor> Domain::anchorBroadcast(graph::BroadcastOp op, const Anchor &operand) const {
  // It must repeat each row's value along trailing axes that together are as long as a row.
  Exprs from = graph::getShape(op.getInput()), to = graph::getShape(op.getType());
  Anchor result = {operand.coordinates};
  result.coordinates.insert(result.coordinates.begin(), to.size() - from.size(), 0);
  from.insert(from.begin(), to.size() - from.size(), 1);
  size_t axis = std::mismatch(from.begin(), from.end(), to.begin()).first - from.begin();
  ArrayRef<Expr> row = ArrayRef(to).drop_front(axis);
  if (product(ArrayRef(from).drop_front(axis)) != 1 || product(row) != getColumns())
    return std::nullopt;
  result.coordinates.truncate(axis);
  llvm::append_range(result.coordinates, spreadColumn(row));
  return result;
}
