// The engine under inspection: its file, the part that was asked for, and the times measured on it.
#pragma once

#include "Format/EngineFile.h"
#include "Inspect/Inspect.h"
#include "Inspect/View.h"

#include <ridgeline/generation.h>

namespace ridgeline::cli {

class Subject {
public:
  /// Checks every hash of the engine, and that each profile belongs to it.
  Subject(const std::string &path, const InspectOptions &options);

  /// With the times of its profile, or else those of the engine's tuning file.
  View view(const engine::Target &target, size_t variant) const;
  View chosenView() const { return view(*chosenTarget, chosenVariant); }

  const engine::EngineFile file;
  /// Only a generation engine has these. They are the same for all its targets.
  std::optional<rl_generation_limits> generation;

private:
  const View *findProfile(const engine::Target &target, size_t variant) const;

  std::vector<View> profiles;
  const engine::Target *chosenTarget = nullptr;
  size_t chosenVariant = 0;
};

/// The variant that runs at the typical dimensions.
size_t typicalVariant(const engine::EntryPoint &entry);

} // namespace ridgeline::cli
