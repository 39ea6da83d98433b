// A ring of shared-memory stages that TMA fills, and how specialised warps find their work.

#pragma once

#include "HopperInstructions.cuh"
#include "MatmulTile.cuh"

namespace rl {

/// One thread's position in the ring. Each stage has two barriers: `full` completes when its copies
/// have landed, and `empty` when every consumer has released it. The nth trip round the ring uses
/// the nth phase of both.
template <int stages>
class Pipeline {
public:
  static constexpr int barrierBytes = 2 * stages * Barrier::bytes;

  RL_DEVICE explicit Pipeline(SharedAddress barriers) : barriers(barriers) {}

  /// One thread calls this, and a barrier over the block follows.
  RL_DEVICE void initialize(int consumers, int producers = 1) const {
#pragma unroll
    for (int index = 0; index < stages; ++index) {
      getFull(index).initialize(producers);
      getEmpty(index).initialize(consumers);
    }
    fenceAsyncProxy();
  }

  RL_DEVICE int getStage() const { return stage; }
  RL_DEVICE Barrier getFull() const { return getFull(stage); }
  RL_DEVICE Barrier getEmpty() const { return getEmpty(stage); }

  /// For the producer: waits for the previous trip's readers, of which the first trip has none.
  RL_DEVICE void waitUntilEmpty() const { getEmpty(stage).wait(parity ^ 1); }

  /// Also returns the barrier that copies of `bytes` bytes in all must complete on.
  RL_DEVICE Barrier acquire(int bytes) const {
    waitUntilEmpty();
    getFull(stage).arriveAndExpect(bytes);
    return getFull(stage);
  }

  /// For consumers.
  RL_DEVICE void waitUntilFull() const { getFull(stage).wait(parity); }
  RL_DEVICE void release() const { getEmpty(stage).arrive(); }
  RL_DEVICE void releasePrevious() const { getPreviousEmpty().arrive(); }
  RL_DEVICE Barrier getPreviousEmpty() const {
    return getEmpty(stage == 0 ? stages - 1 : stage - 1);
  }

  RL_DEVICE void advance() {
    stage = stage == stages - 1 ? 0 : stage + 1;
    parity ^= stage == 0;
  }

  /// Passes over stages that other consumers take.
  RL_DEVICE void skip(unsigned count) {
    parity ^= (stage + count) / stages % 2;
    stage = (stage + count) % stages;
  }

private:
  RL_DEVICE Barrier getFull(int index) const { return {barriers + index * Barrier::bytes}; }
  RL_DEVICE Barrier getEmpty(int index) const { return getFull(stages + index); }

  SharedAddress barriers;
  int stage = 0;
  unsigned parity = 0;
};

/// The tiles of a persistent cluster of `blocks` blocks, which together cover `rows` by `columns`.
template <int rows, int columns, int blocks = 1>
struct TileWalk {
  RL_DEVICE explicit TileWalk(const MatmulShape &shape)
      : end(shape.batch[0] * shape.batch[1] * shape.batch[2] * countTiles(shape.m, rows) *
            countTiles(shape.n, columns)) {}

  unsigned first = blockIdx.x / blocks;
  unsigned stride = gridDim.x / blocks;
  unsigned end;
};

} // namespace rl
