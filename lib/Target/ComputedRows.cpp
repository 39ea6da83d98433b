// Finds room for the rows of ComputedRows.cuh, and prices their computation.

#include "ridgeline/Target/ComputedRows.h"

#include "Family.h"
#include "ridgeline/Target/MatmulCost.h"

#include "llvm/Support/MathExtras.h"

#include <cmath>
#include <fmt/format.h>

namespace ridgeline {
namespace {

/// An `rl::RowMoments`.
constexpr int momentBytes = 8;

/// Eight lanes read 64 bytes from each of two rows, so those start half of the banks apart. A row
/// also ends on a whole group of the chunks that `rl::prepareRows` reorders.
int64_t getPitchBytes(const MatmulProblem &problem) {
  constexpr int groupBytes = 256, halfOfBanks = 64;
  return llvm::alignTo(problem.k.getConstant() * getByteWidth(problem.type), groupBytes) +
         halfOfBanks;
}

int64_t getBufferBytes(const MatmulProblem &problem, const MatmulSchedule &schedule) {
  return schedule.tileM * (momentBytes + getPitchBytes(problem));
}

int countResidentWithRows(const MatmulProblem &problem, const MatmulSchedule &schedule,
                          const Gpu &gpu) {
  int64_t bytes = getBufferBytes(problem, schedule);
  if (bytes > gpu.architecture.sharedBytesPerSm)
    return 0;
  Footprint footprint = getFamily(schedule.family).getFootprint(problem, schedule, gpu);
  footprint.sharedBytes += int(bytes);
  return countResidentBlocks(footprint, gpu.architecture);
}

/// The latencies and the rate of L2 are estimates that no measurement has fitted.
Prologue describePrologue(const MatmulProblem &problem, const ComputedRows &rows,
                          const MatmulSchedule &schedule, const Gpu &gpu) {
  constexpr double l2LatencyCycles = 250, l1LatencyCycles = 80, barrierCycles = 80;
  constexpr double l2BytesPerSmCycle = 64, issuedLanesPerCycle = 4 * warpSize;
  /// What a warp loads at once while it measures a row, and how long it then takes to add that up.
  constexpr double tripBytes = 8 * warpSize * vectorBytes, sumCycles = 300;

  double height = std::min<int64_t>(problem.m.getTypical(), schedule.tileM);
  double depth = problem.k.getConstant(), rowBytes = depth * getByteWidth(rows.sourceType);
  double warps = schedule.warpsM * schedule.warpsN * schedule.warpsK;
  double passes = rows.centered && rows.sourceType == ElementType::F32 ? 2 : 1;
  double trips = std::ceil(height / warps) * std::ceil(rowBytes / tripBytes);
  double turns = std::ceil(depth / schedule.splitK / (ComputedRows::lanes * warps * warpSize));
  double measuring = passes * (rows.centered ? 4 : 2);
  double instructions = height * depth * (measuring + rows.instructions / schedule.splitK);
  return {.resident = countResidentWithRows(problem, schedule, gpu),
          .waitCycles = trips * (l2LatencyCycles + passes * sumCycles) + 2 * barrierCycles +
                        turns * (l2LatencyCycles + (height - 1) / 2 * l1LatencyCycles),
          .busyCycles =
              std::max(instructions / issuedLanesPerCycle, height * rowBytes / l2BytesPerSmCycle)};
}

} // namespace

std::vector<MatmulSchedule> legalSchedules(const MatmulProblem &problem, const ComputedRows &,
                                           const Gpu &gpu) {
  std::vector<MatmulSchedule> schedules = legalSchedules(problem, gpu);
  std::erase_if(schedules, [&](const MatmulSchedule &schedule) {
    return !getFamily(schedule.family).readsComputedRows(problem, schedule) ||
           countResidentWithRows(problem, schedule, gpu) == 0;
  });
  return schedules;
}

Cost price(const MatmulProblem &problem, const ComputedRows &rows, const MatmulSchedule &schedule,
           const Gpu &gpu) {
  return MatmulWork(problem, schedule, gpu, describePrologue(problem, rows, schedule, gpu))
      .price(getCalibration(gpu));
}

void describeComputedRows(const MatmulProblem &problem, const MatmulSchedule &schedule,
                          const Gpu &gpu, MainloopCall &call) {
  call.arguments[computedRowsArgument] = AggregateArgument{fmt::format(
      "rl::RowBuffer<{}, {}, {}, {}>", getDeviceName(problem.type).str(), problem.k.getConstant(),
      getPitchBytes(problem) / getByteWidth(problem.type), call.sharedBytes)};
  call.sharedBytes += int(getBufferBytes(problem, schedule));
  call.minBlocksPerSm = countResidentWithRows(problem, schedule, gpu);
}

} // namespace ridgeline
