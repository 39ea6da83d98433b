// Sizes a launch's prefetches. Its constants are estimates that no measurement has fitted.

#include "ridgeline/Target/Prefetch.h"

#include "SplitK.h"

#include "llvm/Support/MathExtras.h"

#include <numeric>

namespace ridgeline {
namespace {

/// With more rows, a launch is no longer bound by reading its weights.
constexpr int64_t maxRows = 64;
/// For how long DRAM may have nothing else to do: a gap, or a launch that is bound by latency.
constexpr double idleMicroseconds = 4;
/// Each half of a large L2 copies what its own SMs read, and the predecessor needs room too.
constexpr double maxL2Share = 0.25;
/// Of the budget, for any one buffer that is fetched whole.
constexpr int64_t wholeBufferParts = 8;
constexpr int64_t lineBytes = 128, sectorBytes = 32;

} // namespace

Prefetcher::Prefetcher(const MatmulProblem &problem, const MatmulSchedule &schedule, int resident,
                       const Gpu &gpu)
    : problem(problem), splits(schedule.splitK),
      blocks(countTiles(problem, schedule).getTypical() * splits),
      firstWave(std::min<int64_t>(blocks, int64_t{resident} * gpu.smCount)) {
  if (gpu.architecture.hasProgrammaticLaunch() && problem.batch.empty() && blocks > 0 &&
      problem.m.getTypical() <= maxRows)
    budget = int64_t(std::min(idleMicroseconds * gpu.dramGbPerSecond * 1e3,
                              maxL2Share * gpu.l2Megabytes * (1 << 20)));
}

std::optional<Prefetch> Prefetcher::getMatrix(int64_t bufferBytes) const {
  const StridedView &view = problem.b;
  if (budget == 0 || !problem.n.isConstant() || !view.rowStride.isConstant() || view.offset != 0 ||
      view.depthStride != 1)
    return std::nullopt;
  int64_t rows = problem.n.getConstant();
  int64_t rowBytes = view.rowStride.getConstant() * getBitWidth(problem.getBType()) / 8;
  if (rowBytes <= 0 || rowBytes % vectorBytes != 0 || rows * rowBytes != bufferBytes)
    return std::nullopt;
  // The blocks of a tile each start at their own depth.
  int64_t parts = std::gcd(splits, rowBytes / vectorBytes);
  Prefetch prefetch = {.pieces = rows * parts, .stride = rowBytes / parts};
  if (prefetch.pieces > INT32_MAX || prefetch.stride > INT32_MAX)
    return std::nullopt;
  prefetch.perBlock = llvm::divideCeilSigned(prefetch.pieces, blocks);
  int64_t lines = budget / (firstWave * prefetch.perBlock * lineBytes);
  prefetch.bytes = std::min(prefetch.stride, std::max<int64_t>(lines, 1) * lineBytes);
  return prefetch;
}

std::optional<Prefetch> Prefetcher::getWhole(int64_t bufferBytes) const {
  if (bufferBytes == 0 || bufferBytes > budget / wholeBufferParts)
    return std::nullopt;
  int64_t sectors = llvm::divideCeilSigned(bufferBytes, sectorBytes);
  return Prefetch{sectors, sectorBytes, sectorBytes,
                  llvm::divideCeilSigned(sectors, firstWave * warpSize) * warpSize};
}

} // namespace ridgeline
