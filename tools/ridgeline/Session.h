// An engine on a device with its inputs, as `run`, `verify` and `bench` all need it.
#pragma once

#include "Commands.h"
#include "Core/HostRunner.h"
#include "Names.h"
#include "Tensors/Tensor.h"

#include <functional>

namespace ridgeline::cli {

/// With `check`, that is the simulator, and its checks are turned on.
runtime::DeviceRequest requestDevice(const SessionArguments &arguments);

/// As the runtime's public interface takes it.
std::string nameOf(const runtime::DeviceDescription &device);

/// Says, once, why the simulator stands in for a GPU, if it does.
void remarkOnFallback(const runtime::Placement &placement);

class Session {
public:
  /// Opens the engine, chooses the device, and reads or makes the inputs. Nothing is loaded onto
  /// the device before the first run, so that a command can refuse cheaply.
  explicit Session(const SessionArguments &arguments);
  /// The same for an engine that is open already.
  Session(std::shared_ptr<const engine::EngineFile> file, const runtime::DeviceRequest &device,
          const std::function<Tensors(const engine::EntryPoint &)> &makeInputs);

  const engine::EntryPoint &entry() const { return *placement.target->entryPoints()->Get(0); }
  /// The variant that serves `inputs`, and its launches. Both need a run before them.
  size_t variant() const { return latestVariant; }
  const engine::Launches &launches() const { return launchesOf(entry(), latestVariant); }
  /// The dimensions at which the launches' times are predicted, as in "batch=8".
  std::string describePrediction() const;
  std::vector<std::string> outputNames() const;
  std::string_view kernelName(const engine::Launch &launch) const;

  /// Runs on `inputs`, and returns the outputs in the model's order.
  Tensors run();

  /// Frees the device's memory. The next run loads the engine again.
  void unload();

  const std::shared_ptr<const engine::EngineFile> file;
  const runtime::Placement placement;
  const Tensors inputs;
  /// Both exist after the first run.
  std::optional<runtime::Context> context;
  std::optional<runtime::HostRunner> runner;

private:
  size_t latestVariant = 0;
};

/// Whether the precision is a format of 8 or 4 bits.
bool isQuantizedPrecision(std::string_view precision);

/// The relative L2 error that an engine of this precision may have.
double defaultTolerance(std::string_view precision);

std::vector<rl_host_tensor> runtimeViews(const Tensors &tensors);
Tensor copyTensor(const rl_host_tensor &tensor);

} // namespace ridgeline::cli
