// The facts about occupancy and tensor cores that all families of mainloops share.

#include "Family.h"

#include "llvm/Support/ErrorHandling.h"
#include "llvm/Support/MathExtras.h"

#include <algorithm>

namespace ridgeline {
namespace {

/// An SM is four partitions, each with its own warps and a quarter of the register file.
constexpr int partitionsPerSm = 4;
constexpr int registersPerLane = 512;
constexpr int registerGranule = 8;
constexpr int maxRegisters = 255;
/// The generated epilogue runs after the accumulators have left the registers, and gets this many.
constexpr int epilogueRegisters = 96;
/// The driver keeps this much shared memory for itself in every block.
constexpr int reservedSharedBytes = 1024;

} // namespace

const Family &getFamily(MatmulFamily family) {
  switch (family) {
  case MatmulFamily::Fma:
    return getFmaFamily();
  case MatmulFamily::MmaSync:
    return getMmaSyncFamily();
  case MatmulFamily::Wgmma:
    return getWgmmaFamily();
  case MatmulFamily::Skinny:
    return getSkinnyFamily();
  case MatmulFamily::BlockScaled:
    return getBlockScaledFamily();
  case MatmulFamily::TmaMmaSync:
    return getTmaMmaSyncFamily();
  case MatmulFamily::TmaBlockScaled:
    return getTmaBlockScaledFamily();
  case MatmulFamily::Unpacking:
    return getUnpackingFamily();
  case MatmulFamily::UnpackingSkinny:
    return getUnpackingSkinnyFamily();
  case MatmulFamily::Tcgen05:
    return getTcgen05Family();
  case MatmulFamily::Tcgen05BlockScaled:
    return getTcgen05BlockScaledFamily();
  }
  llvm_unreachable("unknown family");
}

int countResidentBlocks(const Footprint &footprint, const Architecture &architecture) {
  if (footprint.registers > maxRegisters)
    return 0;
  int registers = llvm::alignTo(std::max(footprint.registers, epilogueRegisters), registerGranule);
  int warps = registersPerLane / registers * partitionsPerSm;
  return std::min({warps * warpSize / footprint.threads,
                   architecture.threadsPerSm / footprint.threads,
                   tensorColumnsPerSm / std::max(footprint.tensorColumns, 1),
                   architecture.sharedBytesPerSm / (footprint.sharedBytes + reservedSharedBytes)});
}

int getResultTileBytes(const MatmulSchedule &schedule) {
  return schedule.warpsK * schedule.tileM * std::max(schedule.tileN, resultTileColumns) *
         int(sizeof(float));
}

int getStepBytes(const MatmulProblem &problem, const MatmulSchedule &schedule) {
  return (schedule.tileM + schedule.tileN) * schedule.tileK * getByteWidth(problem.type);
}

std::optional<std::string> explainFormatRefusal(const MatmulProblem &problem) {
  if (problem.isWeightOnly())
    return "operand B is narrower than operand A";
  if (problem.block > 0 || getBitWidth(problem.type) < 8)
    return "the operands have 4 bits or block scales";
  return std::nullopt;
}

std::optional<std::string> explainTensorCoreRefusal(const MatmulProblem &problem, const Gpu &gpu) {
  if (auto reason = explainFormatRefusal(problem))
    return reason;
  if (multipliesFp8(problem) && !gpu.architecture.hasFp8())
    return "the tensor cores of " + gpu.architecture.getName() + " have no FP8";
  if (problem.type == ElementType::F32 && !problem.tf32)
    return "tensor cores cannot multiply exact FP32";
  if (auto reason = Operand(problem, MatmulOperand::A).explainTensorCoreRefusal())
    return reason;
  return Operand(problem, MatmulOperand::B).explainTensorCoreRefusal();
}

double getTensorCoreCycles(const MatmulProblem &problem, const MatmulSchedule &schedule,
                           const Gpu &gpu) {
  double teraflops = gpu.getTensorTeraflops(problem.type);
  double flopsPerCycle = teraflops * 1e3 / gpu.clockGhz / gpu.smCount;
  return 2.0 * schedule.tileM * schedule.tileN * schedule.tileK / flopsPerCycle;
}

double getMmaSyncCycles(const MatmulProblem &problem, const MatmulSchedule &schedule,
                        const Gpu &gpu) {
  double cycles = getTensorCoreCycles(problem, schedule, gpu) / gpu.architecture.mmaSyncShare;
  // From sm_90 to sm_110, FP8 fragments are widened and multiplied as FP16.
  int capability = gpu.architecture.computeCapability;
  bool isWidened = multipliesFp8(problem) && capability >= 90 && capability < 120;
  return isWidened ? cycles * gpu.fp8Teraflops / gpu.fp16Teraflops : cycles;
}

} // namespace ridgeline
