// How paged attention moves keys and values: from pages and operands to shared memory, and from
// operands to pages.

#pragma once

#include "AttentionInstructions.cuh"
#include "PagedBlock.cuh"
#include "Unpack.cuh"

namespace rl {

/// The numbers of the pages from some tile of keys on, one in each lane of a warp.
template <AttentionConfig config>
struct PageWindow {
  static constexpr int pagesPerTile = config.tileKeys / pageTokens;
  static constexpr int size = (config.stages + 1) * pagesPerTile;
  static_assert(config.tileKeys % pageTokens == 0 && size <= 32);

  PageWindow() = default;
  RL_DEVICE PageWindow(const PagedBlock<config> &block, int firstTile) : firstTile(firstTile) {
    int lane = threadIdx.x % 32, index = firstTile * pagesPerTile + lane;
    int end = min(block.past, block.visible.end * config.tileKeys);
    page = load(block.pages, index, lane < size && index * pageTokens < end);
  }

  /// This waits for the load, so it comes as late as it can.
  RL_DEVICE void check(const PagedSequences &sequences, unsigned pages) {
    sequences.report(sequences.badPage, page >= pages);
    page = page < pages ? page : 0;
  }

  RL_DEVICE unsigned getPage(int tile, unsigned key) const {
    return __shfl_sync(~0u, page, (tile - firstTile) * pagesPerTile + key / pageTokens);
  }

  int firstTile;
  unsigned page;
};

/// Some of the rows of a tile. The new ones are those that an earlier launch of this step wrote.
enum class Rows { All, Old, New };

/// Brings a block's keys, or its values, to shared memory. Rows past the last key become zeros and
/// are not read, since the rest of a page may hold anything.
///
/// FP8 for tensor cores lands in stages of half the size. Each thread later widens the very bytes
/// that it copied, which takes no barrier, into one more `Tile`.
template <AttentionConfig config, class Tile, class Stored>
class PagedRows {
  static constexpr int threads = WarpShare<config>::threads;
  static constexpr bool widens = sizeof(Stored) == 1 && sizeof(typename Tile::Element) == 2;
  static constexpr int stageBytes = widens ? Tile::bytes / 2 : Tile::bytes;

public:
  static constexpr int bytes = config.stages * stageBytes + (widens ? Tile::bytes : 0);

  RL_DEVICE PagedRows(const PagedBlock<config> &block, SharedAddress memory, const Stored *cache,
                      const AttentionOperand<Stored> &operand)
      : block(block), memory(memory), share(Tile::getShare()), rowStride(operand.rowStride),
        end(min(block.shape.keys, block.visible.end * config.tileKeys)) {
    static_assert(threads / Tile::chunks % pageTokens == 0, "a thread keeps to one row of a page");
    cached =
        cache + ((block.locatePage(0) + share.row % pageTokens) * Tile::rowLength + share.column);
    fresh = operand.getMatrix(block.origin) +
            (share.column - (long long)block.shape.diagonal * rowStride);
  }

  /// Starts to copy `rows` of the tile `index`.
  template <Rows rows = Rows::All>
  RL_DEVICE void fetch(int stage, int index, const PageWindow<config> &window) const {
    SharedAddress start = memory + stage * stageBytes;
    int first = index * config.tileKeys + share.row;
    unsigned pageLength = block.shape.batch[2] * pageTokens * Tile::rowLength;
    auto getCached = [&](int down) {
      return cached + (unsigned long long)window.getPage(index, share.row + down) * pageLength;
    };
    auto copy = [&](int, unsigned offset, const Stored *source, int length) {
      if constexpr (widens)
        copyHalfChunkAsync(start + offset / 2, source, length > 0);
      else
        Tile::copyChunk(start + offset, source, length);
    };
    // Most tiles lie wholly in the cache, and need no test for each row.
    if (__all_sync(~0u, (index + 1) * config.tileKeys <= block.past)) {
      if constexpr (rows != Rows::New)
        Tile::template forEachChunk<threads>(share, getCached, copy);
      return;
    }
    auto getAddress = [&](int down) {
      const Stored *dense = fresh + (long long)(first + down) * rowStride;
      const Stored *paged = rows == Rows::New ? dense : getCached(down);
      return rows == Rows::Old || first + down < block.past ? paged : dense;
    };
    Tile::template forEachChunk<threads>(
        share, getAddress, [&](int down, unsigned offset, const Stored *source, int length) {
          bool exists = first + down < end, isNew = exists && first + down >= block.past;
          if (rows == Rows::All || isNew == (rows == Rows::New))
            copy(down, offset, source, exists ? length : 0);
        });
  }

  /// Once this thread's copies to `stage` have ended: the `Tile` that has them after a barrier.
  RL_DEVICE SharedAddress land(int stage) const {
    SharedAddress start = memory + stage * stageBytes;
    if constexpr (widens) {
      SharedAddress wide = memory + config.stages * stageBytes;
      auto widen = [&](int, unsigned offset, const Stored *, int) {
        auto codes = getShared<Vec<unsigned, 2>>(start + offset / 2);
        Vec<unsigned, 4> pairs;
#pragma unroll
        for (int index = 0; index < 4; ++index)
          pairs[index] = unpackE4M3<typename Tile::Element>(codes[index / 2], index % 2);
        getShared<Vec<unsigned, 4>>(wide + offset) = pairs;
      };
      Tile::template forEachChunk<threads>(share, [&](int) { return cached; }, widen);
      return wide;
    } else {
      return start;
    }
  }

private:
  const PagedBlock<config> &block;
  SharedAddress memory;
  PanelShare share;
  int rowStride;
  int end;
  /// The thread's chunk in the first page of the cache, and where it would be for the first key if
  /// the operand reached back that far.
  const Stored *cached;
  const Stored *fresh;
};

/// Copies to the cache the keys and values of the tokens whose first row is in the block's tile,
/// `lanes` elements at a time, and checks those tokens' positions.
template <int lanes, AttentionConfig config, class Stored>
RL_DEVICE void appendToCache(const PagedBlock<config> &block, const PagedSequences &sequences,
                             const PagedCache<Stored> &cache, const AttentionOperand<Stored> &keys,
                             const AttentionOperand<Stored> &values) {
  using Chunk = Word<Stored, lanes>;
  constexpr int threads = WarpShare<config>::threads, run = config.tileRows > 16 ? 4 : 1;
  constexpr unsigned keyChunks = config.headSize / lanes;
  constexpr unsigned tokenChunks = keyChunks + config.valueSize / lanes;
  int firstToken = countTiles(block.origin.row, config.groups);
  int endToken = countTiles(block.getRow(config.tileRows - 1) + 1, config.groups);
  unsigned chunks = (endToken - firstToken) * tokenChunks;
#pragma unroll 1
  for (unsigned first = threadIdx.x; first < chunks; first += run * threads) {
    struct {
      Chunk data;
      unsigned page;
      int position;
    } loaded[run];
    // The loads of a run are in flight together.
#pragma unroll
    for (int index = 0; index < 2 * run; ++index) {
      unsigned chunk = first + index % run * threads, column = chunk % tokenChunks;
      if (chunk >= chunks)
        continue;
      int token = firstToken + chunk / tokenChunks;
      unsigned position = token + block.shape.diagonal;
      bool isKey = column < keyChunks;
      column = (isKey ? column : column - keyChunks) * lanes;
      auto &own = loaded[index % run];
      if (index < run) {
        const Stored *row = isKey ? keys.getMatrix(block.origin) + token * keys.rowStride
                                  : values.getMatrix(block.origin) + token * values.rowStride;
        own = {*reinterpret_cast<const Chunk *>(row + column),
               unsigned(block.pages[position / pageTokens]), sequences.positions[token]};
        continue;
      }
      sequences.report(sequences.badPosition, own.position != position);
      sequences.report(sequences.badPage, own.page >= cache.pages);
      long long row = block.locatePage(own.page) + position % pageTokens;
      Stored *target =
          isKey ? cache.keys + row * config.headSize : cache.values + row * config.valueSize;
      if (own.page < cache.pages)
        *reinterpret_cast<Chunk *>(target + column) = own.data;
    }
  }
}

} // namespace rl
