// Works out the shapes of a variant.
#include "Inspect/View.h"

#include "Failure.h"
#include "Tensors/SeededStep.h"

namespace ridgeline::cli {

static size_t checkVariant(const engine::EntryPoint &entry, size_t variant) {
  if (variant >= variantCount(entry))
    reject("there is no variant {}: the engine has {}, counted from 0", variant,
           variantCount(entry));
  return variant;
}

double predictedRun(const engine::EntryPoint &entry, size_t variant) {
  return entry.body_as_Program() ? entry.predictedUs()
                                 : predictedMicroseconds(launchesOf(entry, variant));
}

View::View(const engine::Target &target, size_t variant)
    : target(target), entry(entryOf(target)), variant(checkVariant(entry, variant)),
      launches(launchesOf(entry, variant)), values(entry) {
  values.evaluate(pointOf(entry, variant));
  for (const engine::Tensor *tensor : *entry.inputs())
    values.getShape(*tensor, inputShapes.emplace_back());
  for (const engine::Tensor *tensor : *entry.outputs())
    values.getShape(*tensor, outputShapes.emplace_back());
}

} // namespace ridgeline::cli
