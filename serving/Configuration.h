// A model's configuration, which is completed from its engine and checked against it.
#pragma once

#include "Support.h"
#include "TritonApi.h"

#include <nlohmann/json_fwd.hpp>
#include <optional>
#include <ridgeline/generation.hpp>

namespace ridgeline::serving {

/// One of the engine's tensors as the server sees it.
struct ServedTensor {
  std::string name;
  triton::Type type = {};
  /// With the batch axis, and with -1 where any extent will do.
  Shape shape;
  /// The server has no scalars, so a tensor with no axis but the batch gains a last one of 1.
  bool hasExtraAxis = false;
};

/// All the engine's tensors, in its order. An output that is not served has no name.
struct Signature {
  std::vector<ServedTensor> inputs;
  std::vector<ServedTensor> outputs;
  bool isBatched = false;
};

class Configuration {
public:
  /// Both are JSON from the server: the model's, and the backend's from `--backend-config`.
  Configuration(const std::string &model, const std::string &backend);
  ~Configuration();

  /// Adds the tensors, types, dimensions and batching that are left out.
  void complete(const Engine &engine);

  /// Throws at the first thing that the engine or the backend cannot do as configured.
  Signature match(const Engine &engine) const;

  /// The same two for a generation engine. The options are the model's parameters.
  void completeForGeneration();
  rl_generator_options matchForGeneration() const;

  /// Where an instance runs, as the runtime spells it.
  std::string chooseDevice(triton::InstanceKind kind, int gpu) const;

  /// Empty if none is given.
  std::string engineFileName() const;
  std::string text() const;

private:
  std::unique_ptr<nlohmann::json> root;
  bool wantsSimulator = false;
};

} // namespace ridgeline::serving
