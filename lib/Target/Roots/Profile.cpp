// Follows a group's index maps from its results to its buffers, as the tiler will.

#include "ridgeline/Target/Roots/Profile.h"

#include "ridgeline/Dialect/Graph/IndexMaps.h"
#include "ridgeline/Support/Indexing.h"
#include "ridgeline/Target/Roots/ElementBits.h"
#include "ridgeline/Target/Roots/Storage.h"
#include "ridgeline/Target/Roots/Windows.h"

#include "llvm/ADT/SetVector.h"

using namespace mlir;
using namespace ridgeline;
using graph::getShape;
using kernel::GroupOp;
using Role = Access::Role;
using Sources = llvm::SmallSetVector<Value, 4>;

/// Indices that come from data are taken to be this far apart, so that no two share a sector.
static constexpr int64_t gatherDistance = 32;

static int64_t countElements(Value tensor) {
  return graph::getElementCount(tensor).getTypical();
}

/// `address` where `variable` is 1 and all other variables are 0.
static Expr sampleAtUnit(const Expr &address, const Expr &variable) {
  return address.substitute([&](const Atom &leaf) {
    bool isUnit = variable.asAtom() && leaf == *variable.asAtom();
    return leaf.kind == Atom::Kind::Variable ? std::optional<Expr>(isUnit) : std::nullopt;
  });
}

/// The values that reach the result of a plain loop through elementwise ops and reshapes alone.
static Sources findSources(GroupOp group) {
  DenseSet<Operation *> inPlace = {group.getBody()->getTerminator()};
  Sources sources;
  for (Operation &op : llvm::reverse(group.getBody()->without_terminator())) {
    if (!llvm::all_of(op.getUsers(), [&](Operation *user) { return inPlace.contains(user); }) ||
        graph::getElementCount(op.getResult(0)) != graph::getElementCount(group.getResult(0)))
      continue;
    if (graph::isElementwise(&op) || isa<graph::ReshapeOp>(op))
      inPlace.insert(&op);
    else if (!isa<graph::BroadcastOp>(op))
      sources.insert(op.getResult(0));
  }
  return sources;
}

namespace {
class Walk {
public:
  Walk(Profile &profile, const Domain &domain, const Sources &sources)
      : profile(profile), domain(domain), sources(sources),
        point(profile.shape == domain.getShape() ? Exprs(domain.getVariables())
                                                 : makeVariables("i", profile.shape)),
        taps(makeVariables("t", profile.window)) {}

  void visitResult(OpResult result, Value value) {
    const Anchor *anchor = domain.lookup(value);
    Exprs at = anchor ? anchor->coordinates : reshapePoint(value);
    Access store = {.role = Role::Store};
    if (anchor && anchor->perRow)
      store.share /= std::max<int64_t>(domain.getColumns().getTypical(), 1);
    if (anchor && anchor->block)
      store.share /= anchor->block;
    record(result, at, store);
    visit(value, at, {});
  }

private:
  Exprs reshapePoint(Value value) const {
    return reshapeCoordinates(point, profile.shape, getShape(value));
  }
  /// `access` holds what the route so far says about the loads at its end.
  void visit(Value value, Exprs at, Access access);
  void visitOperands(Operation *op, Exprs at, Access access);
  void visitGather(graph::GatherOp op, const Exprs &at, const Access &access);
  void record(Value buffer, const Exprs &at, Access access);

  Profile &profile;
  const Domain &domain;
  const Sources &sources;
  Exprs point, taps;
  DenseMap<Value, SmallVector<Exprs, 0>> visited;
};
} // namespace

void Walk::record(Value buffer, const Exprs &at, Access access) {
  Expr address = linearize(at, getStorageShape(buffer));
  if (!address.isValid())
    address = 0;
  access.buffer = buffer;
  access.offset = sampleAtUnit(address, /*variable=*/0);
  for (const Expr &variable : llvm::concat<const Expr>(point, taps)) {
    access.strides.push_back(sampleAtUnit(address, variable) - access.offset);
    access.typicalStrides.push_back(access.strides.back().getTypical());
  }
  profile.accesses.push_back(std::move(access));
}

void Walk::visit(Value value, Exprs at, Access access) {
  if (const Anchor *anchor = domain.lookup(value))
    at = anchor->coordinates;
  if (sources.contains(value)) {
    at = reshapePoint(value);
    access.source = value;
  }
  if (graph::getElementCount(value) == 0 || llvm::is_contained(visited[value], at))
    return;
  visited[value].push_back(at);
  Operation *op = value.getDefiningOp();
  // A load's share of the arithmetic is its conversion.
  (access.role == Role::Load ? profile.pointWork : profile.windowWork) +=
      op ? getElementWork(op) : 1;
  if (op)
    visitOperands(op, std::move(at), std::move(access));
  else
    record(value, at, std::move(access));
}

void Walk::visitOperands(Operation *op, Exprs at, Access access) {
  if (graph::isView(op))
    return visit(op->getOperand(0), graph::mapToOperand(op, at), access);
  if (auto gather = dyn_cast<graph::GatherOp>(op))
    return visitGather(gather, at, access);
  if (classifyRoot(op) == kernel::RootKind::Row) {
    auto norm = dyn_cast<graph::NormOp>(op);
    if (!domain.lookup(op->getResult(0))->block)
      profile.reductions += isa<graph::SoftmaxOp>(op) || (norm && norm.getCentered()) ? 2 : 1;
    return visit(op->getOperand(0), point, access);
  }
  if (ordersRows(classifyRoot(op)) || classifyRoot(op) == kernel::RootKind::Sample) {
    for (Value operand : op->getOperands()) {
      Exprs coordinates = at;
      coordinates.resize(getShape(operand).size());
      visit(operand, coordinates, {.role = Role::Input});
    }
    return;
  }
  if (classifyRoot(op)) {
    SmallVector<Exprs, 2> operands = mapWindowToOperands(op, at, taps);
    // A chunk of filters loads the channels of its groups as one run.
    if (auto conv = dyn_cast<graph::ConvOp>(op); conv && conv.getGroups() > 1)
      operands[0].back() = at.back();
    for (auto [index, coordinates] : llvm::enumerate(operands))
      visit(op->getOperand(index), coordinates, {.role = index == 0 ? Role::Input : Role::Filter});
    return;
  }

  auto visitPart = [&](Value part) {
    Access partial = access;
    partial.share *=
        std::min(countElements(part) / std::max<double>(countElements(op->getResult(0)), 1), 1.0);
    visit(part, at, partial);
  };
  if (auto pad = dyn_cast<graph::PadOp>(op)) {
    for (auto [coordinate, low] : llvm::zip_equal(at, pad.getLow()))
      coordinate = coordinate - low;
    visitPart(pad.getInput());
  } else if (auto concat = dyn_cast<graph::ConcatOp>(op)) {
    for (Value part : concat.getInputs()) {
      visitPart(part);
      at[concat.getAxis()] += -getShape(part)[concat.getAxis()];
    }
  } else {
    for (Value operand : op->getOperands())
      visit(operand, at, access);
  }
}

void Walk::visitGather(graph::GatherOp op, const Exprs &at, const Access &access) {
  Exprs source;
  auto next = op.getIndices().begin();
  for (int64_t axis : op.getAxisMap()) {
    if (axis >= 0) {
      source.push_back(at[axis]);
      continue;
    }
    Value indices = *next++;
    visit(indices, at, access);
    Exprs index = at;
    for (; graph::isView(indices.getDefiningOp()); indices = indices.getDefiningOp()->getOperand(0))
      index = graph::mapToOperand(indices.getDefiningOp(), index);
    source.push_back(gatherDistance * linearize(index, getShape(indices)));
  }
  visit(op.getInput(), source, access);
}

/// Adds up the arithmetic, and the distinct bytes: a lookup touches little of its table.
static void countTotals(GroupOp group, Profile &profile) {
  DenseMap<Value, int64_t> needed;
  for (Value result : group.getBody()->getTerminator()->getOperands())
    needed[result] = countElements(result);
  for (Operation &op : llvm::reverse(group.getBody()->without_terminator())) {
    int64_t steps = needed[op.getResult(0)] * product(getWindow(&op)).getTypical();
    profile.flops += steps * getElementWork(&op);
    for (OpOperand &use : op.getOpOperands()) {
      int64_t &count = needed[use.get()];
      count = std::min(count + std::min(steps, countElementsRead(use)), countElements(use.get()));
    }
  }
  for (Value argument : group.getBody()->getArguments())
    profile.bytes += llvm::divideCeilSigned(needed[argument] * getElementBits(argument), 8);
  for (Type type : group.getResultTypes())
    profile.bytes += graph::getByteCount(type).getTypical();
}

/// The axes along which the largest load behind `source` is contiguous, if the last is not one.
static SmallVector<size_t> findReadAxes(const Profile &profile, Value source) {
  const Access *largest = nullptr;
  for (const Access &access : profile.accesses)
    if (access.source == source &&
        (!largest || graph::getElementCount(access.buffer).getMax() >
                         graph::getElementCount(largest->buffer).getMax()))
      largest = &access;
  SmallVector<size_t> axes;
  Expr run = 1;
  bool isLast = true;
  for (size_t axis = profile.shape.size(); largest && axis-- > 0;) {
    const Expr &stride = largest->strides[axis];
    if (profile.shape[axis] == 1)
      continue;
    if (std::exchange(isLast, false) && (stride == 0 || stride == 1))
      break;
    if (stride == run) {
      axes.insert(axes.begin(), axis);
      run *= profile.shape[axis];
    } else if (!axes.empty()) {
      break;
    }
  }
  return axes;
}

static std::optional<Transposition> findTransposition(GroupOp group, const Profile &profile,
                                                      const Sources &sources) {
  Transposition found;
  for (Value source : sources) {
    SmallVector<size_t> axes = findReadAxes(profile, source);
    if (found.values.empty())
      found.readAxes = axes;
    if (!axes.empty() && axes.back() == found.readAxes.back())
      found.values.push_back(source);
  }
  if (found.values.empty())
    return std::nullopt;
  size_t rank = profile.shape.size();
  found.writtenAxes =
      llvm::to_vector(llvm::seq(group.getPadded() ? rank - 1 : found.readAxes.back() + 1, rank));
  return found;
}

Profile::Profile(GroupOp group, const Domain &domain) : shape(domain.getShape()) {
  Sources sources;
  if (Operation *root = findRoot(group); !root)
    sources = findSources(group);
  else if (group.getRoot() != kernel::RootKind::Row)
    window = getWindow(root);
  for (Value source : llvm::reverse(sources))
    if (getShape(source).size() >= shape.size())
      shape = getShape(source);

  Walk walk(*this, domain, sources);
  for (auto [result, value] : llvm::zip(group.getResults(), group.getBody()->back().getOperands()))
    walk.visitResult(result, value);
  countTotals(group, *this);
  transposition = findTransposition(group, *this, sources);
}

Exprs Profile::getExtents(ArrayRef<size_t> axes) const {
  return llvm::map_to_vector<4>(axes, [&](size_t axis) {
    return axis < shape.size() ? shape[axis] : window[axis - shape.size()];
  });
}

const Profile &Domain::getProfile(GroupOp group) const {
  if (!profile)
    profile = std::make_shared<const Profile>(group, *this);
  return *profile;
}
