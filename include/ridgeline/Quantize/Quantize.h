// Decides how to quantize a freshly imported model, and then rewrites its graph.
// docs/quantization.md explains the methods.

#pragma once

#include "ridgeline/Quantize/Batches.h"
#include "ridgeline/Quantize/Recipe.h"

#include "mlir/Dialect/Func/IR/FuncOps.h"

namespace ridgeline {
struct Gpu;
} // namespace ridgeline

namespace ridgeline::quantize {

/// A graph that no pass has touched. A recipe suits any import of the same model.
struct Model {
  mlir::func::FuncOp function;
  llvm::ArrayRef<graph::Layer> layers;
};

/// Groups the layers by their input, and marks those that `kind` does not suit. It has no scales.
/// Unless it `takesTied` weights, it also marks those whose weight another node reads.
Recipe draftRecipe(Model model, const Kind &kind, int block, bool takesTied);

/// Marks the layers that have one of these names, or whose output does. `*` stands for any text.
/// A name that no layer has is an error.
llvm::Error excludeLayers(Recipe &recipe, llvm::ArrayRef<std::string> names);

/// Fails unless `recipe` has exactly the layers of `model`, and every scale that they need.
llvm::Error checkRecipe(const Recipe &recipe, Model model);

/// Marks the layers that the roofline model prices higher quantized than in 16 bits.
void markUnprofitable(Recipe &recipe, Model model, const Gpu &gpu);

struct ScaleOptions {
  /// Null if there is no data.
  const Batches *batches = nullptr;
  Method method = Method::Mse;
  /// Every weight goes to the nearest code of a scale that fits its extremes, and nothing is
  /// smoothed, shifted or corrected.
  bool plainRounding = false;
  Progress progress;
};

/// Fills in a draft, for the layers that could be quantized on some GPU.
llvm::Error chooseScales(Recipe &recipe, Model model, const ScaleOptions &options);

struct OutputError {
  /// The greatest relative L2 error of any output, against the model's own in FP32.
  double error = 0;
  int64_t samples = 0;
};

/// With `maxError`, marks sensitive layers until the error on all batches is within it. Without,
/// it only measures the error, on a few of them. It leaves unused ops in the graph.
llvm::Expected<OutputError> settleError(Recipe &recipe, Model model, const Batches &batches,
                                        std::optional<double> maxError, const Progress &progress);

/// The share of the FLOPs of all matmuls and convolutions, at the typical dimensions, that lies in
/// the layers that `recipe` quantizes.
double getNarrowShare(const Recipe &recipe, Model model);

/// Writes a checked recipe into the graph, as quantize and dequantize ops around float products.
graph::Patches applyRecipe(const Recipe &recipe, Model model);

} // namespace ridgeline::quantize
