// Copies a model whose dimensions are wide, once for each of a few sizes across their range.

#include "ridgeline/Dialect/Graph/Variants.h"
#include "ridgeline/Transforms/Selection/Passes.h"

#include "mlir/Dialect/Func/IR/FuncOps.h"
#include "mlir/IR/BuiltinOps.h"
#include "llvm/ADT/MapVector.h"
#include "llvm/ADT/SetVector.h"

#include <cmath>
#include <fmt/format.h>

namespace ridgeline {
#define GEN_PASS_DEF_PROPOSEVARIANTSPASS
#include "ridgeline/Transforms/Selection/Passes.h.inc"
} // namespace ridgeline

using namespace mlir;
using namespace ridgeline;

/// Symbols, each with the typical value that a variant gives it.
using Point = SmallVector<Symbol>;

/// Neighbouring proposals differ in size by this factor, or by more if there would be too many.
static constexpr double sizeRatio = 4;
static constexpr int maxProposalsPerSide = 4;

/// The tensor types of `model`, each with the number of values that have it.
static llvm::MapVector<Type, int64_t> countTypes(func::FuncOp model) {
  llvm::MapVector<Type, int64_t> counts;
  for (Operation &op : model.front())
    for (Type type : op.getResultTypes())
      ++counts[type];
  return counts;
}

/// What the element counts of most tensors are multiples of, such as `batch * sequence`.
static Expr findSize(const llvm::MapVector<Type, int64_t> &types) {
  llvm::MapVector<Expr, int64_t, std::unordered_map<Expr, unsigned, ExprHash>> votes;
  for (auto [type, count] : types)
    if (Expr elements = product(graph::getShape(type));
        !elements.isConstant() && elements.isValid())
      votes[floorDiv(elements, elements.getKnownDivisor())] += count;
  return votes.empty() ? Expr(1) : llvm::max_element(votes, llvm::less_second())->first;
}

/// Whether the model accepts these dimensions, and has every tensor that it typically has.
static bool isRunnable(func::FuncOp model, const llvm::MapVector<Type, int64_t> &types,
                       const Point &point) {
  auto evaluate = [&](const Expr &expr) { return graph::replaceSymbols(expr, point).getTypical(); };
  for (graph::RequireOp require : model.getOps<graph::RequireOp>()) {
    int64_t lhs = evaluate(require.getLhs()), rhs = evaluate(require.getRhs());
    if (require.getRelation() == graph::Relation::Equal ? lhs != rhs : lhs > rhs)
      return false;
  }
  for (Type type : llvm::make_first_range(types))
    for (const Expr &extent : graph::getShape(type))
      if (evaluate(extent) < std::min<int64_t>(extent.getTypical(), 1))
        return false;
  return true;
}

namespace {
/// A symbol that is no part of the size, but that the model requires to be equal to, or at most,
/// something that moves with it. It keeps its typical share of that bound, as far as its range
/// goes.
struct Follower {
  Symbol symbol;
  Expr bound;

  double getValue(const Point &point) const {
    return double(symbol.typical) * double(graph::replaceSymbols(bound, point).getTypical()) /
           double(bound.getTypical());
  }
};

/// The way from the typical dimensions to one end of the size's range. A `share` of it is 0 to 1.
class Way {
public:
  Way(const Expr &size, ArrayRef<Follower> followers, int64_t Symbol::*end);

  /// Points whose sizes move steadily away from the typical one.
  SmallVector<Point> listPoints() const;

private:
  Point getPoint(double share) const;
  /// How many times the size has been multiplied, or divided, by `sizeRatio`.
  double getDistance(double share) const;
  std::optional<double> findBend(const Follower &follower) const;

  Expr size;
  ArrayRef<Follower> followers;
  Point first, last;
  bool rises;
};
} // namespace

static SmallVector<Follower> findFollowers(func::FuncOp model, const Expr &size) {
  Point leaders = graph::getSymbols(size), moving = leaders;
  SmallVector<Follower> followers;
  auto consider = [&](const Expr &bounded, const Expr &bound) {
    const Symbol *symbol = bounded.asSymbol();
    auto leads = [&](const Symbol &each) { return llvm::is_contained(leaders, each); };
    if (!symbol || symbol->typical == 0 || llvm::is_contained(moving, *symbol) ||
        bound.getTypical() <= 0 || llvm::none_of(graph::getSymbols(bound), leads))
      return;
    followers.push_back({*symbol, bound});
    moving.push_back(*symbol);
  };
  for (graph::RequireOp require : model.getOps<graph::RequireOp>()) {
    consider(require.getLhs(), require.getRhs());
    if (require.getRelation() == graph::Relation::Equal)
      consider(require.getRhs(), require.getLhs());
  }
  return followers;
}

Way::Way(const Expr &size, ArrayRef<Follower> followers, int64_t Symbol::*end)
    : size(size), followers(followers), first(graph::getSymbols(size)), last(first),
      rises(end == &Symbol::max) {
  for (Symbol &symbol : last)
    symbol.typical = symbol.*end;
}

Point Way::getPoint(double share) const {
  Point leaders = graph::interpolate(first, last, share), point = leaders;
  for (const Follower &follower : followers)
    point.push_back(graph::withTypical(follower.symbol, follower.getValue(leaders)));
  return point;
}

double Way::getDistance(double share) const {
  auto scale = [](const Expr &expr) { return std::log(std::max<int64_t>(expr.getTypical(), 1)); };
  double distance = scale(graph::replaceSymbols(size, getPoint(share))) - scale(size);
  return (rises ? distance : -distance) / std::log(sizeRatio);
}

/// The share from which `follower` stays at its maximum, if that is on the way.
std::optional<double> Way::findBend(const Follower &follower) const {
  auto isFull = [&](double share) {
    return follower.getValue(graph::interpolate(first, last, share)) >= double(follower.symbol.max);
  };
  if (isFull(0) || !isFull(1))
    return std::nullopt;
  double below = 0, above = 1;
  for (int step = 0; step < std::numeric_limits<double>::digits; ++step)
    (isFull((below + above) / 2) ? above : below) = (below + above) / 2;
  return above;
}

/// Each bend is a point, and the others are spread evenly between.
SmallVector<Point> Way::listPoints() const {
  double length = getDistance(1);
  int total = std::min<int>(std::lround(length), maxProposalsPerSide);
  if (total <= 0)
    return {};
  SmallVector<double> stops = {0, 1};
  for (const Follower &follower : followers)
    if (std::optional<double> bend = findBend(follower))
      stops.push_back(*bend);
  llvm::sort(stops);

  SmallVector<Point> points;
  double reached = 0;
  for (auto [from, to] : llvm::zip(stops, llvm::drop_begin(stops))) {
    int count = std::max<int>(std::lround(total * (to - from)), 1);
    for (int step = 1; step <= count; ++step)
      if (double share = std::lerp(from, to, double(step) / count); getDistance(share) > reached) {
        points.push_back(getPoint(share));
        reached = getDistance(share);
      }
  }
  return points;
}

namespace {
struct ProposeVariants : ridgeline::impl::ProposeVariantsPassBase<ProposeVariants> {
  void runOnOperation() override {
    auto models = getOperation().getOps<func::FuncOp>();
    // The parts of a program get no variants.
    if (models.empty() || !llvm::hasSingleElement(*getOperation().getBody()) ||
        (*models.begin()).isExternal())
      return;
    func::FuncOp model = *models.begin();
    llvm::MapVector<Type, int64_t> types = countTypes(model);
    Expr size = findSize(types);
    SmallVector<Follower> followers = findFollowers(model, size);
    SmallVector<Point> points = Way(size, followers, &Symbol::min).listPoints();
    std::reverse(points.begin(), points.end());
    points.append(Way(size, followers, &Symbol::max).listPoints());
    llvm::erase_if(points, [&](const Point &point) { return !isRunnable(model, types, point); });
    if (points.empty())
      return;

    model->setDiscardableAttr(graph::variantSizeAttrName,
                              graph::ExprAttr::get(&getContext(), size));
    for (const Point &point : points) {
      func::FuncOp variant = model.clone();
      graph::replaceSymbols(variant, point);
      variant.setSymName(fmt::format("{}_at_{}", model.getSymName().str(),
                                     graph::getVariantSize(variant).getValue().getTypical()));
      getOperation().push_back(variant);
    }
  }
};
} // namespace
