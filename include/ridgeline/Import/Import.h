// Turns an ONNX model into the graph dialect.

#pragma once

#include "ridgeline/Dialect/Graph/Layers.h"
#include "ridgeline/Support/GenerationLimits.h"
#include "ridgeline/Support/HostTensor.h"
#include "ridgeline/Support/SourceFile.h"

#include "mlir/IR/BuiltinOps.h"
#include "mlir/IR/OwningOpRef.h"
#include "llvm/Support/Error.h"

#include <string>
#include <vector>

namespace ridgeline {

/// For all of `--constant` together. An engine records them, so that `verify` needs no files.
inline constexpr size_t maxConstantBytes = 16 << 20;

struct DecoderOptions {
  GenerationLimits limits;
  /// If false, the function is for one token, as Dialect/Graph/Decoder.h describes. If true, it is
  /// for the CPU: it takes only the ids of whole sequences, and gives only their logits. The one
  /// entry of `shapes` is then for the ids, whatever it calls them.
  bool wholeSequences = false;
};

struct ImportOptions {
  /// The values of `--dim`: `NAME=N`, `NAME=MIN:TYPICAL:MAX[/DIVISOR]` or `total=past+seq`.
  std::vector<std::string> dims;
  /// The values of `--shape`: `INPUT=1x3x224x224`, or `INPUT=MIN:TYPICAL:MAX` of full shapes.
  std::vector<std::string> shapes;
  /// More values of `--dim`, of which only the bounds on sizes that depend on data count.
  std::vector<std::string> bounds;
  /// The values of `--constant`, for inputs that the function then lacks.
  llvm::ArrayRef<HostTensor> constants;
  /// The values of `--input-format`. `shapes` then has such an input as the function takes it.
  std::vector<std::string> formats;
  /// The files of `--custom-op`. They take the place of the model's functions of the same names.
  llvm::ArrayRef<SourceFile> customOps;
  /// For the CPU, which cannot run CUDA. A custom op then becomes the model's function of its name,
  /// or else the reference in its file, or else what Ridgeline's own rule makes of it.
  bool preferReferences = false;
  /// Takes the model as a decoder, whose inputs the importer binds itself.
  std::optional<DecoderOptions> decoder;
};

struct ImportedModel {
  /// Holds one function, `main`. Its large weights refer to the model's files, which must stay.
  mlir::OwningOpRef<mlir::ModuleOp> module;
  /// The nodes of the ONNX graph, used or not.
  int64_t nodeCount = 0;
  std::string graphName;
  std::vector<graph::DeclaredInput> inputs;
  /// In the order in which they run. They refer to ops, so they last until the graph changes.
  std::vector<graph::Layer> layers;
};

/// The options are malformed, missing or do not fit the model, which itself may well be sound.
class ImportUsageError : public llvm::ErrorInfo<ImportUsageError, llvm::StringError> {
public:
  explicit ImportUsageError(const llvm::Twine &message)
      : ErrorInfo(message, llvm::inconvertibleErrorCode()) {}

  static inline char ID = 0;
};

/// Imports a `.onnx` or `.onnxtxt` file, and loads the dialects that it needs into `context`.
/// An error's message is meant for the model's owner, and may span several lines.
llvm::Expected<ImportedModel> importModel(llvm::StringRef path, const ImportOptions &options,
                                          mlir::MLIRContext &context);

/// A model's inputs, as tensors with no data. An open dimension is -1; an unknown rank is 0.
llvm::Expected<std::vector<HostTensor>> listInputs(llvm::StringRef path);

/// Values of `--dim` for the dimensions that `options` leave open, if `limits` suggest any: for a
/// batch, and in a model of token ids for the tokens, the past and their sum.
llvm::Expected<std::vector<std::string>> suggestDimensions(llvm::StringRef path,
                                                           const ImportOptions &options,
                                                           const GenerationLimits &limits);

/// A Markdown table of the operators that can be imported, with their opsets and limits.
std::string describeOperators();

} // namespace ridgeline
