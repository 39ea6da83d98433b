// The price of a matmul in two steps: counting its work, and timing that with fitted constants.
// docs/cost-model.md explains the model and how `ridgeline-fit` finds the constants.

#pragma once

#include "ridgeline/Target/Matmul.h"

namespace ridgeline {

/// What a product's data sheet does not say.
struct Calibration {
  /// Of the data sheet's DRAM bandwidth, after refresh and the row misses of reading by tiles.
  double dramShare;
  /// Of the tensor cores' peak, at the clock that the power limit allows under load.
  double tensorCoreShare;
  /// Of the L2 bandwidth in the table of GPUs, which is an estimate.
  double l2Share;
  /// Of the capacity of L2, in which results stay past the end of the launch that writes them.
  double writeBackShare;
  /// What one SM draws from L2 when the others leave it room.
  double l2BytesPerSmCycle;
  /// An SM's resources do not overlap perfectly: this share of the others' time adds to the busiest
  /// one's.
  double smInterference;
  /// The same between the SMs and DRAM, which also draw on one budget of power.
  double dramInterference;
  /// How long a load takes while the pipelines keep memory busy.
  double loadMicroseconds;
  /// What a kernel spends once before its first load: fetching its code, parameters and addresses.
  double setupMicroseconds;
  /// From a block's last partial sums to the first load of them by the block that adds them up.
  double handoverMicroseconds;
};

/// Round values among the fitted ones. Every fit starts here.
const Calibration &getTypicalCalibration();
/// Fitted for the products that have measurements, and typical for the others.
const Calibration &getCalibration(const Gpu &gpu);

/// What each block does before its mainloop, if it computes an operand itself.
struct Prologue {
  /// How many blocks then fit an SM.
  int resident = 0;
  /// For how long it waits for loads and barriers, and how long it occupies its SM.
  double waitCycles = 0;
  double busyCycles = 0;
};

/// What a legal schedule asks of a GPU at the typical dimensions.
class MatmulWork {
public:
  MatmulWork(const MatmulProblem &problem, const MatmulSchedule &schedule, const Gpu &gpu,
             const std::optional<Prologue> &prologue = std::nullopt);

  /// Plain arithmetic, cheap enough for a fit to repeat. `cachedShare` of the operands' bytes are
  /// in L2 from the start, as when a benchmark repeats a launch. The compiler counts on none.
  Cost price(const Calibration &calibration, double cachedShare = 0) const;

private:
  const Gpu *gpu;
  bool usesTensorCores = false;
  bool isPersistent = false;
  bool storesByTma = false;
  /// The tiles of sums that a block keeps in tensor memory.
  int accumulators = 0;

  // Of the launch.
  double flops = 0;
  double blocks = 0;
  double operandBytes = 0;
  double resultBytes = 0;
  /// Second reads of what L2 cannot keep.
  double repeatedBytes = 0;
  double splits = 1;

  // Of the SM with the most blocks, which runs them in waves of `resident`.
  double blocksPerSm = 0;
  double resident = 1;
  double waves = 0;

  // Of one block, or of one tile of a persistent block.
  double computeCycles = 0;
  double sharedCycles = 0;
  double stallCycles = 0;
  double startCycles = 0;
  double loadedBytes = 0;
  /// What it reads from L2 itself. The rest comes from its cluster.
  double fetchedBytes = 0;
  /// How often it would wait a whole load if it did nothing else, after the first.
  double roundTrips = 0;
  double resultTileCycles = 0;
  double epilogueCycles = 0;
  /// How often a thread of the epilogue waits for a load, and what the block loads there.
  double epilogueWaits = 0;
  double epilogueLoadBytes = 0;
  double partialBytes = 0;
};

} // namespace ridgeline
