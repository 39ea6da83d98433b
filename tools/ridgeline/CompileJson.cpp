// Names each field of the compiler's summary.
#include "CompileJson.h"

#include "Json.h"

namespace ridgeline::cli {
namespace {

void describeQuantization(JsonObject &json, const QuantizeSummary &summary) {
  json.string("kind", summary.kind);
  json.integer("layers", summary.layers);
  json.integer("narrow_layers", summary.narrowLayers);
  json.number("narrow_share", summary.narrowShare);
  json.number("error", summary.error);
  json.integer("error_samples", summary.errorSamples);
  json.integer("samples", summary.samples);
}

void describeTarget(JsonObject &json, const TargetSummary &summary) {
  json.string("gpu", summary.gpu);
  json.string("precision", summary.precision);
  json.integer("launches", summary.launches);
  json.integer("variants", summary.variants);
  json.integer("kernels", summary.kernels);
  json.integer("cached_kernels", summary.cachedKernels);
  json.integer("weight_bytes", summary.weightBytes);
  json.integer("arena_bytes", summary.arenaBytes);
  json.number("predicted_us", summary.predictedMicroseconds);
  if (summary.fp16PredictedMicroseconds)
    json.number("fp16_predicted_us", summary.fp16PredictedMicroseconds);
  if (summary.fp16WeightBytes)
    json.integer("fp16_weight_bytes", *summary.fp16WeightBytes);
  if (summary.generation)
    json.object("generation", [&](JsonObject &inner) {
      const GenerationLimits &limits = summary.generation->limits;
      inner.integer("max_sequences", limits.sequences);
      inner.integer("max_context", limits.context);
      inner.integer("max_step_tokens", limits.stepTokens);
      inner.integer("cache_bytes_per_token", summary.generation->cacheBytesPerToken);
    });
  if (summary.quantization)
    json.object("quantization",
                [&](JsonObject &inner) { describeQuantization(inner, *summary.quantization); });
}

} // namespace

void printSummaryAsJson(const CompileSummary &summary, double seconds) {
  JsonObject::print([&](JsonObject &json) {
    json.integer("model_nodes", summary.modelNodes);
    json.integer("weight_bytes", summary.weightBytes);
    json.objects("targets", summary.targets.size(), [&](size_t index, JsonObject &target) {
      describeTarget(target, summary.targets[index]);
    });
    json.strings("remarks", summary.remarks);
    json.number("seconds", seconds);
    json.object("stage_seconds", [&](JsonObject &stages) {
      for (const StageTime &time : summary.stageTimes)
        stages.number(time.stage.c_str(), time.seconds);
    });
  });
}

} // namespace ridgeline::cli
