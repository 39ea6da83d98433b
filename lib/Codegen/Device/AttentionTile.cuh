// What all attention mainloops share: their configuration, and the rows and keys of each block.

#pragma once

#include "Closures.cuh"
#include "Elementwise.cuh"
#include "MatmulTile.cuh"
#include "PanelTile.cuh"

namespace rl {

/// What the score function does to the keys past `query + AttentionShape::diagonal`.
enum class Diagonal {
  /// Nothing that is known.
  None,
  /// It gives minus infinity, so they never count.
  Hides,
  /// They count for nothing in a row that has a score above `AttentionConfig::ceiling`. In a row
  /// whose other keys are all masked as well, they count as much as those.
  Lowers,
  /// It is not called for them, and they never count.
  Ends,
};

struct AttentionConfig {
  int headSize;
  int valueSize;
  /// How many heads of queries share one of keys and values.
  int groups;
  /// Positive. It multiplies what the score function gives.
  float scale;
  Diagonal diagonal;
  float ceiling;
  /// Whether a row whose softmax is NaN gives zeros.
  bool zeroesNan;
  int tileRows;
  int tileKeys;
  int stages;
  int warpsRows;
  int warpsKeys;
  /// The most blocks that share the keys of a tile of rows.
  int splits;
  /// How many adjacent keys one call of the score function takes.
  int scoreLanes;
  /// How many in eight exponentials are polynomials.
  int polynomials;
};

/// The heads of a group take turns in the rows: row `r` is query `r / groups` of head `r % groups`.
/// So one block serves them all with one read of their keys, even if there is a single query.
struct AttentionShape {
  int rows;
  int keys;
  int diagonal;
  /// Of the keys and values. Outermost first, padded with leading ones.
  int batch[3];
  /// How many consecutive blocks share the keys of each tile of rows. If more than one do, they
  /// need room for their `PartialResults`, and a counter for each tile.
  int splits = 1;
  float *partials = nullptr;
  int *counters = nullptr;
};

/// Queries, keys or values, with contiguous rows. Strides are in elements.
template <class T>
struct AttentionOperand {
  const T *data;
  int batchStrides[3];
  int rowStride;
  /// Of queries: from one head of a group to the next.
  int groupStride;

  RL_DEVICE const T *getMatrix(const TileOrigin &origin) const {
    return data + (origin.batch[0] * batchStrides[0] + origin.batch[1] * batchStrides[1] +
                   origin.batch[2] * batchStrides[2]);
  }
};

/// A warp's part of each step: `strips` strips of 16 rows, by `keys` keys.
template <AttentionConfig config>
struct WarpShare {
  static constexpr int threads = config.warpsRows * config.warpsKeys * 32;
  static constexpr int strips = config.tileRows / config.warpsRows / 16;
  static constexpr int keys = config.tileKeys / config.warpsKeys;

  /// Among the warps that share its rows.
  int plane = threadIdx.x / 32 % config.warpsKeys;
  int firstRow = threadIdx.x / 32 / config.warpsKeys * strips * 16;
  int firstKey = plane * keys;
};

/// The tiles of keys from `begin` up to `end`.
struct KeyRange {
  int begin;
  int end;
};

/// The work of one block.
template <AttentionConfig config>
struct AttentionBlock {
  AttentionBlock() = default;

  /// The last rows of a batch go first, since a causal mask leaves them the most keys.
  RL_DEVICE explicit AttentionBlock(const AttentionShape &shape) : shape(shape) {
    unsigned rowTiles = countTiles(shape.rows, config.tileRows);
    tile = blockIdx.x / shape.splits;
    split = blockIdx.x % shape.splits;
    firstPart = tile * shape.splits;
    unsigned batch = tile / rowTiles;
    origin.flatBatch = batch;
    origin.batch[0] = batch / shape.batch[2] / shape.batch[1];
    origin.batch[1] = batch / shape.batch[2] % shape.batch[1];
    origin.batch[2] = batch % shape.batch[2];
    origin.row = (rowTiles - 1 - tile % rowTiles) * config.tileRows;

    int visibleTiles = countTiles(max(countVisibleKeys(config.tileRows - 1), 0), config.tileKeys);
    int keyTiles = config.diagonal == Diagonal::Lowers ? countTiles(shape.keys, config.tileKeys)
                                                       : visibleTiles;
    int begin = keyTiles * split / shape.splits, end = keyTiles * (split + 1) / shape.splits;
    visible = {begin, min(max(visibleTiles, begin), end)};
    hidden = {visible.end, end};
  }

  /// The result for a row whose softmax is NaN. With no keys there is nothing to weigh.
  RL_DEVICE float getUndefinedResult() const {
    return config.zeroesNan || shape.keys == 0 ? 0 : notANumber<float>();
  }

  /// The problem's row for one of the tile. Rows past the end repeat the last, and are dropped.
  RL_DEVICE unsigned getRow(int tileRow) const { return min(origin.row + tileRow, shape.rows - 1); }

  /// How many keys come before the diagonal, or the end, in a row of the tile. May be negative.
  RL_DEVICE int countVisibleKeys(int tileRow) const {
    if constexpr (config.diagonal == Diagonal::None)
      return shape.keys;
    else
      return min(int(getRow(tileRow) / config.groups) + shape.diagonal + 1, shape.keys);
  }

  /// The block's first `threads` threads start to copy its queries into a `PanelTile`.
  template <class Tile, int threads, class T>
  RL_DEVICE void fillQueries(SharedAddress tile, const AttentionOperand<T> &queries) const {
    const T *matrix = queries.getMatrix(origin);
    PanelShare share = Tile::getShare();
    Tile::template fill<threads>(tile, share, config.tileRows, [&](int down) {
      unsigned row = getRow(share.row + down);
      return matrix + int(row / config.groups * queries.rowStride +
                          row % config.groups * queries.groupStride + share.column);
    });
  }

  /// Calls `visit` on the visible tiles, and then on the hidden ones if `needsHidden` says so,
  /// which it must do alike in all threads. The loop keeps `visit` from being compiled twice.
  template <class Visit, class NeedsHidden>
  RL_DEVICE void visitKeys(const Visit &visit, const NeedsHidden &needsHidden) const {
#pragma unroll 1
    for (KeyRange range = visible;; range = hidden) {
      visit(range);
      if (config.diagonal != Diagonal::Lowers || range.end == hidden.end || !needsHidden())
        break;
    }
  }

  AttentionShape shape;
  /// Among the tiles of rows of all batches, and among the blocks of that tile.
  unsigned tile;
  unsigned split;
  /// Where the partial results of that tile start, among those of all blocks.
  unsigned firstPart;
  TileOrigin origin = {};
  /// The block's tiles of keys in which some row has a key before the diagonal, and those after
  /// them.
  KeyRange visible = {};
  KeyRange hidden = {};
};

} // namespace rl
