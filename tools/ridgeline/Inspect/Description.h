// The keys of `inspect --json`, in the three levels that the page also takes them in.
#pragma once

#include "Inspect/Subject.h"
#include "Json.h"

namespace ridgeline::cli {

void writeEngine(JsonObject &json, const Subject &subject);
void writeTarget(JsonObject &json, const engine::Target &target);
void writeView(JsonObject &json, const View &view);

/// The open dimensions, and the variants that divide their ranges.
void writeRanges(JsonObject &json, const engine::EntryPoint &entry);

} // namespace ridgeline::cli
