// `cp.async.bulk`: one thread has the copy engine (TMA) move a range or a box of a tensor.
#include "Checks/WarpChecker.h"
#include "Instructions/FloatFormat.h"
#include "Instructions/Rules.h"
#include "Machine/Block.h"
#include "Machine/Mbarrier.h"
#include "Machine/MemoryAccess.h"
#include "Machine/TensorMap.h"

#include <algorithm>
#include <utility>

namespace ridgeline::sim {
namespace {

using enum Type;

constexpr uint32_t chunkBytes = 16;
constexpr uint32_t cacheLineBytes = 64;

/// A checked copy between rows in global memory and consecutive, swizzled rows in shared memory.
struct Transfer {
  /// The part of a row that lies inside the tensor: `[begin, end)` in bytes, starting at `global`.
  struct Row {
    std::byte *global = nullptr;
    uint32_t begin = 0;
    uint32_t end = 0;
  };

  TensorMap map;
  /// Where the map was read from, if that is global memory.
  std::span<const std::byte> mapInMemory;
  Window shared;
  uint32_t sharedAddress = 0;
  uint32_t rowBytes = 0;
  std::vector<Row> rows;

  uint64_t bytes() const { return uint64_t(rowBytes) * rows.size(); }

  BulkRanges ranges() const {
    BulkRanges touched = {mapInMemory, {shared.at(sharedAddress), bytes()}};
    for (const Row &row : rows)
      touched.global.emplace_back(row.global, row.end - row.begin);
    return touched;
  }

  /// Calls `visit(shared, global, count)` for each chunk, `count` bytes of which are in the tensor.
  template <typename Visit>
  void forEachChunk(Visit visit) const {
    uint32_t address = sharedAddress;
    for (const Row &row : rows) {
      for (uint32_t offset = 0; offset < rowBytes; offset += chunkBytes, address += chunkBytes) {
        bool isInside = offset >= row.begin && offset < row.end;
        visit(shared.at(swizzle(address, map.swizzleBytes)),
              isInside ? row.global + (offset - row.begin) : nullptr,
              isInside ? std::min(row.end - offset, chunkBytes) : 0);
      }
    }
  }

  void load() const {
    forEachChunk([&](std::byte *to, const std::byte *from, uint32_t count) {
      if (count == chunkBytes) {
        std::memcpy(to, from, chunkBytes);
      } else {
        std::memset(to, map.fillsWithNan ? poisonByte : 0, chunkBytes);
        std::copy_n(from, count, to);
      }
      for (uint32_t offset = 0; map.roundsToTf32 && offset < count; offset += 4)
        storeAs<uint32_t>(to + offset, encodeFloat(loadAs<float>(to + offset), TF32));
    });
  }

  void store() const {
    forEachChunk(
        [](const std::byte *from, std::byte *to, uint32_t count) { std::copy_n(from, count, to); });
  }
};

[[noreturn]] void refuse(unsigned lane, const std::string &why) {
  throw LaneFault{FindingKind::IllegalInstruction, lane, why};
}

TensorMap readTensorMap(Warp &warp, unsigned lane, uint64_t address, unsigned rank) {
  auto map = loadAs<TensorMap>(
      resolve(warp, lane, address,
              {Space::Generic, Direction::Read, 128, TensorMap::alignment, Route::TensorMap}));
  if (map.tag != TensorMap::encodedTag)
    refuse(lane, concat("there is no tensor map at ", Hex{address}));
  if (map.flags & TensorMap::overreaches)
    refuse(lane, "on Blackwell, the map of a tensor under 128 KiB that is not dense may fault "
                 "unless its bit 85 is cleared");
  if (map.rank != rank)
    refuse(lane, concat("a ", rank, "d copy uses a tensor map of rank ", map.rank));
  return map;
}

/// The tap of the filter that an im2col copy adds to each pixel, or zeros for a tiled copy.
Coordinates readTap(Warp &warp, const Instruction &instruction, unsigned lane, const TensorMap &map,
                    const Coordinates &corner) {
  unsigned count = instruction.modifiers.operation;
  if (map.isIm2col != (count != 0))
    refuse(lane, map.isIm2col ? "a tiled copy uses an im2col tensor map"
                              : "an im2col copy uses a tiled tensor map");
  Coordinates tap = {};
  for (unsigned axis = 1; axis <= count; ++axis) {
    if (corner[axis] < map.firstPixel(axis) || corner[axis] > map.lastPixel(axis))
      refuse(lane,
             concat("coordinate ", axis, " is ", corner[axis], ", outside the bounding box from ",
                    map.firstPixel(axis), " to ", map.lastPixel(axis)));
    tap[axis] = uint16_t(warp.read(instruction.operands[1 + map.rank + axis], false, lane));
    if (tap[axis] >> map.im2colBits())
      refuse(lane,
             concat("the im2col offset ", tap[axis], " has more than ", map.im2colBits(), " bits"));
  }
  return tap;
}

/// Finds the rows of the box whose first element is at `corner`, each moved by `tap`.
void addBoxRows(Warp &warp, unsigned lane, const Coordinates &corner, const Coordinates &tap,
                Direction direction, Transfer &transfer) {
  const TensorMap &map = transfer.map;
  int64_t firstByte = corner[0] * map.elementBytes;
  if (firstByte % chunkBytes)
    refuse(lane,
           concat("the innermost coordinate, ", corner[0], ", is not at a multiple of 16 bytes"));
  transfer.rowBytes = map.box[0] * map.elementBytes;
  if (map.swizzleBytes > transfer.rowBytes)
    refuse(lane,
           "the simulator does not know the layout of rows that are shorter than their swizzle");
  int64_t begin = std::max<int64_t>(-firstByte, 0);
  int64_t end = std::min<int64_t>(map.sizes[0] * map.elementBytes - firstByte, transfer.rowBytes);

  RowWalk walk(map, corner);
  do {
    if (transfer.bytes() > warp.block.sharedMemory.size())
      refuse(lane, "the box is larger than the block's shared memory");
    uint64_t address = map.address + firstByte + begin;
    bool isInside = begin < end;
    for (unsigned axis = 1; axis < map.rank; ++axis) {
      uint64_t coordinate = walk[axis] + tap[axis];
      isInside &= coordinate < map.sizes[axis];
      address += coordinate * map.strides[axis - 1];
    }
    Transfer::Row &row = transfer.rows.emplace_back();
    if (isInside)
      row = {resolve(warp, lane, address,
                     {Space::Global, direction, uint32_t(end - begin), 1, Route::Bulk}),
             uint32_t(begin), uint32_t(end)};
  } while (walk.advance());
}

/// The operands are the shared address; then a tensor map, `count` coordinates and `operation`
/// im2col offsets, or with a count of zero a global address and a size; and for a load, the
/// mbarrier and the mask of a multicast.
Transfer plan(Warp &warp, const Instruction &instruction, unsigned lane, Direction ofGlobal) {
  const Slot *slots = instruction.operands;
  unsigned rank = instruction.modifiers.count;
  uint64_t address = warp.read(slots[1], true, lane);
  Transfer transfer;
  if (rank == 0) {
    uint32_t bytes = transfer.rowBytes = warp.read(slots[2], false, lane);
    if (bytes % chunkBytes)
      refuse(lane, concat("a bulk copy moves a multiple of 16 bytes, not ", bytes));
    transfer.rows = {
        {resolve(warp, lane, address, {Space::Global, ofGlobal, bytes, chunkBytes, Route::Bulk}), 0,
         bytes}};
  } else {
    transfer.map = readTensorMap(warp, lane, address, rank);
    if (spaceOfGeneric(address) == Space::Global)
      transfer.mapInMemory = {warp.block.findAllocation(address).at(address), sizeof(TensorMap)};
    Coordinates corner = {};
    for (unsigned axis = 0; axis < rank; ++axis)
      corner[axis] = warp.lanes<int32_t>(slots[2 + axis])[lane];
    if (ofGlobal == Direction::Write && std::ranges::min(corner) < 0)
      refuse(lane, "a tensor store cannot start at a negative coordinate");
    Coordinates tap = readTap(warp, instruction, lane, transfer.map, corner);
    addBoxRows(warp, lane, corner, tap, ofGlobal, transfer);
  }
  return transfer;
}

/// Gives a transfer its place in shared memory, and returns the block that has it.
Block &place(Warp &warp, unsigned lane, uint32_t address, Space space, Direction direction,
             Transfer &transfer) {
  resolve(warp, lane, address,
          {space, direction, uint32_t(transfer.bytes()), transfer.map.rank ? 128 : chunkBytes,
           Route::Bulk});
  Block &owner = ownerOf(warp, lane, address, space);
  transfer.shared = owner.sharedWindow();
  transfer.sharedAddress = address;
  return owner;
}

/// `pairBit` is the bit in which the ranks of the receiver and of the mbarrier's block may differ.
void startLoad(Warp &warp, unsigned lane, Transfer transfer, Space space, uint32_t address,
               uint32_t barrierAddress, unsigned pairBit) {
  Block &receiver = place(warp, lane, address, space, Direction::Write, transfer);
  Mbarrier barrier =
      Mbarrier::atAddress(warp, lane, barrierAddress, pairBit ? Space::SharedCluster : space);
  if ((barrier.owner().rank ^ receiver.rank) & ~pairBit)
    refuse(lane, concat("the mbarrier must be in the block that receives the copy",
                        pairBit ? ", or in its peer" : ""));
  if (warp.checks)
    warp.checks->issueBulkLoad(lane, transfer.ranges(), barrier.address());
  std::memset(transfer.shared.at(transfer.sharedAddress), poisonByte, transfer.bytes());
  barrier.defer(warp.block, [transfer = std::move(transfer), barrier]() mutable {
    transfer.load();
    barrier.expectBytes(-int64_t(transfer.bytes()));
  });
}

template <bool IsMulticast>
void executeLoad(Warp &warp, const Instruction &instruction) {
  const Slot *last = instruction.operands + 2 + std::max<unsigned>(instruction.modifiers.count, 1) +
                     instruction.modifiers.operation;
  Space space = instruction.modifiers.space;
  unsigned pairBit = instruction.immediate;
  for (unsigned lane : LanesOf{warp.active}) {
    Transfer transfer = plan(warp, instruction, lane, Direction::Read);
    for (const Transfer::Row &row : transfer.rows)
      for (uint32_t offset = 0; offset < row.end - row.begin; offset += cacheLineBytes)
        __builtin_prefetch(row.global + offset);
    uint32_t address = warp.read(instruction.operands[0], false, lane);
    uint32_t barrier = warp.read(last[0], false, lane);
    if (!IsMulticast) {
      startLoad(warp, lane, std::move(transfer), space, address, barrier, pairBit);
      continue;
    }
    for (unsigned rank : LanesOf{uint16_t(warp.read(last[1], false, lane))})
      startLoad(warp, lane, transfer, space, addressInBlock(address, rank),
                addressInBlock(barrier, (rank & ~pairBit) | (rankNamedBy(barrier) & pairBit)),
                pairBit);
  }
}

void executeStore(Warp &warp, const Instruction &instruction) {
  for (unsigned lane : LanesOf{warp.active}) {
    Transfer transfer = plan(warp, instruction, lane, Direction::Write);
    place(warp, lane, warp.read(instruction.operands[0], false, lane), Space::Shared,
          Direction::Read, transfer);
    if (warp.checks)
      warp.checks->issueBulkStore(lane, transfer.ranges());
    warp.async.bulkStores[lane].add([transfer = std::move(transfer)] { transfer.store(); });
  }
}

void executeCommit(Warp &warp, const Instruction &) {
  for (unsigned lane : LanesOf{warp.active})
    warp.async.bulkStores[lane].commit();
  if (!warp.checks)
    return;
  warp.checks->commitGroup(Channel::BulkSource);
  warp.checks->commitGroup(Channel::BulkStore);
}

template <bool OnlyForReads>
void executeWait(Warp &warp, const Instruction &instruction) {
  for (unsigned lane : LanesOf{warp.active})
    warp.async.bulkStores[lane].waitForGroups(instruction.immediate);
  if (warp.checks)
    warp.checks->waitForGroups(Channel::BulkSource, instruction.immediate);
  if (warp.checks && !OnlyForReads)
    warp.checks->waitForGroups(Channel::BulkStore, instruction.immediate);
}

/// Also notes the number of im2col offsets.
unsigned takeRank(Decoder &decoder) {
  if (!decoder.take("tensor"))
    return 0;
  if (!decoder.take("tile") && decoder.take("im2col")) {
    decoder.modifiers.operation = decoder.requireOneOf({"3d", "4d", "5d"}) + 1;
    return decoder.modifiers.operation + 2;
  }
  return decoder.requireOneOf({"1d", "2d", "3d", "4d", "5d"}) + 1;
}

/// It moves nothing that a kernel could see, but its range must be one that a copy could read.
void executePrefetch(Warp &warp, const Instruction &instruction) {
  for (unsigned lane : LanesOf{warp.active}) {
    uint64_t address = warp.read(instruction.operands[0], true, lane);
    uint32_t bytes = warp.read(instruction.operands[1], false, lane);
    std::string what = concat("a bulk prefetch of ", bytes, " bytes at ", Hex{address});
    if (bytes % chunkBytes || address % chunkBytes)
      refuse(lane, concat(what, " does not start and end at multiples of 16 bytes"));
    if (!warp.block.findAllocation(address).contains(address, bytes))
      throw LaneFault{FindingKind::IllegalAddress, lane, concat(what, " is out of bounds")};
  }
}

void decodePrefetch(Decoder &decoder) {
  unsigned rank = takeRank(decoder);
  decoder.require("L2");
  decoder.require("global");
  bool hasPolicy = takeCacheHints(decoder);
  if (rank == 0) {
    decoder.readAddress(decoder.next(), Space::Global);
    decoder.read(U32);
    if (hasPolicy)
      decoder.read(B64);
    return decoder.emit(executePrefetch);
  }
  while (decoder.hasOperand())
    decoder.next();
  decoder.emitNothing();
}

void decodeTransfer(Decoder &decoder) {
  decoder.modifiers.usesAsyncProxy = true;
  unsigned rank = decoder.modifiers.count = takeRank(decoder);
  Space to = decoder.modifiers.space = decoder.takeSpace();
  bool isLoad = withinBlock(to) == Space::Shared;
  if ((!isLoad && to != Space::Global) ||
      decoder.takeSpace() != (isLoad ? Space::Global : Space::Shared))
    decoder.reject("the simulator copies only between global and shared memory");
  decoder.require(isLoad ? "mbarrier::complete_tx::bytes" : "bulk_group");

  const ptx::Operand &destination = decoder.next();
  const ptx::Operand &source = decoder.next();
  ptx::Operand global = isLoad ? source : destination;
  std::vector<ptx::Operand> coordinates = std::exchange(global.elements, {});
  decoder.readAddress(isLoad ? destination : source, Space::Shared);
  decoder.readAddress(global, rank ? Space::Generic : Space::Global);
  if (coordinates.size() != rank)
    decoder.reject(concat("expected ", rank, " coordinates"));
  for (const ptx::Operand &coordinate : coordinates)
    decoder.read(coordinate, S32);
  if (rank == 0)
    decoder.read(U32);
  if (isLoad) {
    const ptx::Operand &barrier = decoder.next();
    if (decoder.modifiers.operation)
      decoder.readVector(B16, decoder.modifiers.operation);
    decoder.readAddress(barrier, Space::Shared);
  } else if (decoder.modifiers.operation) {
    decoder.reject("im2col stores are not simulated");
  }
  if (auto group =
          isLoad && rank ? decoder.takeOneOf({"cta_group::1", "cta_group::2"}) : std::nullopt) {
    decoder.requireSpecificTarget(100, 110);
    decoder.instruction.immediate = *group;
  }
  bool isMulticast = to == Space::SharedCluster && decoder.take("multicast::cluster");
  if (isMulticast)
    decoder.read(B16);
  if (takeCacheHints(decoder))
    decoder.read(B64);
  decoder.emit(isMulticast ? executeLoad<true> : isLoad ? executeLoad<false> : executeStore);
}

} // namespace

void decodeBulkCopy(Decoder &decoder) {
  decoder.requireArchitecture(90);
  if (decoder.take("prefetch"))
    return decodePrefetch(decoder);
  if (decoder.take("commit_group"))
    return decoder.emit(executeCommit);
  if (!decoder.take("wait_group"))
    return decodeTransfer(decoder);
  decoder.instruction.immediate = uint32_t(decoder.nextInteger());
  decoder.emit(decoder.take("read") ? executeWait<true> : executeWait<false>);
}

} // namespace ridgeline::sim
