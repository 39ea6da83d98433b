// `--counters`: the simulator's counters for each launch, beside what the compiler predicted.
#pragma once

#include "Format/AtomicFile.h"
#include "Session.h"

#include <ridgeline/generation.h>

namespace ridgeline::cli {

/// Rejects any other device.
SessionArguments onSimulatorForCounters(SessionArguments arguments);

class CounterReport {
public:
  /// Starts counting. The session must be on the simulator.
  CounterReport(const Session &session, const std::string &path);

  /// Writes the file, once the session has run.
  void write();

private:
  const Session &session;
  engine::AtomicFile file;
};

/// The same for each step of a generator.
class StepCounterReport {
public:
  /// Starts counting. `target` must be what the simulator runs.
  StepCounterReport(const engine::Target &target, const std::string &path);

  /// Adds what has run since the previous call.
  void addStep(const rl_generator_statistics &statistics);
  void write();

private:
  const engine::Target &target;
  engine::AtomicFile file;
  bool hasSteps = false;
};

} // namespace ridgeline::cli
