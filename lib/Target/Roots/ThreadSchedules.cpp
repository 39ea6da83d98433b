// Lists the schedules of loop, row and column roots, and the blocks that each needs.

#include "ridgeline/Target/Roots/CustomRoot.h"
#include "ridgeline/Target/Roots/ElementBits.h"
#include "ridgeline/Target/Roots/Ordering.h"
#include "ridgeline/Target/Roots/Sampling.h"
#include "ridgeline/Target/Roots/Schedules.h"
#include "ridgeline/Target/Roots/Storage.h"
#include "ridgeline/Target/Roots/TransposeTile.h"
#include "ridgeline/Target/Roots/Windows.h"

using namespace mlir;
using namespace ridgeline;
using kernel::GroupOp;
using kernel::RootKind;
using Schedules = SmallVector<ThreadSchedule>;

static constexpr int64_t blockThreads = 128;
static constexpr int64_t maxLanes = 8;
/// With these two, a thread has 128 registers and holds at most 32 elements of each live value.
static constexpr int64_t maxTeamThreads = 512;
static constexpr int64_t maxChunks = 4;
static constexpr int64_t maxPixels = 8;
/// Bounds the unrolled multiply-adds of one tap, and with them the sums in registers.
static constexpr int64_t maxTapProducts = 256;

static SmallVector<Value> getBuffers(GroupOp group) {
  SmallVector<Value> buffers = group.getOperands();
  llvm::append_range(buffers, group.getResults());
  return buffers;
}

static bool storesNibbles(GroupOp group) {
  return llvm::any_of(group.getResults(), hasNibbles);
}

static int64_t powerOfTwoAbove(int64_t value) {
  return static_cast<int64_t>(llvm::PowerOf2Ceil(std::max<int64_t>(value, 1)));
}

static int64_t countChunks(int64_t columns, int64_t lanes) {
  return llvm::divideCeilSigned(std::max<int64_t>(columns, 1), lanes);
}

ChunkGrid::ChunkGrid(GroupOp group, ArrayRef<Expr> shape, const ThreadSchedule &schedule) {
  auto isPadded = [](Value buffer) { return getStorageShape(buffer) != graph::getShape(buffer); };
  Operation *root = findRoot(group);
  std::optional<Slide> slide = schedule.pixels > 1 ? findSlide(root) : std::nullopt;
  bool followsRows =
      isa_and_nonnull<graph::ConvOp>(root) || llvm::any_of(getBuffers(group), isPadded);
  // Chunks of 4-bit results start on a byte. In a dense tensor, odd rows do not.
  if (storesNibbles(group) && !shape.empty())
    followsRows = shape.back().isMultipleOf(2) ? followsRows || root : isPadded(group.getResult(0));
  if (followsRows)
    columnAxis = std::max<size_t>(shape.size(), 1) - 1;
  else
    columnAxis = slide ? slide->axis + 1 : 0;
  columns = product(shape.drop_front(columnAxis));
  counts = Exprs(shape.take_front(columnAxis));
  counts.push_back(ceilDiv(columns, schedule.lanes));
  if (slide)
    counts[slide->axis] = ceilDiv(counts[slide->axis], schedule.pixels);
}

int64_t ridgeline::getColumnUnroll(const Expr &height, const ThreadSchedule &schedule) {
  return std::min(countChunks(height.getMax(), schedule.threadsPerColumn), maxChunks);
}

/// Every number of lanes. The first gives the narrowest buffer 16-byte accesses.
static SmallVector<int64_t> listLanes(GroupOp group, const Expr &columns) {
  int64_t preferred = 1;
  for (Value buffer : getBuffers(group))
    preferred = std::max(preferred, getVectorElements(buffer));
  SmallVector<int64_t> all = {std::min({preferred, maxLanes, powerOfTwoAbove(columns.getMax())})};
  for (int64_t lanes = maxLanes; lanes > (storesNibbles(group) ? 1 : 0); lanes /= 2)
    if (lanes != all.front())
      all.push_back(lanes);
  return all;
}

static Schedules listRowSchedules(GroupOp group, const Domain &domain) {
  Schedules schedules;
  int64_t columns = domain.getColumns().getMax();
  for (int64_t lanes : listLanes(group, columns)) {
    auto add = [&](int64_t team) {
      if (team * lanes < domain.getWidestBlock())
        return;
      int64_t chunks = countChunks(columns, lanes * team);
      schedules.push_back({.lanes = lanes,
                           .threads = team > warpThreads ? team : blockThreads,
                           .threadsPerRow = team,
                           .chunks = chunks <= maxChunks ? chunks : 0});
    };
    // Up to a warp, more threads cost only shuffles. Past it they cost barriers, so registers fill
    // first.
    int64_t fewest = std::min(powerOfTwoAbove(countChunks(columns, lanes)), warpThreads);
    int64_t needed = powerOfTwoAbove(countChunks(columns, lanes * maxChunks));
    int64_t preferred = std::clamp(needed, fewest, maxTeamThreads);
    add(preferred);
    for (int64_t team = 1; team <= maxTeamThreads; team *= 2)
      if (team != preferred)
        add(team);
  }
  return schedules;
}

/// The fewest columns that a block of a column root may take: whole sectors, unless the elements of
/// one column are adjacent already.
static int64_t countSectorColumns(const Profile &profile) {
  int64_t columns = 1;
  for (const Access &access : profile.accesses)
    if (access.role == Access::Role::Input &&
        !llvm::is_contained(ArrayRef(access.strides).drop_front(profile.shape.size()), 1))
      columns = std::max(columns, sectorBytes * 8 / getElementBits(access.buffer));
  return columns;
}

/// The threads that share a block of columns are a team, which is less than a warp.
static bool fitsTeam(const Domain &domain, int64_t lanes) {
  return domain.getWidestBlock() < lanes * warpThreads;
}

static Schedules listColumnSchedules(GroupOp group, const Domain &domain) {
  Schedules schedules;
  int64_t largestTeam = powerOfTwoAbove(product(getWindow(findRoot(group))).getMax());
  Expr columns = ChunkGrid(group, domain.getShape(), {}).columns;
  int64_t narrowest = std::min(countSectorColumns(domain.getProfile(group)), columns.getMax());
  narrowest = std::max(narrowest, domain.getWidestBlock());
  for (int64_t lanes : listLanes(group, columns)) {
    if (!fitsTeam(domain, lanes))
      continue;
    for (int64_t threads : {blockThreads, maxTeamThreads})
      for (int64_t width = warpThreads; width > 0; width /= 2)
        if (threads / width <= largestTeam && width * lanes >= narrowest)
          schedules.push_back(
              {.lanes = lanes, .threads = threads, .threadsPerColumn = threads / width});
    schedules.push_back({.lanes = lanes, .threads = blockThreads});
  }
  return schedules;
}

static Schedules listLoopSchedules(GroupOp group, const Domain &domain) {
  Operation *root = findRoot(group);
  Schedules schedules;
  if (!root && !storesNibbles(group))
    schedules = TransposeTile::listSchedules(domain.getProfile(group), maxLanes);
  bool hasBlocks = domain.getWidestBlock() > 1;
  std::optional<Slide> slide = storesNibbles(group) || hasBlocks ? std::nullopt : findSlide(root);
  int64_t mostPixels =
      slide ? std::min(powerOfTwoAbove(domain.getShape()[slide->axis].getMax()), maxPixels) : 1;
  Expr columns = ChunkGrid(group, domain.getShape(), {}).columns;
  auto conv = dyn_cast_or_null<graph::ConvOp>(root);
  int64_t fewestLanes = 0;
  for (int64_t lanes : listLanes(group, columns)) {
    std::optional<ChannelRun> run = conv ? getChannelRun(conv, lanes) : ChannelRun{1, 1};
    if (!run || lanes < fewestLanes || !fitsTeam(domain, lanes))
      continue;
    // Half the best width may fill more SMs. Less would only repeat the tests for the padding.
    if (conv && !fewestLanes)
      fewestLanes = lanes / 2;
    for (int64_t threads : {blockThreads, blockThreads / 2, blockThreads * 2})
      schedules.push_back({.lanes = lanes, .threads = threads});
    for (int64_t pixels = 2; pixels <= mostPixels; pixels *= 2)
      if (pixels * lanes * run->channels <= maxTapProducts)
        schedules.push_back({.lanes = lanes, .threads = blockThreads, .pixels = pixels});
  }
  return schedules;
}

Schedules ridgeline::listThreadSchedules(GroupOp group, const Domain &domain) {
  if (group.getRoot() == RootKind::Row)
    return listRowSchedules(group, domain);
  if (group.getRoot() == RootKind::Column)
    return listColumnSchedules(group, domain);
  if (ordersRows(group.getRoot()))
    return listOrderingSchedules(findRoot(group));
  if (group.getRoot() == RootKind::Sample)
    return listSampleSchedules(cast<graph::SampleOp>(findRoot(group)));
  if (group.getRoot() == RootKind::Custom)
    return {getCustomSchedule(group)};
  return listLoopSchedules(group, domain);
}

Expr ridgeline::getGrid(GroupOp group, const Domain &domain, const ThreadSchedule &schedule) {
  if (group.getRoot() == RootKind::Row)
    return ceilDiv(domain.getRows(), schedule.threads / schedule.threadsPerRow);
  if (ordersRows(group.getRoot()))
    return getOrderingGrid(findRoot(group), schedule);
  if (group.getRoot() == RootKind::Sample)
    return getSampleGrid(cast<graph::SampleOp>(findRoot(group)), schedule);
  if (schedule.hasTile())
    return product(TransposeTile(domain.getProfile(group), schedule).countTiles());
  return ceilDiv(product(ChunkGrid(group, domain.getShape(), schedule).counts),
                 schedule.threads / schedule.threadsPerColumn);
}
