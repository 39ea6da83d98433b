// The calls of the attention mainloops.

#include "AttentionTiles.h"

#include "llvm/ADT/STLExtras.h"

#include <fmt/format.h>

#include <cmath>

namespace ridgeline {
namespace {

using enum MatmulFamily;

constexpr int elementBytes = 2;

/// How a launch shares out keys, however many tiles of rows it has.
struct Splitting {
  /// The most blocks for one tile.
  int most;
  /// The most blocks in all, unless no tile is split. The workspace has a slot for each.
  int64_t slots;
};

/// More tiles than typical are split less. The tiles of a paged problem vary far more, and a split
/// that its sequence is too short for costs next to nothing. So those may always fill the GPU.
Splitting chooseSplitting(const AttentionProblem &problem, const AttentionSchedule &schedule,
                          int64_t residentBlocks) {
  int64_t tiles = countRowTiles(problem, schedule).getTypical();
  Splitting splitting = {schedule.splitKeys, tiles * schedule.splitKeys};
  if (!problem.paging || schedule.tileRows > maxSplitRows)
    return splitting;
  // If there is no room for another split of the typical tiles, there may be for fewer tiles.
  if (splitting.slots + tiles > residentBlocks) {
    int64_t worthwhile = std::min<int64_t>(problem.keys.getMax() / (2 * schedule.tileKeys), 16);
    splitting.most = std::max(splitting.most, int(worthwhile));
  }
  splitting.slots = std::max(splitting.slots, residentBlocks);
  return splitting;
}

/// Completes the `rl::AttentionShape`, and gives the grid.
Expr describeSplit(const AttentionProblem &problem, const AttentionSchedule &schedule,
                   Splitting splitting, AggregateArgument &shape) {
  Expr tiles = countRowTiles(problem, schedule);
  if (splitting.most == 1 || 2 * tiles.getMin() > splitting.slots)
    return tiles;
  int64_t slotFloats = schedule.tileRows * (getStoredWidth(problem.valueSize, schedule) + 4);
  Expr splits = max(min(floorDiv(splitting.slots, max(tiles, 1)), splitting.most), 1);
  shape.fields.emplace_back(splits);
  shape.fields.emplace_back(
      ScratchPointer{ScratchPointer::Workspace, splitting.slots * slotFloats});
  shape.fields.emplace_back(ScratchPointer{ScratchPointer::Counters, splitting.slots / 2});
  return tiles * splits;
}

std::vector<Expr> padBatch(std::vector<Expr> values, int64_t filler) {
  values.insert(values.begin(), MatmulProblem::maxBatchAxes - values.size(), Expr(filler));
  return values;
}

std::string spell(float value) {
  return fmt::format("{:#}f", value);
}

std::string describeConfig(const AttentionProblem &problem, const AttentionSchedule &schedule,
                           int splits) {
  bool lowers = problem.diagonal && std::isfinite(problem.diagonal->ceiling);
  return fmt::format(
      "rl::AttentionConfig{{.headSize = {}, .valueSize = {}, .groups = {}, .scale = {}, "
      ".diagonal = rl::Diagonal::{}, .ceiling = {}, .zeroesNan = {}, .tileRows = {}, "
      ".tileKeys = {}, .stages = {}, .warpsRows = {}, .warpsKeys = {}, .splits = {}, "
      ".scoreLanes = {}, .polynomials = {}}}",
      problem.headSize, problem.valueSize, problem.groups, spell(problem.scale),
      problem.paging     ? "Ends"
      : lowers           ? "Lowers"
      : problem.diagonal ? "Hides"
                         : "None",
      spell(lowers ? problem.diagonal->ceiling : 0), problem.zeroesNan, schedule.tileRows,
      schedule.tileKeys, schedule.stages, schedule.warpsRows, schedule.warpsKeys, splits,
      schedule.getScoreLanes(), schedule.polynomials);
}

AggregateArgument describeOperand(const AttentionProblem &problem, MatmulOperand which,
                                  const StridedView &view) {
  ElementType type =
      problem.paging && which != MatmulOperand::A ? problem.paging->storedType : problem.type;
  AggregateArgument argument = {fmt::format("rl::AttentionOperand<{}>", getDeviceName(type).str()),
                                {OperandPointer{which, view.offset}}};
  llvm::append_range(argument.fields, padBatch(view.batchStrides, 0));
  argument.fields.emplace_back(view.rowStride);
  argument.fields.emplace_back(which == MatmulOperand::A ? problem.groupStride : 0);
  return argument;
}

/// Adds the tensor map of the keys or the values to `call`, and gives its `rl::TmaAccess`.
std::string addTensorMap(MainloopCall &call, const AttentionProblem &problem, MatmulOperand which,
                         int tileKeys) {
  const StridedView &view = which == MatmulOperand::B ? problem.k : problem.v;
  int size = which == MatmulOperand::B ? problem.headSize : problem.valueSize;
  // An empty dimension is not allowed. No box is copied from an empty operand, so one will do.
  TensorMapArgument map{
      .base = {which, view.offset},
      .type = problem.type,
      .dimensions = {size, max(problem.keys, 1)},
      .byteStrides = {(problem.keys.getMax() > 1 ? view.rowStride : size) * elementBytes},
      .box = {tmaLineLength, tileKeys},
      .swizzleBytes = tmaLineLength * elementBytes};
  std::vector<Expr> batch = padBatch(problem.batch, 1), strides = padBatch(view.batchStrides, 0);
  for (auto [extent, stride] : llvm::zip_equal(llvm::reverse(batch), llvm::reverse(strides)))
    if (stride != 0) {
      map.dimensions.push_back(max(extent, 1));
      map.byteStrides.push_back(stride * elementBytes);
      map.box.push_back(1);
    }
  call.arguments.emplace_back(map);
  return fmt::format("rl::TmaAccess{{.major = rl::Major::K, .batchAxes = {{{}, {}, {}}}}}",
                     strides[0] != 0, strides[1] != 0, strides[2] != 0);
}

} // namespace

MainloopCall describeMainloop(const AttentionProblem &problem, const AttentionSchedule &schedule,
                              const Gpu &gpu) {
  Footprint footprint = getFootprint(problem, schedule);
  MainloopCall call;
  call.threads = footprint.threads;
  call.minBlocksPerSm = countResidentBlocks(footprint, gpu.architecture);
  call.sharedBytes = footprint.sharedBytes;

  AggregateArgument shape = {
      "rl::AttentionShape",
      {problem.getRows(), problem.keys, problem.diagonal ? problem.diagonal->offset : 0}};
  llvm::append_range(shape.fields, padBatch(problem.batch, 1));
  Splitting splitting =
      chooseSplitting(problem, schedule, int64_t(call.minBlocksPerSm) * gpu.smCount);
  call.blocks = describeSplit(problem, schedule, splitting, shape);
  call.arguments = {shape, describeOperand(problem, MatmulOperand::A, problem.q)};
  std::string config = describeConfig(problem, schedule, splitting.most);
  if (schedule.family == Wgmma || schedule.family == Tcgen05) {
    std::string keys = addTensorMap(call, problem, MatmulOperand::B, schedule.tileKeys);
    std::string values = addTensorMap(call, problem, MatmulOperand::V, schedule.tileKeys);
    bool isWgmma = schedule.family == Wgmma;
    call.header = isWgmma ? "WgmmaAttention.cuh" : "Tcgen05Attention.cuh";
    call.callee = fmt::format("rl::{}Attention<{}, {}, {}>", isWgmma ? "wgmma" : "tcgen05", config,
                              keys, values);
  } else {
    call.arguments.emplace_back(describeOperand(problem, MatmulOperand::B, problem.k));
    call.arguments.emplace_back(describeOperand(problem, MatmulOperand::V, problem.v));
    call.header = problem.paging ? "PagedAttention.cuh" : "MmaSyncAttention.cuh";
    call.callee = problem.paging ? fmt::format("rl::pagedAttention<{}, rl::{}Products>", config,
                                               schedule.family == Fma ? "Fma" : "MmaSync")
                                 : fmt::format("rl::mmaSyncAttention<{}>", config);
  }
  return call;
}

} // namespace ridgeline
