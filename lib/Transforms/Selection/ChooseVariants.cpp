// Keeps the proposed variants that are worth their code and weights, and draws the lines between
// them. Each proposal's own size serves as a point at which the others are priced.

#include "Quote.h"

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
/// A model may spend most of its time exactly at a bend, so there less will do.
static constexpr double minSpeedupAtBend = 1.01;
/// How often the search for the line between two variants halves the way between two points.
static constexpr int limitSteps = 8;
/// What all further variants together may add to the weights of the typical one.
static constexpr double maxExtraWeightShare = 0.015;

namespace {
struct Proposal {
  func::FuncOp function;
  Expr size;
  SmallVector<Symbol> point;
  bool isBend;
  Quote quote;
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
  Proposal *findMostWanted(bool prefersBends);
  FailureOr<int64_t> findLimit(size_t lower, size_t upper);
  LogicalResult rewrite();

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
  FailureOr<Quote> quote = Quote::create(function, gpu);
  if (failed(quote))
    return failure();
  proposals.push_back({function, graph::getVariantSize(function).getValue(),
                       graph::getSymbols(function.getArgumentTypes()),
                       bool(function->removeDiscardableAttr(graph::variantBendAttrName)),
                       std::move(*quote)});
  return success();
}

LogicalResult Choice::keep(Proposal &proposal) {
  proposal.isOpen = false;
  for (const Proposal &other : proposals) {
    FailureOr<double> microseconds = proposal.quote.priceAt(other.point);
    if (failed(microseconds))
      return failure();
    proposal.microsecondsAt.push_back(*microseconds);
  }
  return success();
}

/// The open proposal that gains most over the best kept one at its own point, if that is enough.
Proposal *Choice::findMostWanted(bool prefersBends) {
  Proposal *wanted = nullptr;
  double greatest = minSpeedup;
  for (auto [point, proposal] : llvm::enumerate(proposals)) {
    if (!proposal.isOpen)
      continue;
    double speedup = INFINITY;
    for (const Proposal &other : proposals)
      if (other.isKept())
        speedup = std::min(speedup, other.microsecondsAt[point] / proposal.quote.getMicroseconds());
    if (prefersBends && proposal.isBend && speedup > minSpeedupAtBend)
      return &proposal;
    if (speedup > greatest)
      std::tie(wanted, greatest) = std::pair(&proposal, speedup);
  }
  return wanted;
}

/// The size up to which the lower of two kept neighbours runs. Prices jump where a size outgrows a
/// tile, so this searches between the last point at which the lower is the faster and the next.
FailureOr<int64_t> Choice::findLimit(size_t lower, size_t upper) {
  size_t last = lower;
  while (last + 1 < upper &&
         proposals[lower].microsecondsAt[last + 1] <= proposals[upper].microsecondsAt[last + 1])
    ++last;
  const Proposal &from = proposals[last], &to = proposals[last + 1];
  int64_t below = from.size.getTypical(), above = to.size.getTypical();
  double share = 0.5;
  for (int step = 0; step < limitSteps && below + 1 < above; ++step) {
    SmallVector<Symbol> point = graph::interpolate(from.point, to.point, share);
    int64_t size = graph::replaceSymbols(from.size, point).getTypical();
    bool isBelow = size <= below;
    if (below < size && size < above) {
      FailureOr<double> first = proposals[lower].quote.priceAt(point);
      FailureOr<double> second = proposals[upper].quote.priceAt(point);
      if (failed(first) || failed(second))
        return failure();
      isBelow = *first <= *second;
      (isBelow ? below : above) = size;
    }
    share += std::ldexp(isBelow ? 1 : -1, -step - 2);
  }
  return below;
}

LogicalResult Choice::rewrite() {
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
    FailureOr<int64_t> limit = findLimit(lower, upper);
    if (failed(limit))
      return failure();
    func::FuncOp function = proposals[lower].function;
    function->setDiscardableAttr(graph::variantLimitAttrName,
                                 Builder(function).getI64IntegerAttr(*limit));
  }
  return success();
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
  // The second variant is for the far end of the range, which matters more than any bend.
  for (unsigned kept = 0; next && kept < std::max(most, 1u);
       next = findMostWanted(/*prefersBends=*/kept > 1)) {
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
  return rewrite();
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
