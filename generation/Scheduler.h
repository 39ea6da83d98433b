// Decides which tokens each step takes and who holds which pages. It knows no device and no thread.
//
// Requests are served in their order of arrival, and two rules keep that order:
//
// - The oldest waiting request starts once pages are free for all the tokens that it has. No
// younger
//   one passes it.
// - A running request that needs a page when none is free takes those of the youngest. That one
//   waits again, and later recomputes its cache from its tokens.
//
// So the running requests are always the oldest. The oldest of all advances in every step, since no
// request may outgrow the whole cache, and therefore every request ends.
#pragma once

#include "Step.h"

#include <ridgeline/generation.h>

#include <map>
#include <vector>

namespace ridgeline::generation {

class Scheduler {
public:
  explicit Scheduler(const Capacity &capacity);

  /// Returns the request's id, or throws the reason why it cannot run.
  uint64_t submit(const rl_request &request);
  void cancel(uint64_t id);

  bool hasWork() const { return !requests.empty() || !cancelled.empty(); }
  rl_generator_statistics statistics() const;

  /// The next step, which may be empty. `submit` and `cancel` leave it valid. If it cannot be run,
  /// it may be planned again.
  std::span<const Chunk> plan();

  /// Takes an outcome for each draw of that step. The events are valid until the next `plan`.
  std::span<const rl_event> commit(std::span<const Outcome> outcomes);

private:
  struct Request {
    /// The prompt, then the new tokens. Both vectors are reserved for the longest it may become.
    std::vector<int32_t> tokens;
    std::vector<int32_t> pages;
    /// Sorted.
    std::vector<int32_t> stopTokens;
    /// With the request's own seed.
    Draw draw;
    void *userData;
    /// It ends when it has so many tokens, and the message says why.
    int64_t maxLength;
    const char *lengthMessage;
    /// How many tokens the cache holds, and the most that it ever has.
    int64_t cached = 0;
    int64_t mostCached = 0;
    bool isCancelled = false;
  };
  /// By id, and so by age.
  using Requests = std::map<uint64_t, Request>;

  void check(const rl_request &request) const;

  int64_t countMissingPages(const Request &request) const;
  bool willNeedAnotherPage(const Request &request) const;
  void takePages(Request &request);
  void releasePages(Request &request);

  void setCancelledAside();
  void growRunning();
  bool canStart(const Request &request, int64_t growing) const;
  Chunk cut(const Request &request, int64_t budget) const;

  void advance(Request &request, const Chunk &chunk);
  rl_event append(uint64_t id, Request &request, const Outcome &outcome);

  const Capacity capacity;
  std::vector<int32_t> freePages;
  /// The first `running` of them hold pages.
  Requests requests;
  int64_t running = 0;
  /// Those that lack only their last event.
  Requests cancelled;
  bool hasNewCancellations = false;
  uint64_t latestId = 0;

  /// One for each running request.
  std::vector<Chunk> chunks;
  std::vector<rl_event> events;
  rl_generator_statistics counts = {};
};

} // namespace ridgeline::generation
