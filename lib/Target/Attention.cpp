// The schedules of attention: which there are, what each takes from an SM, and which are legal.

#include "AttentionTiles.h"

#include "llvm/ADT/STLExtras.h"
#include "llvm/Support/MathExtras.h"

#include <cassert>
#include <numeric>

namespace ridgeline {
namespace {

using enum MatmulFamily;

constexpr int warpgroupThreads = 128;

// Registers decide which of these a head size allows. A warp of 32 rows reads each key half as
// often as one of 16. With few rows, warps split the keys, and two stages have every first load in
// flight at once. Each family has a tile with so little in shared memory that heads of 256 fit
// every SM.
constexpr AttentionSchedule variants[] = {
    {Tcgen05, 256, 128, 2, 8},   {Tcgen05, 256, 64, 3, 8},    {Tcgen05, 128, 128, 2, 4},
    {Tcgen05, 128, 64, 2, 4},    {Wgmma, 192, 128, 2, 12},    {Wgmma, 192, 64, 3, 12},
    {Wgmma, 128, 128, 2, 8},     {Wgmma, 128, 64, 2, 8},      {Wgmma, 64, 128, 2, 4},
    {Wgmma, 64, 64, 2, 4},       {MmaSync, 128, 64, 1, 4},    {MmaSync, 128, 32, 2, 4},
    {MmaSync, 128, 64, 2, 8},    {MmaSync, 64, 64, 1, 4},     {MmaSync, 64, 64, 2, 4},
    {MmaSync, 64, 32, 1, 4},     {MmaSync, 32, 128, 2, 2, 2}, {MmaSync, 32, 64, 2, 2, 2},
    {MmaSync, 16, 128, 2, 1, 4}, {MmaSync, 16, 64, 3, 1, 4},  {MmaSync, 16, 64, 1, 1, 4},
    {Fma, 64, 32, 2, 4},         {Fma, 64, 16, 2, 4},         {Fma, 16, 64, 2, 1, 4},
    {Fma, 16, 32, 3, 1, 4},      {Fma, 16, 32, 1, 1, 4},
};

constexpr int splitCounts[] = {2, 3, 4, 6, 8, 12, 16, 24, 32};

int countWarpgroups(const AttentionSchedule &schedule) {
  return schedule.warpsRows * warpSize / warpgroupThreads;
}

/// As with a soft cap, a division or a bias that is computed from positions.
bool isLong(const ScoreWork &score) {
  return score.hasCalls || score.instructions + score.maskInstructions > 6;
}

/// For each computing thread.
int countRegisters(const AttentionProblem &problem, const AttentionSchedule &schedule) {
  // The sums are in tensor memory. ptxas works on many scores at once, and starts their loads
  // early.
  if (schedule.family == Tcgen05)
    return schedule.tileKeys + 48 + 24 * (problem.score.inputs + problem.diagonal.has_value()) +
           (isLong(problem.score) ? 48 : 0);
  int strips = schedule.tileRows / schedule.warpsRows / 16;
  int outputs = strips * getStoredWidth(problem.valueSize, schedule) / 2;
  int scores = strips * schedule.tileKeys / schedule.warpsKeys / 2;
  // A score function keeps an address for each row, and ptxas starts its loads early.
  int inputs = problem.score.inputs * (8 + 4 * strips) + (problem.score.hasCalls ? 16 : 0) +
               (problem.score.bytesPerScore > 0 ? scores / 2 : 0) +
               (problem.diagonal ? 4 * strips : 0);
  // `wgmma` still reads one tile's weights while the next one's scores arrive.
  if (schedule.family == Wgmma)
    return outputs + scores + scores / 2 + inputs + 32;
  // Pages take a second address for each operand, and their numbers. Operands of multiply-adds are
  // floats, which ptxas loads well ahead.
  return outputs + scores + inputs + 48 + 16 * strips + (problem.paging ? 24 : 0) +
         (schedule.family == Fma ? 32 : 0);
}

/// What `setmaxnreg` leaves each computing thread. A lone warpgroup does not use it.
int getConsumerRegisters(const AttentionSchedule &schedule) {
  int warpgroups = countWarpgroups(schedule);
  if (warpgroups == 2)
    return schedule.family == Tcgen05 ? 232 : 240;
  return warpgroups == 1 ? 255 : 160;
}

bool suitsTma(const StridedView &view, const Expr &rows, int size) {
  return rows.getMax() <= 1 || provablyAtMost(size, view.rowStride);
}

bool isLegal(const AttentionProblem &problem, const AttentionSchedule &schedule, const Gpu &gpu) {
  if ((schedule.family == Fma) == problem.suitsTensorCores())
    return false;
  bool usesTma = schedule.family == Wgmma || schedule.family == Tcgen05;
  if (usesTma && problem.paging)
    return false;
  // A call between two `wgmma`s would make ptxas wait for the first.
  if (schedule.family == Wgmma && (!gpu.architecture.hasWgmma || problem.score.hasCalls))
    return false;
  // A thread has two copies of the score function for each key, and ptxas takes seconds for 256.
  if (schedule.family == Tcgen05 &&
      (!gpu.architecture.hasTcgen05() || (isLong(problem.score) && schedule.tileKeys > 64)))
    return false;
  if (usesTma && (!suitsTma(problem.k, problem.keys, problem.headSize) ||
                  !suitsTma(problem.v, problem.keys, problem.valueSize) ||
                  countRegisters(problem, schedule) > getConsumerRegisters(schedule)))
    return false;
  return countResidentBlocks(getFootprint(problem, schedule), gpu.architecture) > 0;
}

/// Splits are offered while the blocks would not fill the GPU twice, and each has two steps to do.
bool isWorthSplitting(const AttentionProblem &problem, const AttentionSchedule &schedule,
                      const Gpu &gpu) {
  int64_t tiles = countRowTiles(problem, schedule).getTypical();
  int resident = countResidentBlocks(getFootprint(problem, schedule), gpu.architecture);
  int mostRows = schedule.family == Tcgen05 ? tensorMemoryLanes : maxSplitRows;
  return schedule.tileRows <= mostRows && tiles > 0 &&
         tiles <= 2 * resident * gpu.smCount / schedule.splitKeys &&
         getTypicalKeys(problem) >= 2 * schedule.splitKeys * schedule.tileKeys;
}

} // namespace

Expr countRowTiles(const AttentionProblem &problem, const AttentionSchedule &schedule) {
  if (!problem.paging)
    return product(problem.batch) * ceilDiv(problem.getRows(), schedule.tileRows);
  int slack = schedule.tileRows - std::gcd(schedule.tileRows, problem.groups);
  return product(problem.batch) *
         floorDiv(problem.getRows() + problem.paging->sequences * slack, schedule.tileRows);
}

int getStoredWidth(int size, const AttentionSchedule &schedule) {
  bool usesTma = schedule.family == Wgmma || schedule.family == Tcgen05;
  return llvm::alignTo(size, usesTma ? tmaLineLength : 32);
}

Footprint getFootprint(const AttentionProblem &problem, const AttentionSchedule &schedule) {
  int headWidth = getStoredWidth(problem.headSize, schedule);
  int valueWidth = getStoredWidth(problem.valueSize, schedule);
  int elementBytes = schedule.family == Fma ? 4 : 2;
  // For tensor cores, FP8 lands as it is, and is widened into one more tile.
  bool widens = schedule.family == MmaSync && getStoredBytes(problem) == 1;
  int keyBytes = widens ? schedule.stages + elementBytes : schedule.stages * elementBytes;
  int operands = schedule.tileRows * headWidth * elementBytes +
                 schedule.tileKeys * (headWidth + valueWidth) * keyBytes;
  int results = schedule.warpsKeys * schedule.tileRows * (valueWidth + 2);
  Footprint footprint = {.threads = schedule.warpsRows * schedule.warpsKeys * warpSize,
                         .sharedBytes = std::max(operands, results * 4),
                         .registers = countRegisters(problem, schedule)};
  if (schedule.family == MmaSync || schedule.family == Fma) {
    // With 16 rows a warp, a thread's own arrays always fit, and only a score function can spill.
    if (schedule.tileRows == 16 * schedule.warpsRows &&
        schedule.tileKeys <= 32 * schedule.warpsKeys)
      footprint.registers = std::min(footprint.registers, 255);
    return footprint;
  }
  // Two rings, with two barriers for each stage.
  int warpgroups = countWarpgroups(schedule), barriers = 4 * schedule.stages, serviceWarps = 1;
  if (schedule.family == Tcgen05) {
    // One tile of scores, and for each warpgroup its weights, two to a column, and its sums.
    footprint.tensorColumns = int(
        llvm::PowerOf2Ceil(schedule.tileKeys + warpgroups * (schedule.tileKeys / 2 + valueWidth)));
    // The results leave through the queries' memory.
    footprint.sharedBytes = operands;
    // Those of `rl::AttentionTurns`, and the address of the tensor memory.
    barriers += 3 * warpgroups + 2;
    serviceWarps = 2;
  }
  footprint.sharedBytes += barriers * 8;
  bool movesRegisters = warpgroups > 1;
  footprint.threads += movesRegisters ? warpgroupThreads : serviceWarps * warpSize;
  // Such a block starts with the SM's whole register file, dealt out evenly.
  if (movesRegisters)
    footprint.registers = llvm::alignDown(65536 / footprint.threads, 8);
  return footprint;
}

std::vector<ScheduleField> AttentionSchedule::toFields() const {
  std::vector<ScheduleField> fields = {{"family", getName(family).str()}, {"tile_rows", tileRows},
                                       {"tile_keys", tileKeys},           {"stages", stages},
                                       {"warps_rows", warpsRows},         {"warps_keys", warpsKeys},
                                       {"split_keys", splitKeys}};
  if (family == Tcgen05)
    fields.push_back({"polynomials", polynomials});
  return fields;
}

std::vector<AttentionSchedule> legalSchedules(const AttentionProblem &problem, const Gpu &gpu) {
  std::vector<AttentionSchedule> schedules;
  int polynomials = choosePolynomials(problem.score, gpu.architecture);
  for (AttentionSchedule schedule : variants) {
    if (!isLegal(problem, schedule, gpu))
      continue;
    schedules.push_back(schedule);
    // The form without polynomials stays on offer, so that tuning can overrule the price.
    if (schedule.family == Tcgen05 && polynomials > 0) {
      schedule.polynomials = polynomials;
      schedules.push_back(schedule);
    }
    for (int count : splitCounts) {
      schedule.splitKeys = count;
      if (isWorthSplitting(problem, schedule, gpu))
        schedules.push_back(schedule);
    }
  }
  assert(!schedules.empty() && "some variant fits every SM");
  return schedules;
}

AttentionSchedule chooseSchedule(const AttentionProblem &problem, const Gpu &gpu) {
  std::vector<AttentionSchedule> schedules = legalSchedules(problem, gpu);
  std::vector<std::pair<double, size_t>> times;
  for (const AttentionSchedule &schedule : schedules)
    times.emplace_back(price(problem, schedule, gpu).microseconds, times.size());
  return schedules[llvm::min_element(times)->second];
}

} // namespace ridgeline
