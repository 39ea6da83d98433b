// Checks requests, hands out pages, cuts the chunks of a step and turns its outcomes into events.
#include "Scheduler.h"

#include "Format/Error.h"

#include <algorithm>
#include <cmath>
#include <numeric>
#include <utility>

namespace ridgeline::generation {
namespace {

[[noreturn]] void refuse(const auto &...reason) {
  engine::fail(RL_ERROR_INVALID_DATA, reason...);
}

void checkIds(std::span<const int32_t> ids, const char *role, int64_t vocabulary) {
  for (size_t index = 0; index < ids.size(); ++index)
    if (ids[index] < 0 || ids[index] >= vocabulary)
      refuse("the id ", ids[index], " at index ", index, " of ", role,
             " is outside the vocabulary, which goes from 0 to ", vocabulary - 1);
}

/// The output function of SplitMix64.
uint64_t scramble(uint64_t bits) {
  bits = (bits ^ bits >> 30) * 0xbf58476d1ce4e5b9;
  bits = (bits ^ bits >> 27) * 0x94d049bb133111eb;
  return bits ^ bits >> 31;
}

/// The seed is scrambled first, so that no simple pair of seeds gives shifted copies of one stream.
uint64_t seedAt(uint64_t seed, uint64_t position) {
  return scramble(scramble(seed) + position * 0x9e3779b97f4a7c15);
}

} // namespace

Scheduler::Scheduler(const Capacity &capacity) : capacity(capacity), freePages(capacity.pages) {
  std::iota(freePages.rbegin(), freePages.rend(), 0);
  chunks.reserve(capacity.sequences);
}

void Scheduler::check(const rl_request &request) const {
  if (request.prompt_length == 0)
    refuse("the prompt is empty");
  if (std::cmp_greater(request.prompt_length, capacity.context))
    refuse("the prompt has ", request.prompt_length, " tokens, but the engine's context holds ",
           capacity.context);
  if (capacity.pagesFor(int64_t(request.prompt_length)) > capacity.pages)
    refuse("the prompt has ", request.prompt_length, " tokens, but the whole cache holds ",
           capacity.pages * capacity.pageTokens);
  checkIds({request.prompt, request.prompt_length}, "the prompt", capacity.vocabulary);
  checkIds({request.stop_tokens, request.stop_token_count}, "the stop tokens", capacity.vocabulary);
  if (request.max_new_tokens < 1)
    refuse("max_new_tokens is ", request.max_new_tokens, ", but must be at least 1");
  if (!std::isfinite(request.temperature) || request.temperature < 0)
    refuse("the temperature must be finite, and not negative");
  if (request.top_k < 0)
    refuse("top_k is ", request.top_k, ", but must not be negative");
  if (std::isnan(request.top_p) || request.top_p < 0 || request.top_p > 1)
    refuse("top_p must be from 0 to 1");
}

uint64_t Scheduler::submit(const rl_request &given) {
  check(given);
  // The last new token is never read, so it needs no room.
  int64_t room = std::min(capacity.context, capacity.pages * capacity.pageTokens);
  auto promptLength = int64_t(given.prompt_length);
  int64_t newTokens = std::min(given.max_new_tokens, room + 1 - promptLength);
  Request request = {.stopTokens = {given.stop_tokens, given.stop_tokens + given.stop_token_count},
                     .draw = {.temperature = given.temperature,
                              .topK = given.top_k,
                              .topP = given.top_p == 0 ? 1 : given.top_p,
                              .seed = given.seed,
                              .wantsLogits = given.wants_logits != 0},
                     .userData = given.user_data,
                     .maxLength = promptLength + newTokens,
                     .lengthMessage = newTokens == given.max_new_tokens
                                          ? "it has all the tokens that it asked for"
                                      : room == capacity.context ? "it fills the engine's context"
                                                                 : "it fills the whole cache"};
  std::ranges::sort(request.stopTokens);
  request.tokens.reserve(request.maxLength);
  request.tokens.assign(given.prompt, given.prompt + given.prompt_length);
  request.pages.reserve(capacity.pagesFor(request.maxLength - 1));
  requests.emplace(latestId + 1, std::move(request));
  return ++latestId;
}

void Scheduler::cancel(uint64_t id) {
  if (id == 0 || id > latestId)
    engine::fail(RL_ERROR_INVALID_ARGUMENT, "no request has had the id ", id);
  if (auto found = requests.find(id); found != requests.end())
    found->second.isCancelled = hasNewCancellations = true;
}

rl_generator_statistics Scheduler::statistics() const {
  rl_generator_statistics statistics = counts;
  statistics.pages = capacity.pages;
  statistics.free_pages = std::ssize(freePages);
  statistics.running_requests = running;
  statistics.waiting_requests = std::ssize(requests) + std::ssize(cancelled) - running;
  return statistics;
}

int64_t Scheduler::countMissingPages(const Request &request) const {
  return capacity.pagesFor(std::ssize(request.tokens)) - std::ssize(request.pages);
}

bool Scheduler::willNeedAnotherPage(const Request &request) const {
  return capacity.pagesFor(request.maxLength - 1) > capacity.pagesFor(std::ssize(request.tokens));
}

void Scheduler::takePages(Request &request) {
  running += request.pages.empty();
  while (countMissingPages(request) > 0) {
    request.pages.push_back(freePages.back());
    freePages.pop_back();
  }
}

void Scheduler::releasePages(Request &request) {
  running -= !request.pages.empty();
  freePages.insert(freePages.end(), request.pages.rbegin(), request.pages.rend());
  request.pages.clear();
  request.cached = 0;
}

void Scheduler::setCancelledAside() {
  if (!std::exchange(hasNewCancellations, false))
    return;
  for (auto next = requests.begin(); next != requests.end();)
    if (auto current = next++; current->second.isCancelled) {
      releasePages(current->second);
      cancelled.insert(requests.extract(current));
    }
}

void Scheduler::growRunning() {
  for (auto &[id, request] : requests) {
    // The youngest may be this very request.
    while (!request.pages.empty() && countMissingPages(request) > std::ssize(freePages)) {
      releasePages(std::next(requests.begin(), running - 1)->second);
      ++counts.preemptions;
    }
    if (request.pages.empty())
      return;
    takePages(request);
  }
}

/// A page stays free for each request that will need another. Without that, a newcomer's prompt
/// would often be computed only to be preempted a few steps later.
bool Scheduler::canStart(const Request &request, int64_t growing) const {
  return running < capacity.sequences &&
         countMissingPages(request) + growing + willNeedAnotherPage(request) <=
             std::ssize(freePages);
}

Chunk Scheduler::cut(const Request &request, int64_t budget) const {
  int64_t length = std::ssize(request.tokens), end = std::min(length, request.cached + budget);
  Chunk chunk = {.tokens = std::span(request.tokens).subspan(request.cached, end - request.cached),
                 .firstPosition = int32_t(request.cached),
                 .pages = std::span(request.pages).first(capacity.pagesFor(end))};
  if (end == length) {
    chunk.draw = request.draw;
    chunk.draw->seed = seedAt(request.draw.seed, length);
  }
  return chunk;
}

std::span<const Chunk> Scheduler::plan() {
  setCancelledAside();
  // This is all that a step can allocate, so `commit` cannot fail.
  events.clear();
  events.reserve(capacity.sequences + cancelled.size());
  growRunning();

  // A request starts only if the older ones leave some of the budget. So only the youngest can be
  // in the middle of its prompt, and the budget reaches every request that runs.
  chunks.clear();
  int64_t budget = capacity.stepTokens, growing = 0;
  for (auto &[id, request] : requests) {
    if (request.pages.empty() && (budget == 0 || !canStart(request, growing)))
      break;
    takePages(request);
    growing += willNeedAnotherPage(request);
    chunks.push_back(cut(request, budget));
    budget -= std::ssize(chunks.back().tokens);
  }
  return chunks;
}

void Scheduler::advance(Request &request, const Chunk &chunk) {
  int64_t count = std::ssize(chunk.tokens);
  counts.computed_tokens += count;
  counts.recomputed_tokens += std::min(count, request.mostCached - request.cached);
  request.cached += count;
  request.mostCached = std::max(request.mostCached, request.cached);
  counts.step_tokens += count;
  counts.step_cached_tokens += request.cached;
}

rl_event Scheduler::append(uint64_t id, Request &request, const Outcome &outcome) {
  rl_event event = {.request = id, .user_data = request.userData, .token = -1, .message = ""};
  auto endWith = [&](rl_finish finish, const char *message) {
    event.finish = finish;
    event.message = message;
    return event;
  };
  if (outcome.token < 0)
    return endWith(RL_FINISH_FAILED,
                   "the model gave no finite logit; its values may have overflowed");
  if (outcome.token >= capacity.vocabulary)
    return endWith(RL_FINISH_FAILED, "the model chose an id that is outside its own vocabulary");
  request.tokens.push_back(outcome.token);
  ++counts.generated_tokens;
  event.token = outcome.token;
  event.logits = outcome.logits;
  if (std::ranges::binary_search(request.stopTokens, outcome.token))
    return endWith(RL_FINISH_STOP, "it generated a stop token");
  if (std::ssize(request.tokens) == request.maxLength)
    return endWith(RL_FINISH_LENGTH, request.lengthMessage);
  return event;
}

std::span<const rl_event> Scheduler::commit(std::span<const Outcome> outcomes) {
  for (const auto &[id, request] : cancelled)
    events.push_back({.request = id,
                      .user_data = request.userData,
                      .token = -1,
                      .finish = RL_FINISH_CANCELLED,
                      .message = "it was cancelled"});
  counts.finished_requests += std::ssize(cancelled);
  cancelled.clear();
  if (chunks.empty())
    return events;

  ++counts.steps;
  counts.step_sequences = std::ssize(chunks);
  counts.step_tokens = counts.step_cached_tokens = 0;
  auto next = requests.begin();
  auto outcome = outcomes.begin();
  for (const Chunk &chunk : chunks) {
    auto current = next++;
    auto &[id, request] = *current;
    advance(request, chunk);
    if (!chunk.draw)
      continue;
    events.push_back(append(id, request, *outcome++));
    if (events.back().finish == RL_FINISH_NONE)
      continue;
    releasePages(request);
    requests.erase(current);
    ++counts.finished_requests;
  }
  return events;
}

} // namespace ridgeline::generation
