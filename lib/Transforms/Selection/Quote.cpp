// Prices the distinct groups of a model, and moves their typical dimensions.

#include "Quote.h"

#include "ridgeline/Dialect/Graph/Builder.h"
#include "ridgeline/Dialect/Graph/Variants.h"
#include "ridgeline/Target/Roots/Storage.h"

using namespace mlir;
using namespace ridgeline;
using namespace ridgeline::selection;
using kernel::GroupOp;

static bool haveOnePrice(GroupOp lhs, GroupOp rhs) {
  auto lieAlike = [](Value first, Value second) {
    return first.getType() == second.getType() &&
           graph::isConstant(first) == graph::isConstant(second) &&
           getStorageShape(first) == getStorageShape(second);
  };
  return lhs.getResultTypes() == rhs.getResultTypes() && lhs.getPadded() == rhs.getPadded() &&
         llvm::all_of_zip(lhs.getOperands(), rhs.getOperands(), lieAlike) &&
         OperationEquivalence::isRegionEquivalentTo(&lhs.getBodyRegion(), &rhs.getBodyRegion(),
                                                    OperationEquivalence::IgnoreLocations);
}

Quote::Quote(func::FuncOp model, const Gpu &gpu) : distinct(model.clone()), gpu(&gpu) {
  SmallVector<GroupOp> groups;
  for (GroupOp group : llvm::make_early_inc_range(distinct->getOps<GroupOp>())) {
    auto *equal = llvm::find_if(groups, [&](GroupOp other) { return haveOnePrice(group, other); });
    if (equal == groups.end()) {
      groups.push_back(group);
      counts.push_back(1);
      continue;
    }
    ++counts[equal - groups.begin()];
    group.replaceAllUsesWith(*equal);
    group.erase();
  }
  for (Operation &op : llvm::make_early_inc_range(llvm::reverse(distinct->front())))
    if (op.getNumResults() == 1 && op.use_empty() && graph::isConstant(op.getResult(0)))
      op.erase();
}

FailureOr<Quote> Quote::create(func::FuncOp model, const Gpu &gpu) {
  Quote quote(model, gpu);
  for (auto [group, count] : llvm::zip_equal(quote.distinct->getOps<GroupOp>(), quote.counts)) {
    FailureOr<Chooser> chooser = Chooser::create(group, gpu);
    if (failed(chooser))
      return failure();
    Candidate best = chooser->rank().front();
    quote.schedules.push_back(best.schedule);
    quote.microseconds += count * best.cost.microseconds;
  }
  return quote;
}

FailureOr<double> Quote::priceAt(ArrayRef<Symbol> point) {
  graph::replaceSymbols(*distinct, point);
  double total = 0;
  for (auto [group, count, schedule] :
       llvm::zip_equal(distinct->getOps<GroupOp>(), counts, schedules)) {
    FailureOr<Chooser> chooser = Chooser::create(group, *gpu);
    if (failed(chooser))
      return failure();
    total += count * chooser->price(schedule).microseconds;
  }
  return total;
}
