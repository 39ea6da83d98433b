// Lists the ways to split a depth among blocks, and describes the call of SplitK.cuh.

#include "SplitK.h"

#include <fmt/format.h>

namespace ridgeline {
namespace {

constexpr int splitCounts[] = {2, 3, 4, 6, 8, 12, 16, 24, 32};
/// A shorter part is over sooner than its sums are handed on.
constexpr int minSplitDepth = 128;
/// More blocks gain little from evening out the last wave, and each needs a tile of workspace.
constexpr int maxWaves = 2;

} // namespace

Expr countTiles(const MatmulProblem &problem, const MatmulSchedule &schedule) {
  return product(problem.batch) * ceilDiv(problem.m, schedule.tileM * schedule.cluster) *
         schedule.cluster * ceilDiv(problem.n, schedule.tileN);
}

llvm::SmallVector<int> listSplits(const MatmulProblem &problem, const MatmulSchedule &schedule,
                                  int resident, const Gpu &gpu) {
  if (schedule.cluster > 1 || schedule.isPersistent() || schedule.tileN < resultTileColumns)
    return {};
  int64_t tiles = countTiles(problem, schedule).getTypical();
  int64_t depth = problem.k.getTypical();
  llvm::SmallVector<int> splits;
  for (int count : splitCounts)
    if (tiles > 0 && tiles <= maxWaves * resident * gpu.smCount / count &&
        depth / count >= std::max(minSplitDepth, schedule.tileK))
      splits.push_back(count);
  return splits;
}

void describeSplit(const MatmulProblem &problem, const MatmulSchedule &schedule,
                   MainloopCall &call) {
  Expr tiles = countTiles(problem, schedule);
  if (schedule.splitK == 1) {
    call.arguments.emplace_back(AggregateArgument{"rl::WholeDepth"});
    call.blocks = tiles;
    return;
  }
  // A result that outgrows its typical size is split less, and at last not at all. It fills the GPU
  // without, and so the workspace is that of the typical size, however wide the ranges are.
  int64_t slots = tiles.getTypical() * schedule.splitK;
  Expr splits = max(min(floorDiv(slots, max(tiles, 1)), schedule.splitK), 1);
  call.arguments.emplace_back(AggregateArgument{
      fmt::format("rl::SplitDepth<{}>", schedule.splitK),
      {splits, ScratchPointer{ScratchPointer::Workspace, slots * schedule.tileM * schedule.tileN},
       ScratchPointer{ScratchPointer::Counters, slots / 2}}});
  call.blocks = tiles * splits;
}

} // namespace ridgeline
