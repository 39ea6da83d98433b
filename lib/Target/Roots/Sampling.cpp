// Lists the ways to spread rows of logits over blocks, and counts what the threads of Sample.cuh
// do.

#include "ridgeline/Target/Roots/Sampling.h"

#include "ridgeline/Target/Roots/Profile.h"
#include "ridgeline/Target/Roots/Storage.h"
#include "ridgeline/Target/ThreadWork.h"

#include <cmath>

using namespace mlir;
using namespace ridgeline;
using graph::SampleOp;

static constexpr int64_t minLanes = 8, maxThreads = 1024;
/// With fewer strips, a block would leave some of its SM's schedulers idle.
static constexpr int64_t minStripsPerBlock = 4;

static Expr getRows(SampleOp op) {
  return graph::getShape(op.getLogits())[0];
}

static int64_t getLength(SampleOp op) {
  return graph::getShape(op.getLogits())[1].getConstant();
}

static int64_t countStrips(SampleOp op, int64_t lanes) {
  return llvm::divideCeilSigned(getLength(op), warpThreads * lanes);
}

static int64_t getMostBlocks(SampleOp op, int64_t lanes) {
  return llvm::divideCeilSigned(countStrips(op, lanes), minStripsPerBlock);
}

SmallVector<ThreadSchedule> ridgeline::listSampleSchedules(SampleOp op) {
  int64_t lanes = minLanes;
  while (countStrips(op, lanes) > maxThreads)
    lanes *= 2;
  // The last block has a thread for each strip. More than a warp for each would have nothing to do.
  auto strips = int64_t(llvm::PowerOf2Ceil(countStrips(op, lanes)));
  SmallVector<ThreadSchedule> schedules;
  for (int64_t threads = std::min(strips * warpThreads, maxThreads);
       threads >= std::max(strips, warpThreads); threads /= 2)
    for (int64_t blocks = 1; blocks < 2 * getMostBlocks(op, lanes); blocks *= 2)
      schedules.push_back({.lanes = lanes, .threads = threads, .threadsPerRow = blocks * threads});
  return schedules;
}

/// The launch keeps about its typical number of blocks, however many rows there are to share them.
static Expr countBlocksPerRow(SampleOp op, const ThreadSchedule &schedule) {
  Expr rows = max(getRows(op), 1);
  int64_t blocks = rows.getTypical() * schedule.threadsPerRow / schedule.threads;
  return max(min(floorDiv(blocks, rows), getMostBlocks(op, schedule.lanes)), 1);
}

Expr ridgeline::getSampleGrid(SampleOp op, const ThreadSchedule &schedule) {
  return getRows(op) * countBlocksPerRow(op, schedule);
}

/// The work depends on the settings, which are data. This takes every row to have a temperature and
/// a p, and its winner to stay once the strips of `higherRanks` greater logits are weighed.
Cost ridgeline::priceSample(kernel::GroupOp group, const Domain &domain,
                            const ThreadSchedule &schedule, const Gpu &gpu) {
  constexpr double logitWork = 50, stripWork = 60, startWork = 120, choiceWork = 200;
  constexpr double choiceCycles = 900, handoverTrips = 6, higherRanks = 32, summaryBytes = 16;
  auto op = cast<SampleOp>(findRoot(group));
  auto rows = double(getRows(op).getTypical()), strips = double(countStrips(op, schedule.lanes));
  auto parts = double(countBlocksPerRow(op, schedule).getTypical());
  double warps = double(schedule.threads) / warpThreads;

  ThreadWork work;
  work.flops = std::llround(rows * double(getLength(op)) * logitWork);
  for (const Access &access : domain.getProfile(group).accesses)
    work.bytes += getElementBytes(access.buffer) *
                  std::min(graph::getElementCount(access.buffer).getTypical(),
                           graph::getElementCount(op.getLogits()).getTypical());
  work.blocks = rows * parts;
  work.threads = schedule.threads;
  work.registers = 64;
  work.warps = work.blocks * warps;
  work.instructions = work.warps * startWork + rows * warps * choiceWork +
                      rows * strips * (stripWork + double(schedule.lanes) * logitWork);
  work.l2Bytes = double(work.bytes) + 2 * rows * strips * summaryBytes;
  Cost cost = price(work, gpu);

  // The last block's choice follows all that, and is a chain of waits.
  ThreadWork choice = {.blocks = 1, .threads = schedule.threads, .registers = 64, .warps = warps};
  choice.cachedRoundTrips =
      (parts > 1 ? handoverTrips : 2) + 2 * std::ceil(std::min(strips, higherRanks) / warps);
  choice.stallCycles = choiceCycles;
  if (rows > 0)
    cost.microseconds +=
        price(choice, gpu).microseconds - launchMicroseconds - memoryLatencyMicroseconds;
  return cost;
}
