// What selection needs to know about a family of matmul mainloops. Each family is one file.

#pragma once

#include "OperandAccess.h"

namespace ridgeline {

/// What one block takes from its SM.
struct Footprint {
  int threads = 0;
  int sharedBytes = 0;
  /// Enough for each thread to run the mainloop without spilling.
  int registers = 0;
  /// Of tensor memory.
  int tensorColumns = 0;
};

/// What one block does in one step of the mainloop.
struct StepWork {
  /// For how long it occupies the tensor cores or the FMA units of its SM.
  double computeCycles = 0;
  /// Written to and read from shared memory.
  double sharedBytes = 0;
  /// For how long barriers and dependent instructions leave those units to other blocks.
  double stallCycles = 0;
  /// How many later steps' loads are in flight meanwhile.
  int stepsAhead = 1;
  /// Spent once, on starting the pipeline.
  double startCycles = 0;
  /// How many tiles of sums the block keeps in tensor memory. With none, they are in registers.
  int accumulators = 0;
  /// Whether other warps multiply the next tile while this one's sums leave their registers.
  bool takesTurns = false;
};

class Family {
public:
  virtual std::optional<std::string> explainRefusal(const MatmulProblem &problem,
                                                    const Gpu &gpu) const = 0;

  /// The schedules that the mainloop implements for a problem that it accepts, whether or not they
  /// fit an SM.
  virtual std::vector<MatmulSchedule> listSchedules(const MatmulProblem &problem) const = 0;

  virtual Footprint getFootprint(const MatmulProblem &problem, const MatmulSchedule &schedule,
                                 const Gpu &gpu) const = 0;

  virtual StepWork getStepWork(const MatmulProblem &problem, const MatmulSchedule &schedule,
                               const Gpu &gpu) const = 0;

  /// The header, the callee and the arguments for the operands.
  virtual MainloopCall describeCall(const MatmulProblem &problem,
                                    const MatmulSchedule &schedule) const = 0;

  /// Whether the mainloop takes an `rl::ComputedRows` as operand A.
  virtual bool readsComputedRows(const MatmulProblem &, const MatmulSchedule &) const {
    return false;
  }

protected:
  ~Family() = default;
};

const Family &getFmaFamily();
const Family &getMmaSyncFamily();
const Family &getWgmmaFamily();
const Family &getTcgen05Family();
const Family &getTcgen05BlockScaledFamily();
const Family &getSkinnyFamily();
const Family &getBlockScaledFamily();
const Family &getUnpackingFamily();
const Family &getUnpackingSkinnyFamily();
const Family &getTmaMmaSyncFamily();
const Family &getTmaBlockScaledFamily();
const Family &getFamily(MatmulFamily family);

constexpr MatmulFamily allFamilies[] = {
    MatmulFamily::Fma,         MatmulFamily::MmaSync,       MatmulFamily::Wgmma,
    MatmulFamily::Skinny,      MatmulFamily::Unpacking,     MatmulFamily::UnpackingSkinny,
    MatmulFamily::BlockScaled, MatmulFamily::Tcgen05,       MatmulFamily::Tcgen05BlockScaled,
    MatmulFamily::TmaMmaSync,  MatmulFamily::TmaBlockScaled};

constexpr int warpSize = 32;
/// The skinny mainloops take at most two tiles of 16 rows, the second of which finds B in L2.
constexpr int maxSkinnyRows = 32;
/// The rows of an `rl::ResultTile` are multiples of this.
constexpr int resultTileColumns = 32;
constexpr int tensorColumnsPerSm = 512;

/// How many such blocks an SM runs at once, leaving each enough registers for a long epilogue.
/// Zero if not even one fits.
int countResidentBlocks(const Footprint &footprint, const Architecture &architecture);

/// The size of the device library's `rl::ResultTile`, which reuses the operands' shared memory.
int getResultTileBytes(const MatmulSchedule &schedule);

/// In how many pieces a tile leaves through TMA, as `rl::StoredStrip` cuts it.
inline int countStoredPieces(const MatmulSchedule &schedule) {
  return schedule.tileN > 128 ? 2 : 1;
}

/// The bytes of both operands that one step consumes.
int getStepBytes(const MatmulProblem &problem, const MatmulSchedule &schedule);

/// Why the operands cannot be multiplied as they are stored, with nothing to unpack or to scale.
std::optional<std::string> explainFormatRefusal(const MatmulProblem &problem);

/// The reasons for a refusal that all tensor-core families for such operands share.
std::optional<std::string> explainTensorCoreRefusal(const MatmulProblem &problem, const Gpu &gpu);

/// For how long one step occupies an SM's tensor cores at their peak rate.
double getTensorCoreCycles(const MatmulProblem &problem, const MatmulSchedule &schedule,
                           const Gpu &gpu);

/// The same at the rate that `mma.sync` reaches.
double getMmaSyncCycles(const MatmulProblem &problem, const MatmulSchedule &schedule,
                        const Gpu &gpu);

/// From one `mma.sync` to the next that adds to the same sums.
constexpr double mmaSyncLatencyCycles = 33;

/// The `rl::MmaSyncConfig` of a schedule.
std::string describeMmaSyncConfig(const MatmulSchedule &schedule, const OperandAccess &a,
                                  const OperandAccess &b);

inline bool multipliesFp8(const MatmulProblem &problem) {
  return problem.type == ElementType::F8E4M3 || problem.type == ElementType::F8E5M2;
}

} // namespace ridgeline
