// Draws a position from each row of logits, with the row's own temperature, top-k and top-p.
//
// A row is cut into *strips*, each as much as a warp loads at once. The row's blocks share them out
// and leave a summary of each. The block that ends last gives each summary to one of its threads,
// and reads a strip again only where the summary leaves a question open.
//
// Both cuts are a *floor*: the logits above it stay. That of top-k is found by selection. That of
// top-p never is: the winner of the race stays if the weight above it falls short of the share, and
// otherwise becomes the floor for the next try. That takes 1 + ln(1 / p) tries on average.

#pragma once

#include "Access.cuh"
#include "Closures.cuh"
#include "Handover.cuh"
#include "Race.cuh"
#include "Reduce.cuh"

namespace rl {

struct StripSummary {
  float peak = -infinity<float>();
  /// Of all its logits, relative to that of the peak. Only top-p with no top-k needs it.
  float weight = 0;
  /// The strip's winner. With top-k there is none yet, as most strips never have to race.
  float logit = -infinity<float>();
  int position = 0;
};

template <int length, int lanes, int threads, class Load>
class RowSampler {
  static constexpr int warps = threads / 32, stripLength = 32 * lanes;
  static constexpr int strips = (length + stripLength - 1) / stripLength;
  static_assert(strips <= threads, "a thread for each summary");
  static_assert(length <= 1 << 22, "the sum of all weights fits 63 bits");
  /// The inverse of a lower temperature could overflow.
  static constexpr float leastNormal = 0x1p-126f;
  /// The largest blocks have 64 registers a thread, which two longer chunks would overflow.
  static constexpr bool readsAhead = lanes <= 8;
  using Logits = Vec<float, lanes>;
  using Quad = Vec<float, 4>;

public:
  RL_DEVICE RowSampler(int row, Load load, float temperature, int k, float p, long long seed)
      : row(row), load(load), race(temperature, seed), isGreedy(!(temperature >= leastNormal)),
        k(k < length ? k : 0), p(p) {}

  /// As the block `part` of `parts`. The row has a summary's four `slots` for each thread.
  RL_DEVICE void summarize(int part, int parts, float *slots) const {
    int strip = threadIdx.x / 32 * parts + part;
#pragma unroll 1
    for (Logits next = read(strip); strip < strips; strip += warps * parts) {
      Logits logits = next;
      if constexpr (readsAhead)
        next = read(strip + warps * parts);
      StripSummary summary = summarizeStrip(strip, logits);
      if constexpr (!readsAhead)
        next = read(strip + warps * parts);
      if (threadIdx.x % 32 == 0)
        storePartial(slots + 4 * (strip % warps * 32 + strip / warps),
                     __builtin_bit_cast(Quad, summary));
    }
  }

  /// Gives the row's result to all threads of a block.
  RL_DEVICE int choose(const float *slots) const {
    StripSummary own;
    if (getStrip(threadIdx.x % 32) < strips)
      own = __builtin_bit_cast(StripSummary, loadPartial(slots + 4 * threadIdx.x));
    Runner top = findBlockLeader<threads>({toOrdinal(own.peak), own.position, own.peak});
    float peak = top.logit, floor = -infinity<float>();
    if (peak == floor)
      return -1;
    if (isGreedy)
      return top.position;

    Runner runner = {.score = greatestInt};
    if (k > 0)
      floor = findTopK(own.peak, peak);
    else
      runner = race.enter(own.logit, peak, own.position);
    float share = 0;
    if (p < 1)
      share = p * (k > 0 ? weighAbove(floor, own.peak, peak)
                         : addUp(toFixed(own.weight * race.getWeight(own.peak, peak))));
    while (true) {
      Runner winner = findWinner(runner, floor, own.peak, peak);
      if (!(p < 1) || winner.logit == peak || weighAbove(winner.logit, own.peak, peak) < share)
        return winner.position;
      floor = winner.logit;
    }
  }

private:
  /// The strip whose summary a lane of this warp has. Neighbours go to different warps, because a
  /// vocabulary has its likely tokens close together.
  RL_DEVICE static int getStrip(int lane) { return lane * warps + threadIdx.x / 32; }
  RL_DEVICE static int getStart(int strip) { return (strip * 32 + threadIdx.x % 32) * lanes; }

  /// This thread's part of a strip, with minus infinity past the end of the row.
  RL_DEVICE Logits read(int strip) const {
    int start = getStart(strip);
    Logits logits = pack<lanes>(-infinity<float>());
    if (start < length)
      logits = load(row, start);
#pragma unroll
    for (int i = length % lanes; i % lanes != 0; ++i)
      logits[i] = start + i < length ? logits[i] : -infinity<float>();
    return logits;
  }

  /// The warp reads each strip that one of its lanes has `wanted`.
  template <class Visit>
  RL_DEVICE void revisit(bool wanted, Visit visit) const {
#pragma unroll 1
    for (unsigned left = __ballot_sync(~0u, wanted); left != 0; left &= left - 1) {
      int strip = getStrip(__ffs(left) - 1);
      visit(strip, read(strip));
    }
  }

  // No NaN is above a floor or equal to a peak, so the functions below pass over them.

  RL_DEVICE static float findPeak(Logits logits) {
    float peak = -infinity<float>();
#pragma unroll
    for (int i = 0; i < lanes; ++i)
      peak = fmaxf(peak, logits[i]);
    return fromOrdinal(__reduce_max_sync(~0u, toOrdinal(peak)));
  }

  /// Where `few` logits are above the floor, a branch spares the others their times. Otherwise it
  /// would only keep the lanes from overlapping.
  template <bool few>
  RL_DEVICE Runner raceStrip(int strip, Logits logits, float floor, float peak) const {
    Runner leader;
#pragma unroll
    for (int i = 0; i < lanes; ++i) {
      if (few && !(logits[i] > floor))
        continue;
      Runner runner = race.enter(logits[i], peak, getStart(strip) + i);
      if (logits[i] > floor && runner.score > leader.score)
        leader = runner;
    }
    return findWarpLeader(leader);
  }

  RL_DEVICE float weigh(Logits logits, float floor, float peak) const {
    float sum = 0;
#pragma unroll
    for (int i = 0; i < lanes; ++i)
      sum += logits[i] > floor ? race.getWeight(logits[i], peak) : 0;
    return sum;
  }

  RL_DEVICE StripSummary summarizeStrip(int strip, Logits logits) const {
    StripSummary summary = {findPeak(logits)};
    if (isGreedy) {
      int first = greatestInt;
#pragma unroll
      for (int i = lanes - 1; i >= 0; --i)
        first = logits[i] == summary.peak ? getStart(strip) + i : first;
      summary.position = __reduce_min_sync(~0u, first);
    } else if (k <= 0) {
      Runner winner = raceStrip<false>(strip, logits, -infinity<float>(), summary.peak);
      summary.logit = winner.logit;
      summary.position = winner.position;
      if (p < 1)
        summary.weight =
            reduceInWarp<Combiner::Add, 32>(weigh(logits, -infinity<float>(), summary.peak));
    }
    return summary;
  }

  /// Weights from different strips add as integers, so that their order does not matter.
  RL_DEVICE static long long toFixed(float weight) { return __float2ll_rn(weight * 0x1p40f); }
  RL_DEVICE static float addUp(long long fixed) { return allReduce<Combiner::Add, threads>(fixed); }

  RL_DEVICE float weighAbove(float floor, float ownPeak, float peak) const {
    long long sum = 0;
    revisit(ownPeak > floor,
            [&](int, Logits logits) { sum += toFixed(weigh(logits, floor, peak)); });
    return addUp(sum);
  }

  /// The k greatest logits all lie in the strips with the k greatest peaks.
  RL_DEVICE float findTopK(float ownPeak, float peak) const {
    float floor = -infinity<float>();
    if (k < strips)
      floor = raiseFloor<threads>(floor, peak, k, [&](float, auto visit) { visit(ownPeak); });
    return raiseFloor<threads>(floor, peak, k, [&](float bound, auto visit) {
      revisit(ownPeak > bound, [&](int, Logits logits) {
#pragma unroll
        for (int i = 0; i < lanes; ++i)
          if (logits[i] > bound)
            visit(logits[i]);
      });
    });
  }

  /// The winner among the logits above `floor`. `own` is that of this thread's strip above an
  /// earlier floor. If it has dropped out, its score still bounds those of the others in the strip.
  RL_DEVICE Runner findWinner(Runner &own, float floor, float ownPeak, float peak) const {
    while (true) {
      bool isIn = own.logit > floor;
      Runner leader = findBlockLeader<threads>(isIn ? own : Runner());
      bool isOpen = !isIn && ownPeak > floor && own.score >= leader.score;
      if (!__syncthreads_or(isOpen))
        return leader;
      revisit(isOpen, [&](int strip, Logits logits) {
        Runner winner = raceStrip<true>(strip, logits, floor, peak);
        if (strip == getStrip(threadIdx.x % 32))
          own = winner;
      });
    }
  }

  int row;
  Load load;
  Race race;
  bool isGreedy;
  int k;
  float p;
};

/// The grid has the same number of blocks for each row. For each row, `workspace` has four floats
/// for each thread of a block, and `counters` has one word.
template <int length, int lanes, int threads, class Logits, class Temperature, class K, class P,
          class Seed, class Epilogue>
RL_DEVICE void sampleRows(int rows, float *workspace, int *counters, Logits loadLogits,
                          Temperature loadTemperature, K loadK, P loadP, Seed loadSeed,
                          Epilogue epilogue) {
  int parts = gridDim.x / rows, row = blockIdx.x / parts;
  float *slots = workspace + 4 * threads * row;
  RowSampler<length, lanes, threads, Logits> sampler(
      row, loadLogits, loadTemperature(row)[0], loadK(row)[0], loadP(row)[0], loadSeed(row)[0]);
  sampler.summarize(blockIdx.x % parts, parts, slots);
  if (parts == 1)
    __syncthreads();
  else if (!arriveLast<threads>(counters + row, parts))
    return;
  int position = sampler.choose(slots);
  if (threadIdx.x == 0)
    epilogue(row, Vec<int, 1>{position});
}

} // namespace rl
