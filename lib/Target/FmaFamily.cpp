// The schedules and the call of FmaMatmul.cuh, the mainloop that accepts any strides and alignment.

#include "Family.h"

#include <fmt/format.h>

namespace ridgeline {
namespace {

int countThreads(const MatmulSchedule &schedule) {
  return schedule.warpsM * schedule.warpsN * schedule.warpsK * warpSize;
}

/// How each thread loads its share of one operand in a step.
struct Loads {
  /// With more, the lanes that widen adjacent rows would store to the same banks.
  static constexpr int maxBytes = 4;

  Loads(const MatmulProblem &problem, const MatmulSchedule &schedule, MatmulOperand which)
      : operand(problem, which),
        elements((which == MatmulOperand::A ? schedule.tileM : schedule.tileN) * schedule.tileK /
                 countThreads(schedule)),
        access(operand.getWholeAccess(getByteWidth(problem.type) == 1 ? maxBytes : elements)),
        passes(elements / access.width) {}

  /// What was fetched waits in registers, and the compiler may widen it early.
  int countRegisters() const { return elements + operand.countCursorRegisters(passes); }
  /// A test, an address and a load for each pass, and at most a store for each element.
  int countInstructions() const { return passes * (operand.getImage() ? 8 : 4) + elements; }

  Operand operand;
  int elements;
  OperandAccess access;
  int passes;
};

class FmaFamily final : public Family {
public:
  std::optional<std::string> explainRefusal(const MatmulProblem &problem,
                                            const Gpu &) const override {
    return explainFormatRefusal(problem);
  }

  std::vector<MatmulSchedule> listSchedules(const MatmulProblem &) const override {
    constexpr MatmulFamily fma = MatmulFamily::Fma;
    // The tile, its two stages, and the warps. The comments give each thread's results.
    return {
        {fma, 128, 128, 16, 2, 4, 2, 1}, // 8 x 8
        {fma, 128, 64, 16, 2, 4, 1, 1},  // 8 x 8
        {fma, 64, 128, 16, 2, 2, 2, 1},  // 8 x 8
        {fma, 64, 64, 16, 2, 2, 1, 2},   // 8 x 8
        {fma, 128, 32, 16, 2, 4, 1, 1},  // 8 x 4
        {fma, 64, 32, 16, 2, 2, 1, 2},   // 8 x 4
        {fma, 32, 64, 32, 2, 1, 1, 4},   // 8 x 8
        {fma, 32, 32, 32, 2, 1, 1, 4},   // 8 x 4
        {fma, 16, 32, 32, 2, 1, 1, 4},   // 4 x 4
    };
  }

  Footprint getFootprint(const MatmulProblem &problem, const MatmulSchedule &schedule,
                         const Gpu &gpu) const override {
    int ringBytes = schedule.stages * getStageBytes(schedule);
    int rows = getThreadRows(schedule);
    int columns = getThreadColumns(schedule);
    return {.threads = countThreads(schedule),
            .sharedBytes = std::max(ringBytes, getResultTileBytes(schedule)),
            .registers = rows * columns + 2 * (rows + columns) + addressRegisters +
                         Loads(problem, schedule, MatmulOperand::A).countRegisters() +
                         Loads(problem, schedule, MatmulOperand::B).countRegisters()};
  }

  StepWork getStepWork(const MatmulProblem &problem, const MatmulSchedule &schedule,
                       const Gpu &gpu) const override {
    int threads = countThreads(schedule);
    int depth = schedule.tileK / schedule.warpsK;
    double fmas = depth * getThreadRows(schedule) * getThreadColumns(schedule);
    double reads = depth * (getThreadRows(schedule) + getThreadColumns(schedule)) / 4.0;
    double instructions = fmas + reads +
                          Loads(problem, schedule, MatmulOperand::A).countInstructions() +
                          Loads(problem, schedule, MatmulOperand::B).countInstructions();
    // Lanes that read the same 16 bytes share them, but a warp's read still takes two passes.
    double readBytes = reads * threads / warpSize * 256;
    int lanes = isFloat(problem.type) ? gpu.architecture.fmaLanesPerSm : integerLanesPerSm;
    return {.computeCycles = threads * std::max(fmas / lanes, instructions / issuedLanesPerCycle),
            .sharedBytes = getStageBytes(schedule) + readBytes,
            .stallCycles = 120,
            .stepsAhead = 1};
  }

  MainloopCall describeCall(const MatmulProblem &problem,
                            const MatmulSchedule &schedule) const override {
    Loads a(problem, schedule, MatmulOperand::A);
    Loads b(problem, schedule, MatmulOperand::B);
    return {.header = "FmaMatmul.cuh",
            .callee = fmt::format("rl::fmaMatmul<rl::FmaConfig{{.tileM = {}, .tileN = {}, "
                                  ".tileK = {}, .warpsM = {}, .warpsN = {}, .warpsK = {}, "
                                  ".a = {}, .b = {}}}>",
                                  schedule.tileM, schedule.tileN, schedule.tileK, schedule.warpsM,
                                  schedule.warpsN, schedule.warpsK, a.access.toString(),
                                  b.access.toString()),
            .arguments = {a.operand.describe(), b.operand.describe()}};
  }

  /// Tensor cores would be faster for any other type, and no block should compute many rows.
  bool readsComputedRows(const MatmulProblem &problem,
                         const MatmulSchedule &schedule) const override {
    return problem.type == ElementType::F32 && problem.m.getTypical() <= maxSkinnyRows &&
           schedule.tileM <= maxSkinnyRows;
  }

private:
  static constexpr int addressRegisters = 28;
  /// The 32-bit integer multiply-adds that an SM retires in a cycle.
  static constexpr int integerLanesPerSm = 64;
  /// Each of an SM's four schedulers issues one warp's instruction a cycle.
  static constexpr int issuedLanesPerCycle = 4 * warpSize;

  /// A warp is 4 x 8 lanes.
  static int getThreadRows(const MatmulSchedule &schedule) {
    return schedule.tileM / schedule.warpsM / 4;
  }
  static int getThreadColumns(const MatmulSchedule &schedule) {
    return schedule.tileN / schedule.warpsN / 8;
  }
  static int getStageBytes(const MatmulSchedule &schedule) {
    return (schedule.tileM + schedule.tileN) * schedule.tileK * int(sizeof(float));
  }
};

} // namespace

const Family &getFmaFamily() {
  static const FmaFamily family;
  return family;
}

} // namespace ridgeline
