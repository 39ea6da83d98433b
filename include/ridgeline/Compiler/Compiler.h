// The compiler's one entry for the command line and for bindings. Nothing here speaks MLIR.

#pragma once

#include "ridgeline/Quantize/Samples.h"
#include "ridgeline/Support/GenerationLimits.h"
#include "ridgeline/Support/HostTensor.h"
#include "ridgeline/Support/SourceFile.h"

#include <cstddef>
#include <cstdint>
#include <functional>
#include <optional>
#include <span>
#include <string>
#include <variant>
#include <vector>

namespace ridgeline {

struct CompileError {
  enum class Kind {
    /// The options are wrong or incomplete, whatever the state of the model.
    Usage,
    /// The model, the machine or the compiler is at fault.
    Failure,
  };

  Kind kind;
  /// For the model's owner. It may have several lines.
  std::string message;
};

template <typename T>
using CompileResult = std::variant<T, CompileError>;

inline constexpr unsigned defaultVariants = 4;
inline constexpr unsigned maxVariants = 9;

/// Each field is a flag of docs/quantization.md.
struct QuantizeOptions {
  bool isEnabled() const { return kind || scales; }

  /// Such as "int8" or "int4-weights".
  std::optional<std::string> kind;
  /// The text of a scale file, which has a kind.
  std::optional<std::string> scales;
  std::optional<quantize::Samples> calibration;
  /// "max", "percentile", "entropy" or "mse".
  std::optional<std::string> method;
  std::optional<int> blockSize;
  bool plainRounding = false;
  /// Gives a layer whose weight another node reads too a quantized copy of its own.
  bool quantizeTied = false;
  std::vector<std::string> excluded;
  std::optional<double> maxError;
  /// Also quantizes the layers that the roofline model would leave wide.
  bool allLayers = false;
  /// If not empty, receives the quantized model as ONNX, as the first target runs it.
  std::string modelOutput;
};

/// Each field is a flag of docs/generation.md.
struct GenerationOptions {
  bool isEnabled() const { return maxSequences && maxContext; }

  std::optional<int64_t> maxSequences;
  std::optional<int64_t> maxContext;
  std::optional<int64_t> maxStepTokens;
  /// "auto" or "fp8".
  std::optional<std::string> kvCache;
};

struct CompileOptions {
  std::string modelPath;
  /// A file that is already there survives a failure.
  std::string enginePath;
  /// Files that the caller will write. Like the engine, none may be one of the model's own.
  std::vector<std::string> otherOutputs;
  /// A product, such as "h100", or an architecture, such as "sm_90". Several, as in "a100,h100",
  /// each become a target of the engine.
  std::string gpu;
  /// "fp32", "tf32", "fp16" or "bf16". Without one, the model keeps its own types, unless it is to
  /// be quantized or to have an FP8 cache: then it is "fp16".
  std::optional<std::string> precision;
  QuantizeOptions quantization;
  GenerationOptions generation;
  /// Each as the command line's `--dim` takes it, such as "batch=1:4:8".
  std::vector<std::string> dimensions;
  /// Each as the command line's `--shape` takes it, such as "image=1x3x224x224".
  std::vector<std::string> shapes;
  /// Each as the command line's `--input-format` takes it, such as "image=uint8,nhwc,scale=1/255".
  std::vector<std::string> inputFormats;
  /// Values for inputs, of their very types, which the engine then lacks.
  std::vector<HostTensor> constants;
  /// The CUDA files that define operators, as in docs/custom-ops.md.
  std::vector<SourceFile> customOps;
  /// Each kernel takes the legal schedule this many places after its best one, wrapping around.
  unsigned scheduleRank = 0;
  /// No launch starts before the one before it has ended.
  bool serial = false;
  /// At most this many variants, from 1 to `maxVariants`, serve a wide range of dimensions.
  unsigned variants = defaultVariants;
  /// The text of a tuning file. Of several targets, it serves the one of its architecture.
  std::optional<std::string> tuning;
  /// If not empty, receives the IR after every stage, and every kernel's CUDA C++ and PTX.
  std::string dumpDirectory;
  /// Where compiled kernels are kept. Without one, the user's cache folder; empty keeps none.
  std::optional<std::string> cacheDirectory;
  /// NVRTC 12.8 or later, as `--nvrtc` takes it. If this is empty, one is searched for.
  std::string nvrtc;
  /// Told what the compiler is doing, as in "compiling kernels (3 of 24)". It is called from any
  /// thread, but one call at a time.
  std::function<void(const std::string &activity)> progress;
};

struct StageTime {
  std::string stage;
  double seconds = 0;
};

struct QuantizeSummary {
  std::string kind;
  /// Matmuls and convolutions that have a constant weight.
  uint64_t layers = 0;
  uint64_t narrowLayers = 0;
  /// Of the FLOPs of all matmuls and convolutions, attention included, at the typical dimensions.
  double narrowShare = 0;
  /// The greatest relative L2 error of an output against FP32, by the reference evaluator, on
  /// `errorSamples` of the calibration data's `samples`.
  std::optional<double> error;
  uint64_t errorSamples = 0;
  uint64_t samples = 0;
  /// The text of a scale file that gives this engine.
  std::string scales;
};

struct GenerationSummary {
  GenerationLimits limits;
  /// For the keys and values of all layers.
  uint64_t cacheBytesPerToken = 0;
};

struct TargetSummary {
  /// The product that the target is tuned for.
  std::string gpu;
  /// Its narrowest arithmetic.
  std::string precision;
  /// At the typical dimensions.
  uint64_t launches = 0;
  uint64_t variants = 0;
  /// Distinct kernels, and how many of them came from the cache.
  uint64_t kernels = 0;
  uint64_t cachedKernels = 0;
  /// Of the weights that this target reads.
  uint64_t weightBytes = 0;
  uint64_t arenaBytes = 0;
  /// The roofline model's time for one run at the typical dimensions.
  double predictedMicroseconds = 0;
  /// The same in fp16, for a model that was quantized, or one in FP32 with no precision given.
  std::optional<double> fp16PredictedMicroseconds;
  std::optional<uint64_t> fp16WeightBytes;
  std::optional<QuantizeSummary> quantization;
  /// None for an ordinary engine, also where the model could not be anything else.
  std::optional<GenerationSummary> generation;
};

struct CompileSummary {
  uint64_t modelNodes = 0;
  /// In the file, where a weight that several targets read stands once.
  uint64_t weightBytes = 0;
  /// One for each GPU, in the order of the options.
  std::vector<TargetSummary> targets;
  /// Wall-clock time over all targets, in pipeline order.
  std::vector<StageTime> stageTimes;
  /// What the model's owner may want to know, such as a fast path that was missed.
  std::vector<std::string> remarks;
};

/// Compiles an ONNX model to an engine file. The same model and options give the same bytes.
[[nodiscard]] CompileResult<CompileSummary> compile(const CompileOptions &options);

/// A model's inputs, as tensors with no data. An open dimension is -1; an unknown rank is 0.
[[nodiscard]] CompileResult<std::vector<HostTensor>> listModelInputs(const std::string &modelPath);

/// Reads the value of an engine's option "constant".
[[nodiscard]] CompileResult<HostTensor> parseRecordedConstant(std::string_view record);

/// Reads the value of an engine's option "custom-op".
[[nodiscard]] SourceFile parseRecordedCustomOp(std::string_view record);

/// Computes a model's outputs, in the model's order, with the reference evaluator. No pass touches
/// the imported graph. Inputs are matched by name, and their shapes fix the open dimensions. Of the
/// options, only the model, the constants, the custom ops and the bounds on sizes that depend on
/// data count. With those of a generation engine, the one input holds the `int64` ids of whole
/// sequences, [batch, tokens], under any name, and the one output their logits.
[[nodiscard]] CompileResult<std::vector<HostTensor>>
evaluateModel(const CompileOptions &options, std::span<const HostTensorView> inputs);

} // namespace ridgeline
