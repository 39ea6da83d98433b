// Rules for operators that write at coordinates that come from data.
//
// Each is turned inside out. The updates are sorted by the slot that they go to, each slot searches
// for its last update, and the result gathers from the data and the updates together. So nothing
// races, and updates of one slot take effect in their order.

#include "Rules/Orders.h"
#include "ridgeline/Dialect/Graph/ElementExpr.h"
#include "ridgeline/Support/Indexing.h"

using namespace ridgeline;
using namespace ridgeline::importer;

/// `indices` as `int32` from 0 to `extent` - 1. Looking them up in a list of those numbers costs no
/// load, and wraps and checks them as for any gather.
static Value checkIndices(Node &node, Value indices, const Expr &extent) {
  return node.take(node.iota(extent, node.builder.getI32Type()), 0, indices);
}

/// Each element of `data` where `sources` is less than its extent along `axis`, and else one of
/// `updates`, whose positions follow on from there.
static Value pick(Node &node, Value data, Value updates, int64_t axis, Value sources) {
  Integers axisMap = listAxes(0, getRank(data));
  axisMap[axis] = -1;
  return node.gather(node.concat({data, updates}, axis), sources, axisMap, getShape(data));
}

/// For each update, in sorted order: its slot's element, reduced with the updates up to this one.
static Value reduceUpdates(Node &node, StringRef reduction, Value dataRows, Value updateRows,
                           const Sorted &slots) {
  // Booleans are added by `or`, and multiplied by `and`.
  bool isLogic = hasBooleans(dataRows);
  auto [kind, step] = reduction == "add" && !isLogic ? std::pair(ReduceKind::Sum, BinaryKind::Add)
                      : reduction == "mul"           ? std::pair(ReduceKind::Prod, BinaryKind::Mul)
                      : reduction == "min"           ? std::pair(ReduceKind::Min, BinaryKind::Min)
                                                     : std::pair(ReduceKind::Max, BinaryKind::Max);
  Exprs shape = getShape(updateRows);
  auto gather = [&](Value rows, Value positions) {
    return node.widen(toNumbers(
        node, graph::createRowGather(getBuilder(node), rows, node.broadcast(positions, shape))));
  };
  Value totals = node.create<graph::ScanOp>(kind, gather(updateRows, slots.order),
                                            node.broadcast(slots.values, shape));
  return node.cast(node.binary(step, gather(dataRows, slots.values), totals),
                   getElementType(dataRows));
}

static StringRef getReduction(Node &node) {
  return node.has("reduction") ? node.getChoice("reduction", {"none", "add", "mul", "max", "min"})
                               : "none";
}

/// `data` and `updates` differ only along `axis`. `slots` are checked indices along it, or -1 for
/// nowhere, and broadcast to the updates.
static Value scatter(Node &node, Value data, int64_t axis, Value slots, Value updates) {
  expectOneType(data, updates);
  StringRef reduction = getReduction(node);
  graph::Builder builder = getBuilder(node);
  Type i32 = node.builder.getI32Type();
  int64_t last = getRank(data) - 1;
  Expr extent = getShape(data)[axis];
  auto toRows = [&](Value value) { return node.moveAxis(value, axis, last); };
  Sorted sorted = sortRows(node, toRows(slots));
  Value slot = node.broadcast(node.iota(extent, i32), graph::withRowLength(sorted.order, extent));

  // The update before `end` is the slot's last, if it has any.
  Value end = graph::createSearch(builder, sorted.values, node.add(slot, 1));
  auto getBeforeEnd = [&](Value rows) {
    return graph::createRowGather(builder,
                                  graph::prependToRows(builder, rows, node.scalar(-1, i32)), end);
  };
  Value isUpdated = node.compare(CompareKind::Eq, getBeforeEnd(sorted.values), slot);
  Value update = reduction == "none" ? getBeforeEnd(sorted.order) : node.sub(end, 1);
  if (reduction != "none")
    updates = node.moveAxis(reduceUpdates(node, reduction, toRows(data), toRows(updates), sorted),
                            last, axis);
  Value sources = node.select(isUpdated, node.add(update, extent), slot);
  return pick(node, data, updates, axis, node.moveAxis(sources, last, axis));
}

static Value importScatterElements(Node &node) {
  Value data = node.input(0), indices = node.input(1);
  expectRank(indices, getRank(data), getRank(data));
  int64_t axis = node.getAxis(data);
  Exprs shape = getShape(data), given = getShape(indices), none(shape.size()), missing = none;
  Value updates = node.conform(node.input(2), given, "its updates");
  for (int64_t other = 0; other < getRank(data); ++other)
    if (other != axis) {
      node.requireAtMost(given[other], shape[other], "an extent of the indices");
      missing[other] = shape[other] - given[other];
    }
  Value slots = node.pad(checkIndices(node, indices, shape[axis]), -1, none, missing);
  return scatter(node, data, axis, slots, node.pad(updates, 0, none, missing));
}

/// Whether each of `tuples` holds its own coordinates, as when PyTorch assigns to a whole slice.
static bool listsEverySlot(Value tuples, ArrayRef<Expr> slots) {
  if (ArrayRef(getShape(tuples)).drop_back() != slots)
    return false;
  Exprs at = join({makeVariables("i", slots), Expr(0)});
  return llvm::all_of(llvm::seq(slots.size()), [&](size_t axis) {
    at.back() = int64_t(axis);
    return graph::findElement(tuples, at) == at[axis];
  });
}

static Value importScatterND(Node &node) {
  Value data = node.input(0), tuples = expectIntegers(node.input(1));
  expectRank(tuples, 1);
  Exprs outer = getShape(tuples), shape = getShape(data);
  int64_t depth = outer.pop_back_val().asConstant().value_or(-1);
  if (depth < 0 || depth > getRank(data))
    fail("the indices {} do not fit the data {}", describe(tuples), describe(data));
  ArrayRef<Expr> indexed = ArrayRef(shape).take_front(depth);
  ArrayRef<Expr> inner = ArrayRef(shape).drop_front(depth);
  Value updates = node.conform(node.input(2), join({outer, inner}), "its updates");
  if (listsEverySlot(tuples, indexed) && getReduction(node) == "none") {
    expectOneType(data, updates);
    return updates;
  }

  Expr count = product(outer);
  tuples = node.reshape(tuples, {count, depth});
  Value slots = node.broadcast(node.scalar(0, node.builder.getI32Type()), {count, 1});
  for (auto [part, extent] : llvm::enumerate(indexed))
    slots = node.add(node.mul(slots, extent),
                     checkIndices(node, node.sliceAxis(tuples, 1, int64_t(part), 1), extent));
  Value slices = node.reshape(data, {product(indexed), product(inner)});
  updates = node.reshape(updates, {count, product(inner)});
  return node.reshape(scatter(node, slices, 0, slots, updates), shape);
}

/// The updates are adjacent, so a slot finds its own with a subtraction.
static Value importTensorScatter(Node &node) {
  Value cache = node.input(0), updates = node.input(1);
  int64_t axis = node.getAxis(cache), rank = getRank(cache);
  if (axis == 0)
    fail("its axis must not be that of the batch");
  expectRank(updates, rank, rank);
  Exprs shape = getShape(cache);
  Expr extent = shape[axis], count = shape[axis] = getShape(updates)[axis];
  updates = node.conform(updates, shape, "its updates");
  node.requireAtMost(count, extent, "the length of the update");

  Type i32 = node.builder.getI32Type();
  bool wraps = node.getChoice("mode", {"linear", "circular"}) == "circular";
  Value slot = node.alignTo(node.iota(extent, i32), axis, rank), offset = slot;
  if (node.hasInput(2)) {
    Value start = node.conform(expectIntegers(node.input(2)), shape.front(), "its write indices");
    Expr starts = wraps ? max(extent, 1) : max(extent - count, 0) + 1;
    // A negative remainder counts from the end, as wrapping needs. Otherwise it is a mistake.
    start = wraps ? node.binary(BinaryKind::Rem, start, starts)
                  : node.select(node.compare(CompareKind::Lt, start, 0), starts, start);
    offset = node.sub(slot, node.alignTo(checkIndices(node, start, starts), 0, rank));
    offset =
        node.select(node.compare(CompareKind::Lt, offset, 0), node.add(offset, extent), offset);
  }
  Value isUpdated = node.compare(CompareKind::Lt, offset, count);
  return pick(node, cache, updates, axis, node.select(isUpdated, node.add(offset, extent), slot));
}

static Exprs getUnpooledShape(Node &node) {
  Exprs shape = getShape(node.input());
  size_t rank = shape.size() - 2;
  auto getList = [&](StringRef name, size_t count, int64_t least) {
    Integers list = node.has(name) ? Integers(node.getInts(name)) : Integers(count, least);
    if (list.size() != count ||
        llvm::any_of(list, [&](int64_t entry) { return entry < least || entry > maxElements; }))
      fail("its {} needs {} entries from {} to {}", name, count, least, maxElements);
    return list;
  };
  Integers sizes = getList("kernel_shape", rank, 1), strides = getList("strides", rank, 1);
  Integers pads = getList("pads", 2 * rank, 0);
  for (size_t axis = 0; axis < rank; ++axis) {
    Expr &extent = shape[axis + 2];
    extent = (extent - 1) * strides[axis] + sizes[axis] - pads[axis] - pads[axis + rank];
    node.requireAtMost(0, extent, "an extent of the result");
  }
  if (!node.hasInput(2))
    return shape;
  Exprs given = node.getInputShape(2);
  if (given.size() != shape.size())
    fail("its output_shape has {} entries for {} axes", given.size(), shape.size());
  // A MaxPool's indices count in its input, whose shape this restores. Of those that no node
  // computes, nothing says so, and ONNX's reference and ONNX Runtime read them differently.
  if (Value indices = node.input(1); !indices.getDefiningOp() || graph::isConstant(indices))
    for (auto [wanted, plain] : llvm::zip(given, shape))
      node.requireEqual(wanted, plain,
                        "indices that no node computes are ambiguous with another output_shape "
                        "than the default");
  return given;
}

static Value importMaxUnpool(Node &node) {
  Value input = node.input();
  expectRank(input, 3);
  Exprs shape = getUnpooledShape(node);
  Value zeros = node.broadcast(node.scalar(0, getElementType(input)), shape);
  Value indices = node.flattenFrom(node.conform(node.input(1), getShape(input), "its indices"), 0);
  return node.reshape(scatter(node, node.flattenFrom(zeros, 0), 0,
                              checkIndices(node, indices, product(shape)),
                              node.flattenFrom(input, 0)),
                      shape);
}

ArrayRef<Rule> importer::getScatterRules() {
  constexpr StringRef lastWins = "Without a reduction, the last update of an element wins.";
  static const Rule rules[] = {
      {"Scatter", 9, importScatterElements, lastWins},
      {"ScatterElements", 11, importScatterElements, lastWins},
      {"ScatterND", 11, importScatterND, lastWins},
      {"TensorScatter", 24, importTensorScatter},
      {"MaxUnpool", 9, importMaxUnpool,
       "Indices count in `output_shape`. If they are an input or a constant, it must be the "
       "default."},
  };
  return rules;
}
