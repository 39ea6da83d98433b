// The roofline price of an attention schedule. docs/attention.md explains the model.

#include "AttentionTiles.h"
#include "ridgeline/Target/MatmulCost.h"

#include "llvm/Support/MathExtras.h"

#include <algorithm>
#include <cmath>

namespace ridgeline {
namespace {

constexpr double elementBytes = 2;
/// What one SM does in a cycle.
constexpr double sharedBytesPerCycle = 128;
constexpr double exponentialsPerCycle = 16;
constexpr double maximaOrConversionsPerCycle = 64;
/// Beside its exponential, each score is shifted and added to its row's sum.
constexpr double exponentialInstructions = 3;
/// Resources do not overlap perfectly: this share of the others' time adds to the busiest one's.
constexpr double interference = 0.25;
/// The same with `tcgen05`, where they share little but power. It is set by one published rate.
constexpr double tensorMemoryInterference = 0.1;
/// The barriers of a step, and its chain of products, shuffles and exponentials.
constexpr double stepLatencyCycles = 350;
/// A block's barriers, divisions and stores after its last product.
constexpr double fixedCycles = 400;
constexpr double l2LatencyMicroseconds = 0.3;
/// With a thread for each row, a score takes half a maximum of three, half a conversion, its
/// exponential, and half of two packed instructions, which count double.
constexpr double rowSoftmaxInstructions = 4;
/// A polynomial takes a clamp, a shift and half of seven packed instructions, less the exponential.
constexpr double polynomialInstructions = 8;
/// A load whose lanes each read another row takes 32 sectors, of which L1 serves four in a cycle.
constexpr double rowLoadCycles = 8;
/// From issuing a `tcgen05` product to the wait that sees it, beside the time that it runs.
constexpr double commitLatencyCycles = 150;

/// The microseconds that one block spends on its steps.
struct Pace {
  /// Of each step, on an SM that other blocks keep busy.
  Bottleneck step;
  /// Of each step, if nothing fills its waits.
  double aloneStep = 0;
  /// What the first and the last step add, which overlap no other.
  double ramps = 0;
};

double getFlopsPerCycle(const Gpu &gpu) {
  return gpu.fp16Teraflops * 1e3 / gpu.clockGhz / gpu.smCount;
}

/// For all but `tcgen05`. A cycle takes `cycle` microseconds, and a step's loads take `l2`.
Pace paceInRegisters(const AttentionProblem &problem, const AttentionSchedule &schedule,
                     const Gpu &gpu, double cycle, double l2) {
  bool isWgmma = schedule.family == MatmulFamily::Wgmma;
  double scores = schedule.tileRows * schedule.tileKeys;
  double head = llvm::alignTo(problem.headSize, 16);
  double value = llvm::alignTo(problem.valueSize, isWgmma ? 64 : 16);
  double flopsPerCycle = getFlopsPerCycle(gpu) * (isWgmma ? 1 : gpu.architecture.mmaSyncShare);
  double products = 2 * scores * (head + value) / flopsPerCycle;

  // The phases of a softmax follow each other, so none fills the units that another leaves idle:
  // the scores and their maxima, the exponentials, their conversion in pairs, and the correction
  // of the sums so far.
  double lanes = gpu.architecture.fmaLanesPerSm;
  double softmax = scores * (problem.score.instructions / lanes + 1 / maximaOrConversionsPerCycle) +
                   scores * std::max(1 / exponentialsPerCycle, exponentialInstructions / lanes) +
                   scores / 2 / maximaOrConversionsPerCycle +
                   schedule.tileRows * schedule.warpsKeys * value / lanes;

  // Each warp, or warpgroup, reads its own queries and all of its keys and values.
  double readers = isWgmma ? schedule.warpsRows / 4 : schedule.warpsRows;
  double elements = (readers + 1) * schedule.tileKeys * (head + value) +
                    schedule.tileRows * schedule.warpsKeys * head;
  // FP8 passes through shared memory once more, to be widened.
  if (getStoredBytes(problem) == 1)
    elements += schedule.tileKeys * (head + value);
  double shared = elements * elementBytes / sharedBytesPerCycle;
  // Without tensor cores, a warp's load from shared memory serves about four multiply-adds.
  if (schedule.family == MatmulFamily::Fma) {
    products = scores * (problem.headSize + problem.valueSize) / lanes;
    shared = products * lanes / warpSize / 4;
  }

  Bottleneck step;
  step.add(Bound::Compute, std::max(products, softmax) * cycle);
  step.add(Bound::SharedMemory, shared * cycle);
  step.add(Bound::L2, l2);
  double all = (products + softmax + shared) * cycle + l2;
  step.microseconds += interference * (all - step.microseconds);

  // A warp's softmax waits for its products, so only other warps can fill the tensor cores then.
  double warpsPerPartition = schedule.warpsRows * schedule.warpsKeys / 4.0;
  double chain = std::max(products, shared) * (isWgmma ? 0.5 : 1) + softmax;
  return {step, (chain / warpsPerPartition + stepLatencyCycles) * cycle};
}

/// The cycles of an SM for each score, where a thread has a row to itself.
struct RowSoftmax {
  RowSoftmax(const ScoreWork &score, int polynomials, const Architecture &architecture) {
    double share = polynomials / 8.0, lanes = architecture.fmaLanesPerSm;
    scoreFunction = (score.instructions + score.maskInstructions) / lanes;
    double others = scoreFunction + rowSoftmaxInstructions / lanes;
    double arithmetic = others + share * polynomialInstructions / lanes;
    double exponentials = (1 - share) / exponentialsPerCycle;
    bound = exponentials >= others ? Bound::Exponentials : Bound::Compute;
    cycles = std::max(exponentials, arithmetic) + interference * std::min(exponentials, arithmetic);
  }

  Bound bound;
  /// With a second warp in each partition, whose exponentials run beside this one's other phases.
  double cycles;
  double scoreFunction;
};

/// For `tcgen05`, whose products take neither instructions nor registers from the softmax.
Pace paceInTensorMemory(const AttentionProblem &problem, const AttentionSchedule &schedule,
                        const Gpu &gpu, double cycle, double l2) {
  double scores = schedule.tileRows * schedule.tileKeys;
  double tiles = double(schedule.tileRows) / tensorMemoryLanes;
  double head = llvm::alignTo(problem.headSize, 16);
  double value = getStoredWidth(problem.valueSize, schedule);
  double tensorCores = 2 * scores * (head + value) / getFlopsPerCycle(gpu);
  RowSoftmax softmax(problem.score, schedule.polynomials, gpu.architecture);

  // Keys and values are written once, and each tile of rows reads them and its queries. The score
  // function's loads go through the same memory, as L1.
  double elements = (tiles + 1) * schedule.tileKeys * (head + value) + schedule.tileRows * head;
  double loads = problem.score.keyLoads + problem.score.queryLoads * rowLoadCycles;
  double shared = elements * elementBytes / sharedBytesPerCycle + scores / warpSize * loads;

  Bottleneck step;
  step.add(Bound::Compute, tensorCores * cycle);
  step.add(softmax.bound, scores * softmax.cycles * cycle);
  step.add(Bound::SharedMemory, shared * cycle);
  step.add(Bound::L2, l2);
  double all = (tensorCores + scores * softmax.cycles + shared) * cycle + l2;
  step.microseconds += tensorMemoryInterference * (all - step.microseconds);

  // The next scores are ready when a warpgroup ends a step, but its own phases follow each other.
  // The tiles also take turns in one buffer, which each holds for a product and two handovers.
  double softmaxChain =
      scores / tiles * (softmax.cycles + softmax.scoreFunction) + stepLatencyCycles;
  double bufferChain = tensorCores * head / (head + value) + tiles * stepLatencyCycles;
  double ramps = std::max(tensorCores, shared) / tiles + 2 * commitLatencyCycles;
  return {step, std::max(softmaxChain, bufferChain) * cycle, ramps * cycle};
}

/// The mean and the greatest number of keys that a block reads.
std::pair<double, double> countKeys(const AttentionProblem &problem, int tileRows, int tileKeys) {
  double keys = problem.keys.getTypical(), rows = problem.getRows().getTypical();
  if (!problem.diagonal)
    return {keys, keys};
  constexpr double maxSamples = 64;
  double tiles = std::ceil(rows / tileRows), samples = std::min(tiles, maxSamples);
  double sum = 0, visible = 0;
  for (int sample = 1; sample <= samples; ++sample) {
    double end = std::min(std::ceil(tiles * sample / samples) * tileRows, rows);
    visible = std::ceil(end / problem.groups) + problem.diagonal->offset.getTypical();
    visible = std::clamp(std::ceil(visible / tileKeys) * tileKeys, 0.0, keys);
    sum += visible;
  }
  return {sum / samples, visible};
}

/// The block that comes last loads the results of four splits at a time.
double priceMerge(const AttentionProblem &problem, const AttentionSchedule &schedule,
                  const Calibration &calibration) {
  if (schedule.splitKeys == 1)
    return 0;
  double rows = std::min<double>(problem.getRows().getTypical(), schedule.tileRows);
  double threads = schedule.warpsRows * schedule.warpsKeys * warpSize;
  double passes = std::ceil(rows * problem.valueSize / 8 / threads);
  return calibration.handoverMicroseconds +
         passes * std::ceil(schedule.splitKeys / 4.0) * l2LatencyMicroseconds;
}

int64_t toCount(double value) {
  return std::min(value, 0x1p62);
}

/// Every batch has the same queries and keys.
Cost priceBatches(const AttentionProblem &problem, const AttentionSchedule &schedule,
                  const Gpu &gpu) {
  double batch = product(problem.batch).getTypical(), rows = problem.getRows().getTypical();
  double blocks = batch * std::ceil(rows / schedule.tileRows) * schedule.splitKeys;
  if (blocks == 0)
    return {.microseconds = launchMicroseconds};
  auto [meanKeys, mostKeys] = countKeys(problem, schedule.tileRows, schedule.tileKeys);
  // A split that lies past a finite mask's diagonal has no high score to prove its keys weightless.
  if (schedule.splitKeys > 1 && problem.diagonal && std::isfinite(problem.diagonal->ceiling))
    meanKeys = mostKeys = problem.keys.getTypical();
  double mostSteps = std::ceil(mostKeys / schedule.tileKeys / schedule.splitKeys);
  double meanSteps = mostSteps * meanKeys / std::max(mostKeys, 1.0);

  const Calibration &calibration = getCalibration(gpu);
  // The power limit lowers the clock of the whole SM, and not only that of its tensor cores.
  double cycle = 1e-3 / (gpu.clockGhz * calibration.tensorCoreShare);
  double resident = countResidentBlocks(getFootprint(problem, schedule), gpu.architecture);
  double blocksPerSm = std::ceil(blocks / gpu.smCount);
  double l2Rate = std::min(calibration.l2BytesPerSmCycle * gpu.clockGhz * 1e3,
                           calibration.l2Share * gpu.l2GbPerSecond * 1e3 /
                               std::min<double>(blocks, gpu.smCount));
  double keyBytes = (problem.headSize + problem.valueSize) * getStoredBytes(problem);
  double rowBytes =
      problem.headSize * getByteWidth(problem.type) + problem.valueSize * problem.epilogueBytes;
  double bytes = batch * (rows * rowBytes + mostKeys * keyBytes) + problem.score.bytes;

  double l2 = meanKeys / schedule.splitKeys / std::max(meanSteps, 1.0) *
              (keyBytes + schedule.tileRows * problem.score.bytesPerScore) / l2Rate;
  auto [step, aloneStep, ramps] = schedule.family == MatmulFamily::Tcgen05
                                      ? paceInTensorMemory(problem, schedule, gpu, cycle, l2)
                                      : paceInRegisters(problem, schedule, gpu, cycle, l2);
  // A tile is asked for half a step less than `stages` ahead.
  aloneStep = std::max(
      {aloneStep, step.microseconds, calibration.loadMicroseconds / (schedule.stages - 0.5)});
  double resultBytes = schedule.warpsKeys * schedule.tileRows * problem.valueSize * sizeof(float);
  double ends = calibration.loadMicroseconds + ramps +
                std::min<double>(rows, schedule.tileRows) * rowBytes / l2Rate +
                (fixedCycles + 2 * resultBytes / sharedBytesPerCycle) * cycle;

  double busy = blocksPerSm * meanSteps * step.microseconds;
  double waves = std::ceil(blocksPerSm / resident);
  double dram = bytes / (calibration.dramShare * gpu.dramGbPerSecond * 1e3);
  double onSms = std::max({busy + (resident > 1 ? 1 : waves) * ends, ends + mostSteps * aloneStep,
                           waves * (ends + meanSteps * aloneStep)});
  double time = std::max(onSms, dram + ends) + interference * std::min(onSms - ends, dram);

  Bottleneck slowest{step.bound, busy};
  slowest.add(Bound::Memory, dram);
  double total = launchMicroseconds + calibration.setupMicroseconds + time +
                 priceMerge(problem, schedule, calibration);
  // Split keys write their partial results, with two totals for each row, and read them back.
  if (schedule.splitKeys > 1)
    bytes += 2 * batch * rows * schedule.splitKeys * (problem.valueSize + 2) * sizeof(float);
  return {.flops = toCount(2 * batch * rows * countKeys(problem, 1, 1).first *
                           (problem.headSize + problem.valueSize)),
          .bytes = toCount(bytes),
          .bound = 2 * slowest.microseconds < total ? Bound::Latency : slowest.bound,
          .microseconds = total};
}

} // namespace

int choosePolynomials(const ScoreWork &score, const Architecture &architecture) {
  auto getCycles = [&](int count) { return RowSoftmax(score, count, architecture).cycles; };
  int best = 0;
  for (int count = 1; count <= 8; ++count)
    best = getCycles(count) < getCycles(best) ? count : best;
  return best;
}

Cost price(const AttentionProblem &problem, const AttentionSchedule &schedule, const Gpu &gpu) {
  if (!problem.paging)
    return priceBatches(problem, schedule, gpu);
  // The sequences share the tokens evenly, and each ends at the typical length.
  int64_t tokens = problem.queries.getTypical();
  int64_t sequences =
      std::max<int64_t>(std::min(tokens, problem.paging->sequences.getTypical()), 1);
  AttentionProblem even = problem;
  even.batch.emplace_back(sequences);
  even.queries = ceilDiv(tokens, sequences);
  even.keys = max(getTypicalKeys(problem), even.queries);
  even.diagonal->offset = even.keys - even.queries;
  Cost cost = priceBatches(even, schedule, gpu);
  cost.bytes += tokens * product(problem.batch).getTypical() *
                (problem.headSize + problem.valueSize) * getStoredBytes(problem);
  // A block reads the starts and then the page table, unless an early start hides both.
  if (!gpu.architecture.hasProgrammaticLaunch())
    cost.microseconds += 2 * memoryLatencyMicroseconds;
  return cost;
}

} // namespace ridgeline
