// Warms the device up, then records events around runs and around single launches.
#include "Timing.h"

#include "Failure.h"

#include <algorithm>
#include <array>
#include <cmath>

namespace ridgeline::cli {
namespace {

using namespace runtime;

/// Measures the device's time for work queued on one stream.
class Stopwatch {
public:
  Stopwatch(const Device &device, const Stream &stream) : device(device), stream(stream) {}

  /// Calls `queue` `count` times, and returns the microseconds of each. Nothing waits in between,
  /// so the device has work for as long as the host can stay ahead.
  std::vector<double> time(size_t count, const auto &queue) {
    const Driver &driver = device.driver;
    auto check = [&](CUresult result) { driver.check(result, "time the device's work"); };
    while (events.size() <= count)
      check(events.emplace_back(device).acquire(
          [&](CUevent *event) { return driver.cuEventCreate(event, CU_EVENT_DEFAULT); }));
    // An untimed turn comes first, or the first interval would include the host's launch latency.
    for (size_t index = 0; index <= count; ++index) {
      queue();
      check(driver.cuEventRecord(events[index].get(), stream.get()));
    }
    check(driver.cuEventSynchronize(events[count].get()));
    std::vector<double> microseconds;
    for (size_t index = 0; index < count; ++index) {
      float milliseconds = 0;
      check(driver.cuEventElapsedTime(&milliseconds, events[index].get(), events[index + 1].get()));
      microseconds.push_back(1e3 * milliseconds);
    }
    std::ranges::sort(microseconds);
    return microseconds;
  }

private:
  const Device &device;
  const Stream &stream;
  std::vector<Owned<CUevent, &Driver::cuEventDestroy>> events;
};

} // namespace

double microsecondsSince(std::chrono::steady_clock::time_point start) {
  return std::chrono::duration<double, std::micro>(std::chrono::steady_clock::now() - start)
      .count();
}

double RunTimes::percentile(double share) const {
  return sorted[std::lround(share * double(sorted.size() - 1))];
}

void requireGpu(const Placement &placement, const char *command) {
  if (placement.device.simulated)
    reject("{} needs a GPU, {}. `ridgeline inspect` shows the predicted time, and --rehearse "
           "tries this command without measuring",
           command,
           placement.fallbackReason.empty() ? "because the simulator says nothing about time"
                                            : "but " + placement.fallbackReason);
}

RunTimes timeRuns(Context &context, HostRunner &runner, const Effort &effort) {
  CurrentDevice current(context.loaded->device);
  RunTimes times;

  // A fifth of the time lets the clocks rise, and shows how many runs fit into the rest.
  std::vector<double> enqueues;
  auto start = std::chrono::steady_clock::now();
  do {
    auto beforeEnqueue = std::chrono::steady_clock::now();
    runner.enqueueAgain();
    enqueues.push_back(microsecondsSince(beforeEnqueue));
    runner.stream.synchronize();
  } while (microsecondsSince(start) < 0.2e6 * effort.seconds);
  std::ranges::sort(enqueues);
  times.enqueue = enqueues[enqueues.size() / 2];
  size_t runs = std::clamp(2 * enqueues.size(), effort.minRuns, effort.maxRuns);

  Stopwatch stopwatch(context.loaded->device, runner.stream);
  times.sorted = stopwatch.time(runs, [&] { runner.enqueueAgain(); });
  size_t batch = (runs + 1) / 2;
  auto queueBatch = [&] {
    for (size_t run = 0; run < batch; ++run)
      runner.enqueueAgain();
  };
  times.backToBack = stopwatch.time(1, queueBatch).front() / double(batch);
  context.check(runner.stream.get());
  return times;
}

std::vector<std::vector<double>> sampleLaunches(Context &context, HostRunner &runner,
                                                const Effort &effort) {
  const Device &device = context.loaded->device;
  CurrentDevice current(device);
  Stopwatch stopwatch(device, runner.stream);
  std::vector<std::vector<double>> times;
  // In the plan's order, so that each launch finds its operands in the arena.
  for (const KernelCall &call : context.kernelCalls()) {
    if (call.isSkipped()) {
      times.emplace_back();
      continue;
    }
    Graph chain(device);
    chain.add(call.parameters(), {});
    for (uint32_t previous = 0; previous + 1 < effort.launchCopies; ++previous)
      chain.add(call.parameters(), std::array{Graph::Edge{previous, /*isProgrammatic=*/false}});
    chain.instantiate();
    std::vector<double> samples =
        stopwatch.time(effort.minRuns, [&] { chain.launch(runner.stream.get()); });
    for (double &sample : samples)
      sample /= effort.launchCopies;
    times.push_back(std::move(samples));
  }
  return times;
}

std::vector<double> timeLaunches(Context &context, HostRunner &runner, const Effort &effort) {
  std::vector<double> medians;
  for (const std::vector<double> &samples : sampleLaunches(context, runner, effort))
    medians.push_back(samples.empty() ? 0 : samples[samples.size() / 2]);
  return medians;
}

} // namespace ridgeline::cli
