// A decoder before it becomes a generation step: a function for one token of one sequence.
//
// Its first argument is the token's id, [1, 1]. Each other one holds past keys or values,
// [1, heads, past, width], where the symbol `past` is also the token's position. Its results are
// the logits, and each of those arguments with the token's own keys or values appended.

#pragma once

#include "ridgeline/Support/GenerationLimits.h"

#include "mlir/IR/Builders.h"

#include <optional>

namespace ridgeline::graph {

/// On such a function: a dictionary with the step's limits.
inline constexpr llvm::StringLiteral decoderAttrName = "graph.decoder";

inline void markAsDecoder(mlir::Operation *function, const GenerationLimits &limits) {
  mlir::Builder builder(function);
  mlir::NamedAttrList fields;
  fields.set("sequences", builder.getI64IntegerAttr(limits.sequences));
  fields.set("context", builder.getI64IntegerAttr(limits.context));
  fields.set("step_tokens", builder.getI64IntegerAttr(limits.stepTokens));
  if (limits.fp8Cache)
    fields.set("fp8_cache", builder.getUnitAttr());
  function->setDiscardableAttr(decoderAttrName, fields.getDictionary(builder.getContext()));
}

/// None for any other function.
inline std::optional<GenerationLimits> getDecoderLimits(mlir::Operation *function) {
  auto fields = function->getAttrOfType<mlir::DictionaryAttr>(decoderAttrName);
  if (!fields)
    return std::nullopt;
  auto read = [&](llvm::StringRef name) {
    auto field = fields.getAs<mlir::IntegerAttr>(name);
    return field ? std::max<int64_t>(field.getInt(), 1) : 1;
  };
  return GenerationLimits{read("sequences"), read("context"), read("step_tokens"),
                          fields.contains("fp8_cache")};
}

} // namespace ridgeline::graph
