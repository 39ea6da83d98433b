// The schedules and the call of SkinnyMatmul.cuh, the mainloop for a few rows.

#include "Family.h"

#include <fmt/format.h>

namespace ridgeline {
namespace {

/// An `mma.sync` has two such groups of rows.
constexpr int groupRows = 8;
/// Four lanes read 16 bytes each of one row.
constexpr int warpDepthBytes = 4 * vectorBytes;

struct Variant {
  int tileN;
  int stages;
  int warpsK;
};

// An SM needs some 30 KB in flight to draw its share of the bandwidth. A few wide blocks get that
// on their own, and many narrow ones together. Tiles of 16 columns spread a narrow result over more
// SMs with no handover, so they come first and win a tie. Those of 64 spare L2 half of the reads of
// A.
constexpr Variant variants[] = {{16, 4, 8}, {32, 2, 16}, {32, 4, 8}, {32, 2, 8},
                                {32, 2, 4}, {64, 2, 8},  {64, 2, 4}};

/// Such a product runs on the FMA units, which keep up with DRAM for one group of rows.
bool isExact(const MatmulProblem &problem) {
  return problem.type == ElementType::F32 && !problem.tf32;
}

class SkinnyFamily final : public Family {
public:
  std::optional<std::string> explainRefusal(const MatmulProblem &problem,
                                            const Gpu &gpu) const override {
    if (int most = isExact(problem) ? groupRows : maxSkinnyRows; problem.m.getTypical() > most)
      return fmt::format("the result typically has more than {} rows", most);
    // Exact FP32 is loaded just as TF32 is.
    MatmulProblem rounded = problem;
    rounded.tf32 = problem.type == ElementType::F32;
    if (auto reason = explainTensorCoreRefusal(rounded, gpu))
      return reason;
    if (std::holds_alternative<Im2colView>(problem.a))
      return "the skinny mainloop reads matrices, not images";
    for (MatmulOperand which : {MatmulOperand::A, MatmulOperand::B}) {
      Operand operand(problem, which);
      if (OperandAccess access = operand.getWidestAccess();
          access.major != Major::K || access.ragged)
        return fmt::format("the depth of operand {} is not a run of whole {}-byte vectors",
                           operand.getName().str(), vectorBytes);
    }
    return std::nullopt;
  }

  std::vector<MatmulSchedule> listSchedules(const MatmulProblem &problem) const override {
    int tileM = problem.m.getTypical() <= groupRows ? groupRows : 2 * groupRows;
    std::vector<MatmulSchedule> schedules;
    for (const Variant &variant : variants)
      schedules.push_back({MatmulFamily::Skinny, tileM, variant.tileN,
                           variant.warpsK * warpDepthBytes / getByteWidth(problem.type),
                           variant.stages, 1, 1, variant.warpsK});
    return schedules;
  }

  Footprint getFootprint(const MatmulProblem &problem, const MatmulSchedule &schedule,
                         const Gpu &gpu) const override {
    // A lane has four words of every 8 rows, and an address for them.
    int passes = (schedule.tileM + schedule.tileN) / 8;
    // FP8 takes as many again, for short sums or for widened fragments. So does exact FP32.
    int sums = schedule.tileN / 2 * (multipliesFp8(problem) || isExact(problem) ? 2 : 1);
    // For sm_100 and sm_110, ptxas widens whole steps ahead of their products.
    int widened = multipliesFp8(problem) && gpu.architecture.hasTcgen05() ? widenedRegisters : 0;
    // TF32 fragments are rounded into registers of their own.
    int rounded = problem.type == ElementType::F32 ? 2 * passes : 0;
    return {.threads = schedule.warpsK * warpSize,
            .sharedBytes = getResultTileBytes(schedule),
            .registers =
                sums + widened + rounded + passes * (schedule.stages * 4 + 2) + otherRegisters};
  }

  StepWork getStepWork(const MatmulProblem &problem, const MatmulSchedule &schedule,
                       const Gpu &gpu) const override {
    // Loads pass through the same array as shared memory, and use half of each line that they
    // touch.
    double rows = std::min<int64_t>(problem.m.getTypical(), schedule.tileM);
    // In exact FP32, an element of A takes a shuffle, which costs as much as 32 multiply-adds.
    double cycles =
        isExact(problem)
            ? rows * schedule.tileK * (schedule.tileN + warpSize) / gpu.architecture.fmaLanesPerSm
            : getMmaSyncCycles(problem, schedule, gpu) * 2 * groupRows / schedule.tileM;
    return {.computeCycles = cycles,
            .sharedBytes = 2 * (rows + schedule.tileN) * schedule.warpsK * warpDepthBytes,
            .stepsAhead = schedule.stages};
  }

  MainloopCall describeCall(const MatmulProblem &problem,
                            const MatmulSchedule &schedule) const override {
    bool overruns = !problem.k.isMultipleOf(schedule.tileK / schedule.warpsK);
    return {.header = "SkinnyMatmul.cuh",
            .callee = fmt::format(
                "rl::skinnyMatmul<rl::SkinnyConfig{{.tileM = {}, .tileN = {}, .stages = {}, "
                ".warpsK = {}, .overruns = {}, .isExact = {}}}>",
                schedule.tileM, schedule.tileN, schedule.stages, schedule.warpsK, overruns,
                isExact(problem)),
            .arguments = {Operand(problem, MatmulOperand::A).describe(),
                          Operand(problem, MatmulOperand::B).describe()}};
  }

  bool readsComputedRows(const MatmulProblem &, const MatmulSchedule &) const override {
    return true;
  }

private:
  static constexpr int otherRegisters = 28;
  static constexpr int widenedRegisters = 56;
};

} // namespace

const Family &getSkinnyFamily() {
  static const SkinnyFamily family;
  return family;
}

} // namespace ridgeline
