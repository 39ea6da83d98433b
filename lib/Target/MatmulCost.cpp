// The roofline price of a matmul schedule. docs/cost-model.md explains the model.

#include "ridgeline/Target/MatmulCost.h"

#include "DenseResult.h"
#include "ridgeline/Target/ScaleTiles.h"

#include <algorithm>
#include <cmath>

namespace ridgeline {
namespace {

constexpr double sharedBytesPerCycle = 128;
/// The share of L2 that keeps operands between their uses. Each half of a large L2 copies the lines
/// that its own SMs read.
constexpr double reusableL2Share = 0.5;
/// The height, in tiles of a cluster, of the bands that `rl::locateTile` walks.
constexpr double bandTiles = 8;
/// The latency of one trip through the epilogue's loop, from its read of shared memory to its
/// store.
constexpr double epilogueTripCycles = 100;

/// A problem at its typical dimensions, cut into tiles.
struct Tiling {
  Tiling(const MatmulProblem &problem, const MatmulSchedule &schedule)
      : m(problem.m.getTypical()), n(problem.n.getTypical()), k(problem.k.getTypical()),
        tileRows(std::ceil(m / schedule.tileM / schedule.cluster) * schedule.cluster),
        tileColumns(std::ceil(n / schedule.tileN)), steps(std::ceil(k / schedule.tileK)) {
    for (const Expr &extent : problem.batch)
      batch *= extent.getTypical();
  }

  double countTiles() const { return batch * tileRows * tileColumns; }
  double countResults() const { return batch * m * n; }

  double m, n, k;
  double tileRows, tileColumns, steps;
  double batch = 1;
};

/// How often each operand comes from DRAM. Blocks that run together share one read; a later wave
/// reads again whatever L2 could not keep.
std::pair<double, double> countDramReads(const Tiling &tiling, double lineBytesA, double lineBytesB,
                                         double wave, double bandHeight, const Gpu &gpu) {
  double capacity = reusableL2Share * gpu.l2Megabytes * (1 << 20);
  double waveRows = std::min(tiling.tileRows, std::max(bandHeight, wave / tiling.tileColumns));
  double waveColumns = std::min(tiling.tileColumns, wave / waveRows);
  double bandBytes = waveRows / tiling.tileRows * tiling.m * lineBytesA;
  return {bandBytes > capacity ? tiling.tileColumns / waveColumns : 1,
          tiling.n * lineBytesB > capacity ? tiling.tileRows / waveRows : 1};
}

int64_t toCount(double value) {
  return std::min(value, 0x1p62);
}

} // namespace

MatmulWork::MatmulWork(const MatmulProblem &problem, const MatmulSchedule &schedule, const Gpu &gpu,
                       const std::optional<Prologue> &prologue)
    : gpu(&gpu), usesTensorCores(schedule.family != MatmulFamily::Fma &&
                                 (problem.type != ElementType::F32 || problem.tf32)),
      isPersistent(schedule.isPersistent()), storesByTma(schedule.tmaStore),
      splits(schedule.splitK) {
  Tiling tiling(problem, schedule);
  blocks = tiling.countTiles() * splits;
  if (blocks == 0)
    return;
  const Family &family = getFamily(schedule.family);
  Footprint footprint = family.getFootprint(problem, schedule, gpu);
  resident =
      std::max(prologue ? prologue->resident : countResidentBlocks(footprint, gpu.architecture), 1);
  blocksPerSm = std::ceil(blocks / gpu.smCount);
  waves = std::ceil(blocksPerSm / resident);

  Operand a(problem, MatmulOperand::A), b(problem, MatmulOperand::B);
  double bytesA = a.countElements() * a.getBytesPerElement();
  double bytesB = b.countElements() * b.getBytesPerElement();
  double lineBytesA = tiling.k * a.getBytesPerElement();
  double lineBytesB = tiling.k * b.getBytesPerElement();
  auto [readsA, readsB] =
      countDramReads(tiling, lineBytesA, lineBytesB, resident * gpu.smCount / splits,
                     bandTiles * schedule.cluster, gpu);
  flops = 2 * tiling.countResults() * tiling.k;
  operandBytes = bytesA + bytesB;
  resultBytes = tiling.countResults() * problem.epilogueBytes;
  repeatedBytes = bytesA * (readsA - 1) + bytesB * (readsB - 1);

  StepWork step = family.getStepWork(problem, schedule, gpu);
  double steps = std::ceil(tiling.steps / splits);
  double rows = tiling.m / tiling.tileRows;
  computeCycles = steps * step.computeCycles;
  sharedCycles = steps * step.sharedBytes / sharedBytesPerCycle;
  stallCycles = steps * step.stallCycles;
  startCycles = step.startCycles;
  if (prologue) {
    // The blocks of the first wave are all in theirs at once, and nothing hides that. Later ones
    // take their turn beside other blocks' steps.
    double together = std::min(resident, blocksPerSm);
    startCycles += std::max(prologue->waitCycles, together * prologue->busyCycles);
    computeCycles += prologue->busyCycles * (1 - together / blocksPerSm);
  }
  double columns = tiling.n / tiling.tileColumns;
  accumulators = step.accumulators;
  fetchedBytes = (rows * lineBytesA + columns * lineBytesB / schedule.cluster) / splits;
  // Each block fetches whole tiles of scales, for all the columns of its pair.
  if (problem.bScales && problem.bScales->isTiled)
    fetchedBytes +=
        (std::ceil(columns / ScaleTiles::rows) * ScaleTiles::rows - columns / schedule.cluster) *
        tiling.k / problem.block / splits;
  // The tensor cores of a pair read each other's half of B where it lies.
  loadedBytes =
      accumulators > 0 ? fetchedBytes : (rows * lineBytesA + columns * lineBytesB) / splits;
  roundTrips = std::max(steps / step.stepsAhead - 1, 0.0);
  partialBytes = rows * schedule.tileN * sizeof(float);

  // On its way to TMA a tile passes through shared memory as its values, in place of 32-bit sums.
  double narrowing =
      storesByTma && problem.denseResult ? getByteWidth(*problem.denseResult) / 4.0 : 1;
  resultTileCycles = 2 * narrowing * getResultTileBytes(schedule) / sharedBytesPerCycle;
  double results = tiling.countResults() / tiling.countTiles();
  double chunks =
      std::ceil(countChunksPerThread(schedule) * results / (schedule.tileM * schedule.tileN));
  double trips = storesByTma ? countStoredPieces(schedule)
                             : std::ceil(chunks / countChunksInFlight(problem, schedule));
  epilogueCycles = trips * epilogueTripCycles +
                   results * problem.epilogueInstructions / gpu.architecture.fmaLanesPerSm;
  if (step.takesTurns) {
    // The trip then belongs to the epilogue, and only takes its turn in shared memory.
    sharedCycles += resultTileCycles;
    epilogueCycles += resultTileCycles;
    resultTileCycles = 0;
  }
  epilogueLoadBytes = results * problem.epilogueLoadBytes;
  epilogueWaits = epilogueLoadBytes > 0 ? trips : 0;
}

Cost MatmulWork::price(const Calibration &calibration, double cachedShare) const {
  if (blocks == 0)
    return {.microseconds = launchMicroseconds};
  double cycle = 1e-3 / gpu->clockGhz;
  double writtenBack =
      std::max(resultBytes - calibration.writeBackShare * gpu->l2Megabytes * (1 << 20), 0.0);
  double dram = (operandBytes * (1 - cachedShare) + repeatedBytes + writtenBack) /
                (calibration.dramShare * gpu->dramGbPerSecond * 1e3);

  // What one block asks of each resource in its mainloop.
  double busySms = std::min<double>(blocks, gpu->smCount);
  double loneRate = calibration.l2BytesPerSmCycle / cycle;
  double l2Rate = std::min(loneRate, calibration.l2Share * gpu->l2GbPerSecond * 1e3 / busySms);
  double compute = computeCycles * cycle / (usesTensorCores ? calibration.tensorCoreShare : 1);
  double shared = sharedCycles * cycle;
  double l2 = std::max(loadedBytes / loneRate, fetchedBytes / l2Rate);
  Bottleneck mainloop;
  mainloop.add(Bound::Compute, compute);
  mainloop.add(Bound::SharedMemory, shared);
  mainloop.add(Bound::L2, l2);
  mainloop.microseconds +=
      calibration.smInterference * (compute + shared + l2 - mainloop.microseconds);

  // Before its mainloop a block waits for the first loads, and after it comes the epilogue. Of the
  // blocks that share a tile, each stores its part, and the last loads them all.
  double drain = std::max(epilogueCycles * cycle, resultBytes * splits / blocks / l2Rate);
  // Warps that take their own panels from tensor memory wait for no whole tile.
  double epilogue = isPersistent && accumulators > 0 ? std::max(resultTileCycles * cycle, drain)
                                                     : resultTileCycles * cycle + drain;
  double handover = 0;
  if (splits > 1) {
    epilogue += partialBytes / l2Rate;
    handover = calibration.handoverMicroseconds + splits * partialBytes / loneRate;
  }
  double waits = epilogueWaits * memoryLatencyMicroseconds;
  double ends = startCycles * cycle + calibration.loadMicroseconds + epilogue + waits + handover;

  // A block on its own also suffers its stalls, and can outrun its loads.
  double alone = std::max(mainloop.microseconds + stallCycles * cycle,
                          roundTrips * calibration.loadMicroseconds);

  // Blocks that share an SM hide each other's ends, except in the first and the last wave.
  double busy = blocksPerSm * mainloop.microseconds;
  double throughput = busy + ends + (std::min(resident, blocksPerSm) - 1) * epilogue;
  double onChip = std::max(throughput, waves * (ends + alone)) - ends;
  if (isPersistent) {
    // Its tensor cores rest while a tile passes through shared memory, and with no warps for the
    // epilogue, during that too. Its results still take their turn in L2.
    double rest = resultTileCycles * cycle;
    if (storesByTma)
      rest += std::max(epilogueCycles * cycle, epilogueLoadBytes / loneRate) + waits;
    // Sums in tensor memory do not hold up the next tile. Their trip only takes its turn in shared
    // memory.
    if (accumulators > 0)
      rest = std::max(shared + rest - alone, 0.0);
    onChip = alone + (blocksPerSm - 1) * std::max({alone + rest, epilogue + waits,
                                                   (fetchedBytes + resultBytes / blocks) / l2Rate});
  }
  double time =
      ends + std::max(onChip, dram) + calibration.dramInterference * std::min(onChip, dram);

  Bottleneck slowest{mainloop.bound, busy};
  slowest.add(Bound::Memory, dram);
  double total = launchMicroseconds + calibration.setupMicroseconds + time;
  return {.flops = toCount(flops),
          .bytes = toCount(operandBytes + resultBytes + (splits > 1) * 2 * blocks * partialBytes),
          .bound = 2 * slowest.microseconds < total ? Bound::Latency : slowest.bound,
          .microseconds = total};
}

Cost price(const MatmulProblem &problem, const MatmulSchedule &schedule, const Gpu &gpu) {
  return MatmulWork(problem, schedule, gpu).price(getCalibration(gpu));
}

} // namespace ridgeline
