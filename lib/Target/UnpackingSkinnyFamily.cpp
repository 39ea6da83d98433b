// The schedules and the call of UnpackingSkinny.cuh, the weight-only mainloop for a few rows.

#include "Unpacking.h"

#include <fmt/format.h>

namespace ridgeline {
namespace {

/// Of one `mma.sync`.
constexpr int groupRows = 8;

struct Variant {
  int tileN;
  int stages;
  int warpsK;
};

// Every block reads all of A, so wide tiles spare L2 and narrow ones fill more SMs.
constexpr Variant variants[] = {{64, 2, 8}, {64, 2, 4}, {32, 1, 16}, {32, 2, 8}, {32, 2, 4}};

/// The depths in a lane's 16 bytes of a column.
int getLaneDepth(const MatmulProblem &problem) {
  return vectorBytes * 8 / getBitWidth(problem.getBType());
}

class UnpackingSkinnyFamily final : public Family {
public:
  std::optional<std::string> explainRefusal(const MatmulProblem &problem,
                                            const Gpu &) const override {
    if (auto reason = explainUnpackingRefusal(problem))
      return reason;
    if (problem.m.getTypical() > maxSkinnyRows)
      return fmt::format("the result typically has more than {} rows", maxSkinnyRows);
    if (std::holds_alternative<Im2colView>(problem.a))
      return "the skinny mainloop reads matrices, not images";
    return std::nullopt;
  }

  std::vector<MatmulSchedule> listSchedules(const MatmulProblem &problem) const override {
    int tileM = problem.m.getTypical() <= groupRows ? groupRows : 2 * groupRows;
    std::vector<MatmulSchedule> schedules;
    for (const Variant &variant : variants)
      schedules.push_back({MatmulFamily::UnpackingSkinny, tileM, variant.tileN,
                           variant.warpsK * 4 * getLaneDepth(problem), variant.stages, 1, 1,
                           variant.warpsK});
    return schedules;
  }

  Footprint getFootprint(const MatmulProblem &problem, const MatmulSchedule &schedule,
                         const Gpu &gpu) const override {
    int strips = schedule.tileN / stripColumns;
    int depth = getLaneDepth(problem);
    int blocks = problem.block == runDepth ? depth / runDepth : 1;
    int stage = strips * (vectorBytes + blocks * countFactorRegisters(problem)) +
                schedule.tileM / groupRows * depth / 2;
    bool widensTwice = problem.type == ElementType::BF16 && problem.getBType() == ElementType::U8;
    return {.threads = schedule.warpsK * warpSize,
            .sharedBytes = getResultTileBytes(schedule),
            .registers = strips * schedule.tileM + schedule.stages * stage + otherRegisters +
                         (widensTwice ? topBitRegisters : 0)};
  }

  StepWork getStepWork(const MatmulProblem &problem, const MatmulSchedule &schedule,
                       const Gpu &gpu) const override {
    // Loads pass through the same array as shared memory, and pay for each line that they touch.
    // One of B uses half of a line, and one of A only 16 bytes of each lane's depths.
    double weights = double(schedule.tileN) * schedule.tileK;
    double rows = std::min<int64_t>(problem.m.getTypical(), schedule.tileM);
    double bytesOfA = rows * schedule.tileK * getByteWidth(problem.type);
    double bytesOfB = weights * Operand(problem, MatmulOperand::B).getBytesPerElement();
    return {.computeCycles =
                getUnpackingCycles(problem, weights, getMmaSyncCycles(problem, schedule, gpu)),
            .sharedBytes = 2 * bytesOfB + bytesOfA * getLaneDepth(problem) / 8,
            .stepsAhead = schedule.stages};
  }

  MainloopCall describeCall(const MatmulProblem &problem,
                            const MatmulSchedule &schedule) const override {
    return {.header = "UnpackingSkinny.cuh",
            .callee = fmt::format(
                "rl::unpackingSkinnyMatmul<rl::UnpackingSkinnyConfig{{.tileM = {}, .tileN = {}, "
                ".stages = {}, .warpsK = {}, .overruns = {}}}>",
                schedule.tileM, schedule.tileN, schedule.stages, schedule.warpsK,
                !problem.k.isMultipleOf(schedule.tileK / schedule.warpsK)),
            .arguments = {Operand(problem, MatmulOperand::A).describe(),
                          describeNarrowWeights(problem)}};
  }

  bool readsComputedRows(const MatmulProblem &, const MatmulSchedule &) const override {
    return true;
  }

private:
  static constexpr int otherRegisters = 44;
  /// bf16 widens the top bit of an unsigned byte apart from the rest, and ptxas keeps many in
  /// flight.
  static constexpr int topBitRegisters = 24;
};

} // namespace

const Family &getUnpackingSkinnyFamily() {
  static const UnpackingSkinnyFamily family;
  return family;
}

} // namespace ridgeline
