// The C interface: joins a scheduler to an executor, and lets other threads reach the scheduler.
#include "Api/Boundary.h"
#include "Executor.h"
#include "Scheduler.h"

#include <chrono>
#include <cmath>
#include <condition_variable>
#include <mutex>
#include <utility>

using namespace ridgeline::generation;
using namespace ridgeline::runtime;

struct rl_generator {
  rl_generator(const rl_engine *engine, const rl_generator_options &options)
      : executor(engine, options), scheduler(executor.capacity()) {}

  size_t step() {
    std::unique_lock turn(stepping, std::try_to_lock);
    if (!turn)
      fail(RL_ERROR_INVALID_ARGUMENT, "another thread is stepping this generator");
    events = {};
    std::unique_lock lock(mutex);
    std::span<const Chunk> chunks = scheduler.plan();
    lock.unlock();
    std::span<const Outcome> outcomes = executor.run(chunks);
    lock.lock();
    events = scheduler.commit(outcomes);
    return events.size();
  }

  bool wait(double seconds) {
    // The clock counts nanoseconds in 64 bits, which a much longer time would overflow.
    constexpr double longest = 1e9;
    std::unique_lock lock(mutex);
    if (scheduler.hasWork() || seconds == 0)
      return scheduler.hasWork();
    changed.wait_for(
        lock, std::chrono::duration<double>(seconds < 0 ? longest : std::min(seconds, longest)),
        [&] { return isWoken || scheduler.hasWork(); });
    isWoken = false;
    return scheduler.hasWork();
  }

  /// Guards the two members that follow.
  std::mutex stepping;
  Executor executor;
  std::span<const rl_event> events;

  /// Guards the rest, and is never held while the device works.
  mutable std::mutex mutex;
  std::condition_variable changed;
  Scheduler scheduler;
  bool isWoken = false;
};

rl_status rl_engine_get_generation_limits(const rl_engine *engine, rl_generation_limits *limits) {
  return guarded([&] { writeInfo(nonNull(limits, "limits"), Interface(engine).limits); });
}

rl_status rl_generator_create(const rl_engine *engine, const rl_generator_options *options,
                              rl_generator **generator) {
  return guarded([&] {
    *nonNull(generator, "generator") = nullptr;
    *generator = new rl_generator(engine, readOptions(options));
  });
}

void rl_generator_destroy(rl_generator *generator) {
  delete generator;
}

rl_status rl_generator_submit(rl_generator *generator, const rl_request *request, uint64_t *id) {
  return guarded([&] {
    if (id)
      *id = 0;
    rl_request given = readOptions(nonNull(request, "request"));
    if (given.prompt_length != 0)
      nonNull(given.prompt, "prompt");
    if (given.stop_token_count != 0)
      nonNull(given.stop_tokens, "stop_tokens");
    std::lock_guard lock(nonNull(generator, "generator")->mutex);
    uint64_t assigned = generator->scheduler.submit(given);
    if (id)
      *id = assigned;
    generator->changed.notify_all();
  });
}

rl_status rl_generator_cancel(rl_generator *generator, uint64_t id) {
  return guarded([&] {
    std::lock_guard lock(nonNull(generator, "generator")->mutex);
    generator->scheduler.cancel(id);
  });
}

rl_status rl_generator_step(rl_generator *generator, size_t *event_count) {
  return guarded([&] {
    *nonNull(event_count, "event_count") = 0;
    *event_count = nonNull(generator, "generator")->step();
  });
}

const char *rl_finish_name(rl_finish finish) {
  constexpr const char *names[] = {"none", "stop", "length", "cancelled", "failed"};
  return size_t(finish) < std::size(names) ? names[finish] : "unknown";
}

rl_status rl_generator_get_event(const rl_generator *generator, size_t index, rl_event *event) {
  return guarded([&] {
    std::span<const rl_event> events = nonNull(generator, "generator")->events;
    if (index >= events.size())
      fail(RL_ERROR_INVALID_ARGUMENT, "there is no event ", index, ": the latest step had ",
           events.size());
    writeInfo(nonNull(event, "event"), events[index]);
  });
}

rl_status rl_generator_wait(rl_generator *generator, double seconds, int32_t *has_work) {
  return guarded([&] {
    *nonNull(has_work, "has_work") = 0;
    if (std::isnan(seconds))
      fail(RL_ERROR_INVALID_ARGUMENT, "the time to wait is not a number");
    *has_work = nonNull(generator, "generator")->wait(seconds);
  });
}

rl_status rl_generator_wake(rl_generator *generator) {
  return guarded([&] {
    std::lock_guard lock(nonNull(generator, "generator")->mutex);
    generator->isWoken = true;
    generator->changed.notify_all();
  });
}

rl_status rl_generator_get_statistics(const rl_generator *generator,
                                      rl_generator_statistics *statistics) {
  return guarded([&] {
    std::lock_guard lock(nonNull(generator, "generator")->mutex);
    writeInfo(nonNull(statistics, "statistics"), generator->scheduler.statistics());
  });
}
