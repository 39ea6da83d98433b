// The options of a generation engine, and what becomes of a model that cannot be one.

#pragma once

#include "ridgeline/Compiler/Compiler.h"
#include "ridgeline/Dialect/Plan/Plan.h"

#include "llvm/Support/Error.h"

namespace ridgeline {

/// The model is no decoder that a step can be made of. It may still be an ordinary engine.
class MisfitError : public llvm::ErrorInfo<MisfitError, llvm::StringError> {
public:
  explicit MisfitError(const llvm::Twine &reason)
      : ErrorInfo(reason, llvm::inconvertibleErrorCode()) {}

  static inline char ID = 0;
};

llvm::Error checkGenerationOptions(const CompileOptions &options);

/// For options that have been checked.
GenerationLimits getLimits(const GenerationOptions &options);

/// What a failure to import the model as a decoder means: a misfit, or too long a context.
llvm::Error explainDecoderImport(llvm::Error failure, const CompileOptions &options,
                                 mlir::MLIRContext &context);

/// Calls `compile` for a generation engine, and after a misfit again for an ordinary one.
llvm::Expected<CompileSummary> compileOrFallBack(
    const CompileOptions &options,
    llvm::function_ref<llvm::Expected<CompileSummary>(const CompileOptions &)> compile);

GenerationSummary summarizeGeneration(const GenerationOptions &options, plan::EntryOp step);

} // namespace ridgeline
