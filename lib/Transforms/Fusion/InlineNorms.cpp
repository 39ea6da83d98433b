// Builds the merged group, and keeps it if its price is below that of the two launches.

#include "InlineNorms.h"

#include "GroupEdits.h"

#include "ridgeline/Target/Roots/NormalizedOperand.h"
#include "ridgeline/Target/Roots/Schedules.h"
#include "ridgeline/Target/Roots/Storage.h"

#include "mlir/IR/IRMapping.h"

#include <cmath>
#include <fmt/format.h>

using namespace mlir;
using namespace ridgeline;
using kernel::GroupOp;

/// A copy of `user`, in no block, that computes the result of `rows` itself.
static OwningOpRef<GroupOp> merge(GroupOp rows, GroupOp user) {
  GroupOp merged = user.clone();
  merged->setLoc(FusedLoc::get(user.getContext(), {rows.getLoc(), user.getLoc()}));
  IRMapping copies;
  for (auto [argument, operand] : llvm::zip(rows.getBody()->getArguments(), rows.getOperands()))
    copies.map(argument, fusion::getInside(merged, operand));
  auto builder = OpBuilder::atBlockBegin(merged.getBody());
  for (Operation &op : rows.getBody()->without_terminator())
    builder.clone(op, copies);
  auto stored = cast<BlockArgument>(fusion::getInside(merged, rows.getResult(0)));
  stored.replaceAllUsesWith(copies.lookup(rows.getBody()->getTerminator()->getOperand(0)));
  merged->eraseOperand(stored.getArgNumber());
  merged.getBody()->eraseArgument(stored.getArgNumber());
  return merged;
}

std::optional<std::string> fusion::inlineNorm(GroupOp rows, GroupOp user, const Gpu &gpu) {
  OwningOpRef<GroupOp> merged = merge(rows, user);
  std::optional<NormalizedOperand> operand = NormalizedOperand::find(findRoot(*merged));
  if (!operand)
    return "a matmul can itself normalise only rows that are in memory, in a fixed multiple of 8 "
           "elements, with elementwise ops after that";
  FailureOr<MatmulProblem> problem = getMatmulProblem(user);
  FailureOr<Domain> domain = Domain::get(rows);
  if (failed(problem) || failed(domain))
    return "the launches cannot be priced";

  ComputedRows computed = operand->describe();
  double together = INFINITY, saved = INFINITY;
  for (const MatmulSchedule &schedule : legalSchedules(*problem, computed, gpu))
    together = std::min(together, price(*problem, computed, schedule, gpu).microseconds);
  if (std::isinf(together))
    return "its rows are too many or too long for each block to normalise them itself";
  for (const ThreadSchedule &schedule : listThreadSchedules(rows, *domain))
    saved = std::min(saved, price(rows, *domain, schedule, gpu).microseconds);
  double added = together - price(*problem, chooseSchedule(*problem, gpu), gpu).microseconds;
  if (added >= saved)
    return fmt::format(
        "normalising the rows in every block would take {:.1f} us, to save {:.1f} us", added,
        saved);
  user.replaceAllUsesWith(OpBuilder(user).insert(merged.release()));
  user.erase();
  return std::nullopt;
}
