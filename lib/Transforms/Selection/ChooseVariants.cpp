// Keeps the proposed variants that are worth their code and weights, and draws the lines between
// them. Each proposal's own size serves as a point at which the others are priced.

#include "Chooser.h"

#include "ridgeline/Dialect/Graph/Builder.h"
#include "ridgeline/Dialect/Graph/ConstantTable.h"
#include "ridgeline/Dialect/Graph/Variants.h"
#include "ridgeline/Transforms/Selection/Passes.h"

#include "mlir/Dialect/Func/IR/FuncOps.h"
#include "mlir/IR/BuiltinOps.h"

#include <cmath>

namespace ridgeline {
#define GEN_PASS_DEF_CHOOSEVARIANTSPASS
#include "ridgeline/Transforms/Selection/Passes.h.inc"
} // namespace ridgeline

using namespace mlir;
using namespace ridgeline;
using namespace ridgeline::selection;
using kernel::GroupOp;

/// A smaller gain is within the cost model's own error.
static constexpr double minSpeedup = 1.08;
/// What all further variants together may add to the weights of the typical one.
static constexpr double maxExtraWeightShare = 0.015;

namespace {
struct Proposal {
  func::FuncOp function;
  Expr size;
  /// The cheapest of each group, and their total time.
  std::vector<Schedule> schedules;
  double microseconds = 0;
  /// Once it is kept: its time at the point of each proposal.
  std::vector<double> microsecondsAt;
  bool isOpen = true;

  bool isKept() const { return !microsecondsAt.empty(); }
};

class Choice {
public:
  explicit Choice(const Gpu &gpu) : gpu(gpu) {}

  /// The first of `functions` is the typical one.
  LogicalResult run(ArrayRef<func::FuncOp> functions, unsigned most);

private:
  LogicalResult add(func::FuncOp function);
  LogicalResult keep(Proposal &proposal);
  Proposal *findMostWanted();
  int64_t findLimit(size_t lower, size_t upper) const;
  void rewrite();

  const Gpu &gpu;
  /// In rising order of size.
  std::vector<Proposal> proposals;
};
} // namespace

/// The bytes of the weights of `function` that were not yet in `table`.
static double addWeights(func::FuncOp function, graph::ConstantTable &table) {
  double bytes = 0;
  for (GroupOp group : function.getOps<GroupOp>())
    for (Value operand : group.getOperands())
      if (graph::isConstant(operand) && table.insert(operand).second)
        bytes += graph::getByteCount(operand.getType()).getMax();
  return bytes;
}

LogicalResult Choice::add(func::FuncOp function) {
  Proposal &proposal = proposals.emplace_back(function, graph::getVariantSize(function).getValue());
  for (GroupOp group : function.getOps<GroupOp>()) {
    FailureOr<Chooser> chooser = Chooser::create(group, gpu);
    if (failed(chooser))
      return failure();
    Candidate best = chooser->rank().front();
    proposal.schedules.push_back(best.schedule);
    proposal.microseconds += best.cost.microseconds;
  }
  return success();
}

LogicalResult Choice::keep(Proposal &proposal) {
  proposal.isOpen = false;
  OwningOpRef<func::FuncOp> moved = proposal.function.clone();
  for (const Proposal &point : proposals) {
    graph::replaceSymbols(*moved,
                          graph::getSymbols(func::FuncOp(point.function).getArgumentTypes()));
    double &total = proposal.microsecondsAt.emplace_back();
    for (auto [group, schedule] : llvm::zip_equal(moved->getOps<GroupOp>(), proposal.schedules)) {
      FailureOr<Chooser> chooser = Chooser::create(group, gpu);
      if (failed(chooser))
        return failure();
      total += chooser->price(schedule).microseconds;
    }
  }
  return success();
}

/// The open proposal that gains most over the best kept one at its own point, if that is enough.
Proposal *Choice::findMostWanted() {
  Proposal *wanted = nullptr;
  double greatest = minSpeedup;
  for (auto [point, proposal] : llvm::enumerate(proposals)) {
    double speedup = INFINITY;
    for (const Proposal &other : proposals)
      if (other.isKept())
        speedup = std::min(speedup, other.microsecondsAt[point] / proposal.microseconds);
    if (proposal.isOpen && speedup > greatest)
      std::tie(wanted, greatest) = std::pair(&proposal, speedup);
  }
  return wanted;
}

/// The size up to which the lower of two kept neighbours runs: midway, on a logarithmic scale,
/// between the last point at which it is the faster and the next.
int64_t Choice::findLimit(size_t lower, size_t upper) const {
  size_t last = lower;
  while (last + 1 < upper &&
         proposals[lower].microsecondsAt[last + 1] <= proposals[upper].microsecondsAt[last + 1])
    ++last;
  int64_t below = proposals[last].size.getTypical(), above = proposals[last + 1].size.getTypical();
  return std::max(below, std::min(int64_t(std::sqrt(double(below) * double(above))), above - 1));
}

void Choice::rewrite() {
  SmallVector<size_t> kept;
  for (auto [index, proposal] : llvm::enumerate(proposals)) {
    if (proposal.isKept())
      kept.push_back(index);
    else
      proposal.function.erase();
  }
  if (kept.size() == 1)
    proposals[kept.front()].function->removeDiscardableAttr(graph::variantSizeAttrName);
  for (auto [lower, upper] : llvm::zip(kept, llvm::drop_begin(kept))) {
    func::FuncOp function = proposals[lower].function;
    function->setDiscardableAttr(graph::variantLimitAttrName,
                                 Builder(function).getI64IntegerAttr(findLimit(lower, upper)));
  }
}

LogicalResult Choice::run(ArrayRef<func::FuncOp> functions, unsigned most) {
  for (func::FuncOp function : functions)
    if (failed(add(function)))
      return failure();
  llvm::stable_sort(proposals, [](const Proposal &lhs, const Proposal &rhs) {
    return lhs.size.getTypical() < rhs.size.getTypical();
  });
  graph::ConstantTable weights;
  double spareBytes = maxExtraWeightShare * addWeights(functions.front(), weights);
  Proposal *next = &*llvm::find_if(
      proposals, [&](const Proposal &proposal) { return proposal.function == functions.front(); });
  for (unsigned kept = 0; next && kept < std::max(most, 1u); next = findMostWanted()) {
    graph::ConstantTable widened = weights;
    double bytes = addWeights(next->function, widened);
    if (bytes > spareBytes) {
      next->isOpen = false;
      continue;
    }
    weights = std::move(widened);
    spareBytes -= bytes;
    ++kept;
    if (failed(keep(*next)))
      return failure();
  }
  rewrite();
  return success();
}

namespace {
struct ChooseVariants : ridgeline::impl::ChooseVariantsPassBase<ChooseVariants> {
  using ChooseVariantsPassBase::ChooseVariantsPassBase;

  void runOnOperation() override {
    SmallVector<func::FuncOp> functions(
        llvm::make_filter_range(getOperation().getOps<func::FuncOp>(), [](func::FuncOp function) {
          return bool(graph::getVariantSize(function));
        }));
    if (functions.empty())
      return;
    const Gpu *target = findGpu(gpu, getOperation());
    if (!target || failed(Choice(*target).run(functions, most)))
      signalPassFailure();
  }
};
} // namespace
