// Times an engine on its device with CUDA events. Inputs stay on the device, and copies are left
// out.
#pragma once

#include "Core/HostRunner.h"

#include <chrono>

namespace ridgeline::cli {

/// In microseconds per run.
struct RunTimes {
  /// The time that a share of the runs stayed within: 0.5 gives the median.
  double percentile(double share) const;

  /// Each run between two events of its own, in rising order.
  std::vector<double> sorted;
  /// The mean over runs with nothing between them.
  double backToBack = 0;
  /// The host's median time in an enqueue onto an idle stream.
  double enqueue = 0;
};

/// How long and how often to repeat.
struct Effort {
  double seconds;
  size_t minRuns;
  size_t maxRuns;
  /// How many copies of one launch are timed together.
  uint32_t launchCopies;
};

inline constexpr Effort measuringEffort = {
    .seconds = 1, .minRuns = 10, .maxRuns = 20000, .launchCopies = 20};
inline constexpr Effort rehearsalEffort = {
    .seconds = 0, .minRuns = 1, .maxRuns = 1, .launchCopies = 2};

/// By the host's clock.
double microsecondsSince(std::chrono::steady_clock::time_point start);

/// Refuses the simulator, in the name of the subcommand `command`.
void requireGpu(const runtime::Placement &placement, const char *command);

/// The runner must have run once.
RunTimes timeRuns(runtime::Context &context, runtime::HostRunner &runner, const Effort &effort);

/// Times of each launch alone, in rising order, or none for one that is skipped. A launch is
/// repeated within a graph, so the host's pace plays no part, but its data is warmer in the cache
/// than in a run.
std::vector<std::vector<double>> sampleLaunches(runtime::Context &context,
                                                runtime::HostRunner &runner, const Effort &effort);

/// The median of those for each launch, or 0.
std::vector<double> timeLaunches(runtime::Context &context, runtime::HostRunner &runner,
                                 const Effort &effort);

} // namespace ridgeline::cli
