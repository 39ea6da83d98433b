// The extension's classes for generation.
#pragma once

#include <nanobind/nanobind.h>

namespace ridgeline::python {

void declareGeneration(nanobind::module_ &module);

} // namespace ridgeline::python
