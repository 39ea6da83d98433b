// Counts what the threads of a loop, row or column root do under a schedule, for the roofline
// model. docs/generated-kernels.md explains it.

#include "ridgeline/Target/Roots/CustomRoot.h"
#include "ridgeline/Target/Roots/ElementBits.h"
#include "ridgeline/Target/Roots/Ordering.h"
#include "ridgeline/Target/Roots/Sampling.h"
#include "ridgeline/Target/Roots/Schedules.h"
#include "ridgeline/Target/Roots/Storage.h"
#include "ridgeline/Target/Roots/TransposeTile.h"
#include "ridgeline/Target/Roots/Windows.h"
#include "ridgeline/Target/ThreadWork.h"

#include <cmath>
#include <numeric>

using namespace mlir;
using namespace ridgeline;
using kernel::GroupOp;
using Role = Access::Role;
using Axes = SmallVector<size_t>;

static constexpr double sectorsPerL1Cycle = 4;
/// How many warps are looked at to find the sectors of a request.
static constexpr int64_t sampledWarps = 4;

/// Instructions: for a thread to find its place; for an access, with its address; and for the
/// divisions behind an address that does not follow from that of the lane before.
static constexpr double startWork = 12, accessWork = 3, divisionWork = 8;
/// The cycles that a warp waits for a shuffle, and for a barrier with a store and a load around it.
static constexpr double shuffleCycles = 25, barrierCycles = 80;
/// How many loads of a serial loop the compiler's unrolling keeps in flight.
static constexpr double loadsInFlight = 4;
/// Of a thread that holds no data.
static constexpr int64_t baseRegisters = 24;

static Axes listAxes(size_t first, size_t end) {
  return llvm::to_vector(llvm::seq(first, end));
}

namespace {
/// One way for threads to visit all points. A warp takes `width` adjacent chunks, whose lanes
/// follow `laneAxes`, from each of some lines, which are `lineStep` apart along `lineAxes`.
struct Sweep {
  Axes laneAxes, lineAxes;
  int64_t width;
  int64_t lineStep = 1;
  /// The chunks that exist, and how many times a warp takes its turn at them.
  double chunks = 0, turns = 0;
};

/// How the lanes of a chunk make an access.
struct Requests {
  int64_t count = 1;
  /// The elements that a thread gets from each.
  int64_t elements = 1;
  bool needsDivisions = false;
};

class Counter {
public:
  Counter(GroupOp group, const Domain &domain, const ThreadSchedule &schedule, const Gpu &gpu)
      : group(group), domain(domain), profile(domain.getProfile(group)), schedule(schedule),
        gpu(gpu), rank(profile.shape.size()), lanes(schedule.lanes) {
    for (const Expr &extent : llvm::concat<const Expr>(profile.shape, profile.window))
      extents.push_back(extent.getTypical());
    work = {.flops = profile.flops,
            .bytes = profile.bytes,
            .blocks = double(getGrid(group, domain, schedule).getTypical()),
            .threads = schedule.threads,
            .registers = baseRegisters + 2 * lanes};
    warps = work.blocks * schedule.threads / warpThreads;
  }

  ThreadWork count();

private:
  void countLoop();
  void countTile();
  void countRows();
  void countColumns();

  int64_t countPoints(ArrayRef<size_t> axes) const;
  Requests getRequests(const Access &access, ArrayRef<size_t> laneAxes) const;
  double sampleSectors(const Access &access, const Sweep &sweep, int64_t elements) const;
  /// Adds an access that each chunk of `sweep` makes `times` times.
  void add(const Access &access, const Sweep &sweep, double times = 1);

  GroupOp group;
  const Domain &domain;
  const Profile &profile;
  const ThreadSchedule &schedule;
  const Gpu &gpu;
  size_t rank;
  int64_t lanes;
  SmallVector<int64_t> extents;
  ThreadWork work;
  double warps;
};
} // namespace

int64_t Counter::countPoints(ArrayRef<size_t> axes) const {
  int64_t points = 1;
  for (size_t axis : axes)
    points *= extents[axis];
  return points;
}

/// Mirrors the choice that the tiler makes, which has to hold for all values of the symbols.
Requests Counter::getRequests(const Access &access, ArrayRef<size_t> laneAxes) const {
  Exprs laneExtents = profile.getExtents(laneAxes), outerStrides = access.strides;
  std::optional<Expr> step;
  Expr run = 1;
  for (auto [axis, extent] : llvm::reverse(llvm::zip_equal(laneAxes, laneExtents))) {
    if (extent == 1)
      continue;
    step = step.value_or(access.strides[axis]);
    if (access.strides[axis] != *step * run) {
      if (!run.isMultipleOf(lanes))
        return {.count = lanes, .needsDivisions = true};
      break;
    }
    run *= extent;
    outerStrides[axis] = 0;
  }
  if (step.value_or(0) != 1)
    return {.count = step.value_or(0) == 0 ? 1 : lanes};
  int64_t elements =
      std::gcd(access.offset.getKnownDivisor(), std::min(lanes, getVectorElements(access.buffer)));
  for (const Expr &stride : outerStrides)
    elements = std::gcd(elements, stride.getKnownDivisor());
  return {lanes / elements, elements};
}

/// The sectors that a request touches, for each thread that takes part.
double Counter::sampleSectors(const Access &access, const Sweep &sweep, int64_t elements) const {
  // Made-up addresses, as of a gather, may wrap around.
  auto getOffset = [&](ArrayRef<size_t> axes, int64_t position) {
    uint64_t offset = 0;
    for (size_t axis : llvm::reverse(axes)) {
      offset += uint64_t(position % extents[axis]) * access.typicalStrides[axis];
      position /= extents[axis];
    }
    return offset;
  };
  int64_t chunks = llvm::divideCeilSigned(countPoints(sweep.laneAxes), lanes);
  int64_t lines = llvm::divideCeilSigned(countPoints(sweep.lineAxes), sweep.lineStep);
  if (chunks == 0 || lines == 0)
    return 0;
  int64_t width = std::min(sweep.width, chunks);
  int64_t height = std::min(warpThreads / sweep.width, lines);
  uint64_t origin = access.offset.getTypical(), bits = getElementBits(access.buffer);
  double touched = 0;
  for (int64_t warp = 0; warp < sampledWarps; ++warp) {
    SmallVector<uint64_t, warpThreads> sectors;
    for (int64_t line = 0; line < height; ++line) {
      int64_t number = warp % (lines / height) * height + line;
      uint64_t start = origin + getOffset(sweep.lineAxes, number * sweep.lineStep);
      for (int64_t chunk = 0; chunk < width; ++chunk) {
        int64_t column = (warp % (chunks / width) * width + chunk) * lanes;
        uint64_t first = start + getOffset(sweep.laneAxes, column);
        sectors.push_back(first / elements * elements * bits / 8 / sectorBytes);
      }
    }
    llvm::sort(sectors);
    touched += llvm::unique(sectors) - sectors.begin();
  }
  return touched / (sampledWarps * height * width);
}

void Counter::add(const Access &access, const Sweep &sweep, double times) {
  Requests requests = getRequests(access, sweep.laneAxes);
  double each = times * access.share * requests.count;
  double sectors = each * sweep.chunks * sampleSectors(access, sweep, requests.elements);
  work.instructions += each * sweep.turns * (accessWork + requests.needsDivisions * divisionWork);
  work.l1Cycles += std::max(each * sweep.turns, sectors / sectorsPerL1Cycle);
  // L1 keeps what is small, such as a bias, so that each SM fetches it once.
  double everywhere =
      double(gpu.smCount) * graph::getByteCount(access.buffer.getType()).getTypical();
  work.l2Bytes += access.role == Role::Store ? sectors * sectorBytes
                                             : std::min(sectors * sectorBytes, everywhere);
}

void Counter::countLoop() {
  ChunkGrid grid(group, profile.shape, schedule);
  Sweep sweep = {listAxes(grid.columnAxis, rank), listAxes(0, grid.columnAxis),
                 std::clamp<int64_t>(grid.counts.back().getTypical(), 1, warpThreads)};
  sweep.chunks = product(grid.counts).getTypical();
  warps = sweep.turns = std::ceil(sweep.chunks / warpThreads);

  double pixels = schedule.pixels, taps = countPoints(listAxes(rank, extents.size()));
  double inputs = taps;
  Operation *root = findRoot(group);
  std::optional<Slide> slide = findSlide(root);
  if (pixels > 1) {
    int64_t positions = slide->countPositions(schedule.pixels);
    inputs *= double(positions) / slide->taps;
    sweep.lineStep = slide->axis + 1 == grid.columnAxis ? schedule.pixels : 1;
    work.registers += lanes * (schedule.pixels + positions);
  }
  if (auto conv = dyn_cast_or_null<graph::ConvOp>(root))
    inputs /= getChannelRun(conv, lanes)->channels;

  for (const Access &access : profile.accesses)
    add(access, sweep,
        access.role == Role::Input    ? inputs
        : access.role == Role::Filter ? taps
                                      : pixels);
  work.instructions += warps * lanes * pixels * profile.pointWork;
  if (root) {
    work.instructions += warps * lanes * (pixels * taps + inputs * profile.windowWork);
    // A short loop over one axis of the window is unrolled whole.
    double together = std::max<double>(loadsInFlight, slide ? slide->taps : 0);
    work.cachedRoundTrips = std::max(std::ceil(taps / together) - 1, 0.0);
  }
}

void Counter::countTile() {
  TransposeTile tile(profile, schedule);
  double chunks = double(countPoints(listAxes(0, rank))) / lanes;
  Sweep across = {tile.acrossAxes, tile.alongAxes, tile.bankChunks};
  Sweep along = {tile.alongAxes, tile.acrossAxes, std::min(tile.length / lanes, warpThreads)};
  if (tile.isWhole) {
    along = {tile.acrossAxes, {}, warpThreads};
    llvm::append_range(along.laneAxes, tile.alongAxes);
  }
  along.chunks = across.chunks = chunks;
  along.turns = warps * tile.countPasses(/*along=*/true);
  across.turns = warps * tile.countPasses(/*along=*/false);

  ArrayRef<Value> values = profile.transposition->values;
  for (const Access &access : profile.accesses)
    add(access, llvm::is_contained(values, access.source) == tile.readsAlong ? along : across);
  double sharedAccesses = values.size() * (along.turns + across.turns * lanes);
  work.instructions += along.turns * lanes * profile.pointWork + sharedAccesses * accessWork;
  work.l1Cycles +=
      values.size() * (along.turns * warpThreads / tile.bankChunks + across.turns * lanes);
  work.stallCycles = barrierCycles;
  work.sharedBytes = tile.getBytes() * std::ssize(values);
  work.registers += tile.countPasses(tile.readsAlong) * tile.chunkBytes / sizeof(float);
}

void Counter::countRows() {
  int64_t team = schedule.threadsPerRow;
  Sweep sweep = {listAxes(domain.getColumnAxis(), rank), listAxes(0, domain.getColumnAxis()),
                 std::min(team, warpThreads)};
  double perRow = std::ceil(double(countPoints(sweep.laneAxes)) / lanes);
  double steps = schedule.chunks ? schedule.chunks : std::ceil(perRow / team);
  sweep.chunks = perRow * countPoints(sweep.lineAxes);
  sweep.turns = warps * steps;

  // A row that does not stay in registers is read for each reduction, and again to be stored.
  auto hasAllPoints = [&](Value result) {
    return graph::getElementCount(result) == product(profile.shape);
  };
  double passes =
      schedule.chunks ? 1 : profile.reductions + llvm::any_of(group.getResults(), hasAllPoints);
  for (const Access &access : profile.accesses)
    add(access, sweep, access.role == Role::Store ? 1 : passes);
  double shuffles = profile.reductions * std::log2(team);
  work.instructions += sweep.turns * lanes * passes * profile.pointWork + 2 * warps * shuffles;
  work.l1Cycles += warps * shuffles;
  work.stallCycles =
      shuffles * shuffleCycles + (team > warpThreads ? profile.reductions * barrierCycles : 0);
  work.registers += 2 * lanes * schedule.chunks;
  if (!schedule.chunks) {
    work.roundTrips = std::ceil(steps / loadsInFlight);
    work.cachedRoundTrips = (passes - 1) * work.roundTrips;
  }
}

void Counter::countColumns() {
  ChunkGrid grid(group, profile.shape, schedule);
  int64_t team = schedule.threadsPerColumn,
          unroll = getColumnUnroll(product(profile.window), schedule);
  Sweep results = {
      listAxes(grid.columnAxis, rank), {}, std::min(schedule.threads / team, warpThreads)};
  results.chunks = product(grid.counts).getTypical();
  results.turns = team > 1 ? work.blocks : warps;

  Sweep inputs = results;
  inputs.lineAxes = listAxes(rank, extents.size());
  double height = countPoints(inputs.lineAxes);
  work.roundTrips = std::ceil(height / (team * unroll));
  inputs.chunks *= height;
  inputs.turns = warps * work.roundTrips * unroll;

  for (const Access &access : profile.accesses)
    add(access, access.role == Role::Input ? inputs : results);
  work.instructions +=
      lanes * (inputs.turns * (profile.windowWork + 1) + results.turns * profile.pointWork);
  work.registers += lanes * unroll;
  if (team > 1) {
    double shuffles = std::log2(warpThreads / results.width);
    work.instructions += 2 * warps * lanes * (shuffles + 1);
    work.l1Cycles += warps * lanes * (shuffles + 2);
    work.stallCycles = std::log2(team) * shuffleCycles + barrierCycles;
  }
}

ThreadWork Counter::count() {
  if (group.getRoot() == kernel::RootKind::Row)
    countRows();
  else if (group.getRoot() == kernel::RootKind::Column)
    countColumns();
  else if (schedule.hasTile())
    countTile();
  else
    countLoop();
  work.warps = warps;
  work.instructions += warps * startWork;
  return work;
}

Cost ridgeline::price(GroupOp group, const Domain &domain, const ThreadSchedule &schedule,
                      const Gpu &gpu) {
  if (group.getRoot() == kernel::RootKind::Custom)
    return priceCustom(group, gpu);
  if (ordersRows(group.getRoot()))
    return priceOrdering(group, domain, schedule, gpu);
  if (group.getRoot() == kernel::RootKind::Sample)
    return priceSample(group, domain, schedule, gpu);
  return price(Counter(group, domain, schedule, gpu).count(), gpu);
}
