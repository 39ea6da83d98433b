// Opens an engine and its profiles, and finds the target and the variant that the options name.
#include "Inspect/Subject.h"

#include "Failure.h"
#include "Inspect/Measurements.h"
#include "Tensors/SeededInputs.h"
#include "Tensors/SeededStep.h"

#include "ridgeline/Target/Gpu.h"
#include "ridgeline/generation.hpp"

namespace ridgeline::cli {

/// An engine has at most one target of an architecture, so any product of it names that target.
static const engine::Target &findTarget(const engine::Plan &plan, const std::string &name) {
  llvm::Expected<const Gpu &> gpu = findGpu(name);
  llvm::StringRef architecture = gpu ? gpu->architecture.nvrtcName : name;
  llvm::consumeError(gpu.takeError());
  std::string choices;
  for (const engine::Target *target : *plan.targets()) {
    if (architecture.equals_insensitive(engine::view(target->architecture())) ||
        llvm::StringRef(name).equals_insensitive(engine::view(target->gpu())))
      return *target;
    choices += text("{}{} ({})", choices.empty() ? "" : ", ", engine::view(target->gpu()),
                    engine::view(target->architecture()));
  }
  reject("the engine has no target for '{}'; it has {}", name, choices);
}

size_t typicalVariant(const engine::EntryPoint &entry) {
  engine::ExpressionValues values(entry);
  values.evaluate(typicalSymbols(entry));
  return chooseVariant(entry, values);
}

Subject::Subject(const std::string &path, const InspectOptions &options) : file(path) {
  // Nobody should learn from `inspect` that a damaged engine looks fine.
  file.readWeights([](uint64_t, engine::Bytes) {});
  if (isStep(entryOf(*file.plan().targets()->Get(0))))
    generation = generationLimits(Engine(path, "none"));
  if (options.gpu)
    chosenTarget = &findTarget(file.plan(), *options.gpu);
  for (const std::string &profilePath : options.profiles) {
    View profile = readProfile(profilePath, file);
    if (chosenTarget && chosenTarget != &profile.target)
      reject("the profile '{}' is of the target for {}, and not of the one for {}", profilePath,
             engine::view(profile.target.gpu()), engine::view(chosenTarget->gpu()));
    if (findProfile(profile.target, profile.variant))
      reject("the profile '{}' is the second for variant {} on {}", profilePath, profile.variant,
             engine::view(profile.target.gpu()));
    profiles.push_back(std::move(profile));
  }
  if (!chosenTarget)
    chosenTarget = profiles.empty() ? file.plan().targets()->Get(0) : &profiles.front().target;
  chosenVariant = options.variant    ? *options.variant
                  : profiles.empty() ? typicalVariant(entryOf(*chosenTarget))
                                     : profiles.front().variant;
}

const View *Subject::findProfile(const engine::Target &target, size_t variant) const {
  for (const View &profile : profiles)
    if (&profile.target == &target && profile.variant == variant)
      return &profile;
  return nullptr;
}

View Subject::view(const engine::Target &target, size_t variant) const {
  if (const View *profile = findProfile(target, variant))
    return *profile;
  View view(target, variant);
  view.measured = readTunedTimes(view);
  return view;
}

} // namespace ridgeline::cli
