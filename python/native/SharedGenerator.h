// A generator that threads share. Whichever of them needs an event steps it for them all.
//
// Events are sorted here and not in Python, where a KeyboardInterrupt in the thread that stepped
// would lose those of the others.
#pragma once

#include "ridgeline/generation.hpp"

#include <condition_variable>
#include <mutex>
#include <unordered_map>

namespace ridgeline::python {

/// An `rl_event` that outlives its step.
struct TokenEvent {
  uint64_t request;
  int32_t token;
  rl_finish finish;
  std::string message;
  std::vector<float> logits;
};

class SharedGenerator {
public:
  SharedGenerator(const Engine &engine, const rl_generator_options &options)
      : limits(generationLimits(engine)), generator(engine, options) {}

  rl_generator_statistics statistics() const { return generator.statistics(); }

  const rl_generation_limits limits;

private:
  friend class Mailbox;

  /// Runs a step, or waits for the one under way. The lock is released meanwhile.
  void advance(std::unique_lock<std::mutex> &lock);
  void deliver(std::span<const rl_event> events);

  Generator generator;
  /// Guards all that follows, and the mailboxes.
  std::mutex mutex;
  std::condition_variable stepEnded;
  bool isStepping = false;
  uint64_t steps = 0;
  /// Of each request that has not ended.
  std::unordered_map<uint64_t, class Mailbox *> recipients;
};

/// Receives the events of the requests that were submitted through it. Any thread may call it.
class Mailbox {
public:
  explicit Mailbox(std::shared_ptr<SharedGenerator> shared) : shared(std::move(shared)) {}
  Mailbox(const Mailbox &) = delete;
  ~Mailbox();

  uint64_t submit(std::span<const int32_t> prompt, const rl_request &request);
  /// Does nothing unless the request is one of this mailbox's, and has not ended.
  void cancel(uint64_t request);
  /// Returns once their pages are free, or a step has failed.
  void cancelAll() noexcept;

  /// Whether it has an event, or will have.
  bool hasWork() const;
  /// If it has no event yet, lets one step pass. Between two calls Python can handle a signal.
  void advance();
  std::vector<TokenEvent> take();

private:
  friend class SharedGenerator;

  const std::shared_ptr<SharedGenerator> shared;
  size_t unfinished = 0;
  std::vector<TokenEvent> events;
};

} // namespace ridgeline::python
