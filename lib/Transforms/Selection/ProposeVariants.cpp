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

struct Stop {
  Point point;
  bool isBend = false;
};

/// The way from the typical dimensions to one end of the size's range.
class Way {
public:
  Way(const Expr &size, ArrayRef<Follower> followers, int64_t Symbol::*end);

  /// Their sizes move steadily away from the typical one.
  SmallVector<Stop> listStops() const;

private:
  /// How many times the size has been multiplied, or divided, by `sizeRatio`.
  double getDistance(const Point &point) const;
  std::optional<Point> findBend(const Follower &follower) const;
  Point addFollowers(const Point &leaders) const;

  Expr size;
  ArrayRef<Follower> followers;
  /// Of the size's own symbols.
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

double Way::getDistance(const Point &point) const {
  auto scale = [](const Expr &expr) { return std::log(std::max<int64_t>(expr.getTypical(), 1)); };
  double distance = scale(graph::replaceSymbols(size, point)) - scale(size);
  return (rises ? distance : -distance) / std::log(sizeRatio);
}

/// The first point at which `follower` is at its maximum, if that is on the way.
std::optional<Point> Way::findBend(const Follower &follower) const {
  auto isFull = [&](double share) {
    return follower.getValue(graph::interpolate(first, last, share)) >= double(follower.symbol.max);
  };
  if (isFull(0) || !isFull(1))
    return std::nullopt;
  double below = 0, above = 1;
  for (int step = 0; step < std::numeric_limits<double>::digits; ++step)
    (isFull((below + above) / 2) ? above : below) = (below + above) / 2;
  return graph::interpolate(first, last, above);
}

Point Way::addFollowers(const Point &leaders) const {
  Point point = leaders;
  for (const Follower &follower : followers)
    point.push_back(graph::withTypical(follower.symbol, follower.getValue(leaders)));
  return point;
}

/// Each bend is a stop, and the others are spread evenly between.
SmallVector<Stop> Way::listStops() const {
  double length = getDistance(last);
  int total = std::min<int>(std::lround(length), maxProposalsPerSide);
  if (total <= 0)
    return {};
  SmallVector<Stop> ends;
  for (const Follower &follower : followers)
    if (std::optional<Point> bend = findBend(follower))
      ends.push_back({*bend, /*isBend=*/true});
  llvm::stable_sort(ends, [&](const Stop &lhs, const Stop &rhs) {
    return getDistance(lhs.point) < getDistance(rhs.point);
  });
  ends.push_back({last});

  SmallVector<Stop> stops;
  const Point *start = &first;
  for (const Stop &end : ends) {
    double share = (getDistance(end.point) - getDistance(*start)) / length;
    int count = std::max<int>(std::lround(total * share), 1);
    for (int step = 1; step <= count; ++step)
      if (Point point = graph::interpolate(*start, end.point, double(step) / count);
          getDistance(point) > (stops.empty() ? 0 : getDistance(stops.back().point)))
        stops.push_back({addFollowers(point), end.isBend && point == end.point});
    start = &end.point;
  }
  return stops;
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
    SmallVector<Stop> stops = Way(size, followers, &Symbol::min).listStops();
    std::reverse(stops.begin(), stops.end());
    stops.append(Way(size, followers, &Symbol::max).listStops());
    llvm::erase_if(stops, [&](const Stop &stop) { return !isRunnable(model, types, stop.point); });
    if (stops.empty())
      return;

    model->setDiscardableAttr(graph::variantSizeAttrName,
                              graph::ExprAttr::get(&getContext(), size));
    for (const auto &[point, isBend] : stops) {
      func::FuncOp variant = model.clone();
      graph::replaceSymbols(variant, point);
      if (isBend)
        variant->setDiscardableAttr(graph::variantBendAttrName, UnitAttr::get(&getContext()));
      variant.setSymName(fmt::format("{}_at_{}", model.getSymName().str(),
                                     graph::getVariantSize(variant).getValue().getTypical()));
      getOperation().push_back(variant);
    }
  }
};
} // namespace
