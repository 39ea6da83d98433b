// The work of one block of paged attention, which it finds from the step's tables.

#pragma once

#include "Access.cuh"
#include "AttentionTile.cuh"

namespace rl {

inline constexpr int pageTokens = 16;

/// The tables of a step, and the fault codes that report bad entries in each.
struct PagedSequences {
  const int *starts;
  const int *positions;
  const int *pageTable;
  int count;
  int *fault;
  int badStart;
  int badPosition;
  int badPage;

  RL_DEVICE void report(int code, bool isBad) const { storeRelaxed(code, fault, 0, isBad); }
};

/// Both are [pages, heads, pageTokens, size].
template <class Stored>
struct PagedCache {
  Stored *keys;
  Stored *values;
  int pages;
};

/// A tile of the rows of one sequence, for one head of keys and values.
///
/// The launch's `AttentionShape` has the rows of all tokens, the keys that a row of the page table
/// holds, and the heads as its batch. The block's own `shape` ends with its sequence's rows and its
/// tile's keys, and has the diagonal that turns the index of a token into its position.
template <AttentionConfig config>
struct PagedBlock : AttentionBlock<config> {
  using AttentionBlock<config>::shape, AttentionBlock<config>::origin;

  RL_DEVICE PagedBlock(const AttentionShape &launch, const PagedSequences &sequences) {
    shape = launch;
    this->tile = blockIdx.x / launch.splits;
    this->split = blockIdx.x % launch.splits;
    this->firstPart = this->tile * launch.splits;
    origin.flatBatch = origin.batch[2] = this->tile % launch.batch[2];
    // The last rows of a sequence go first, since they have the most keys.
    unsigned rowTile = (gridDim.x - 1 - blockIdx.x) / launch.splits / launch.batch[2];

    Sequence sequence = findSequence(sequences, rowTile);
    if (sequence.index < 0)
      return;
    past = sequence.past;
    bool fits = past >= 0 && past <= launch.keys - (sequence.end - sequence.start);
    sequences.report(sequences.badPosition, !fits && threadIdx.x == 0);
    origin.row = sequence.start * config.groups +
                 (rowTile - getFirstTile(sequence.index, sequence.start)) * config.tileRows;
    shape.rows = sequence.end * config.groups;
    if (!fits || origin.row >= shape.rows)
      return;

    pages = sequences.pageTable + (long long)sequence.index * (launch.keys / pageTokens);
    shape.diagonal = past - sequence.start;
    shape.keys = this->countVisibleKeys(config.tileRows - 1);
    // A merge costs about as much as two steps, so no block takes fewer.
    unsigned keyTiles = countTiles(shape.keys, config.tileKeys);
    shape.splits = min(max(keyTiles / 2, 1u), unsigned(launch.splits));
    attends = this->split < shape.splits;
    appends = this->split == launch.splits - 1;
    this->visible = {int(keyTiles * this->split / shape.splits),
                     int(keyTiles * (this->split + 1) / shape.splits)};
  }

  /// The first element of this head in a page, counted in rows of a cache.
  RL_DEVICE long long locatePage(unsigned page) const {
    return ((long long)page * shape.batch[2] + origin.flatBatch) * pageTokens;
  }

  /// Whether the block has keys to weigh. The grid has spare blocks, and bad tables leave none.
  bool attends = false;
  /// Whether it copies its tokens' keys and values to the cache. That falls to a tile's last
  /// split, which is idle unless the sequence is long.
  bool appends = false;
  /// How many of the sequence's keys come from the cache.
  int past = 0;
  /// The sequence's row of the page table.
  const int *pages = nullptr;

private:
  struct Sequence {
    int index = -1;
    int start;
    int end;
    int past;
  };

  /// Numbers the tiles with no running sum: each sequence gets room for its rows and for the most
  /// that its last tile can leave empty. With 4 heads to a group and tiles of 16 rows, that is 12,
  /// and sequences of 1, 1, 6 and 1 tokens start at the tiles 0, 1, 2 and 4.
  RL_DEVICE static unsigned getFirstTile(unsigned sequence, unsigned start) {
    static_assert((config.tileRows & (config.tileRows - 1)) == 0);
    constexpr int step = config.groups & -config.groups;
    constexpr int slack = step < config.tileRows ? config.tileRows - step : 0;
    return (start * config.groups + sequence * slack) / config.tileRows;
  }

  /// Each warp reads all the starts, so all blocks agree on whether those are in order.
  RL_DEVICE Sequence findSequence(const PagedSequences &sequences, unsigned rowTile) const {
    int tokens = unsigned(shape.rows) / config.groups;
    Sequence found = {};
    bool isBad = false;
#pragma unroll 4
    for (int index = threadIdx.x % 32; index < sequences.count; index += 32) {
      // While every sequence has one token, its position needs no round trip of its own.
      Sequence own = {index, sequences.starts[index], sequences.starts[index + 1],
                      sequences.positions[min(index, tokens - 1)]};
      isBad |= own.start >= own.end || (index == 0 && own.start != 0) ||
               (index == sequences.count - 1 && own.end != tokens);
      if (getFirstTile(index, own.start) <= rowTile)
        found = own;
    }
    if (__any_sync(~0u, isBad)) {
      sequences.report(sequences.badStart, threadIdx.x == 0);
      return {};
    }
    int index = __reduce_max_sync(~0u, found.index);
    found = {index, __shfl_sync(~0u, found.start, index), __shfl_sync(~0u, found.end, index),
             __shfl_sync(~0u, found.past, index)};
    if (found.start != index)
      found.past = sequences.positions[found.start];
    return found;
  }
};

} // namespace rl
