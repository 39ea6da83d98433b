// A header-only C++20 wrapper of generation.h, with an owning class and exceptions. The rules on
// ownership and threads are those of the C interface.
#pragma once

#include "ridgeline/generation.h"
#include "ridgeline/runtime.hpp"

namespace ridgeline {

/// Throws for an ordinary engine.
inline rl_generation_limits generationLimits(const Engine &engine) {
  rl_generation_limits limits = {};
  limits.size = sizeof(limits);
  RuntimeError::check(rl_engine_get_generation_limits(engine.get(), &limits));
  return limits;
}

class Generator {
public:
  /// The `size` of `options` need not be set.
  explicit Generator(const Engine &engine, rl_generator_options options = {}) {
    options.size = sizeof(options);
    rl_generator *generator = nullptr;
    RuntimeError::check(rl_generator_create(engine.get(), &options, &generator));
    handle.reset(generator);
  }

  /// Returns the request's id. The `size` and the prompt of `request` need not be set.
  uint64_t submit(std::span<const int32_t> prompt, rl_request request) {
    request.size = sizeof(request);
    request.prompt = prompt.data();
    request.prompt_length = prompt.size();
    uint64_t id = 0;
    RuntimeError::check(rl_generator_submit(get(), &request, &id));
    return id;
  }

  void cancel(uint64_t id) { RuntimeError::check(rl_generator_cancel(get(), id)); }

  /// The events are valid until the next step.
  std::span<const rl_event> step() {
    size_t count = 0;
    RuntimeError::check(rl_generator_step(get(), &count));
    events.resize(count);
    for (size_t index = 0; index < count; ++index) {
      events[index].size = sizeof(rl_event);
      RuntimeError::check(rl_generator_get_event(get(), index, &events[index]));
    }
    return events;
  }

  /// Sleeps for up to `seconds` while there is none. Negative ones are no limit.
  bool hasWork(double seconds = 0) {
    int32_t found = 0;
    RuntimeError::check(rl_generator_wait(get(), seconds, &found));
    return found != 0;
  }

  void wake() { RuntimeError::check(rl_generator_wake(get())); }

  rl_generator_statistics statistics() const {
    rl_generator_statistics statistics = {};
    statistics.size = sizeof(statistics);
    RuntimeError::check(rl_generator_get_statistics(get(), &statistics));
    return statistics;
  }

  rl_generator *get() const { return handle.get(); }

private:
  std::unique_ptr<rl_generator, void (*)(rl_generator *)> handle{nullptr, rl_generator_destroy};
  std::vector<rl_event> events;
};

} // namespace ridgeline
