// Imports the model of a compile, with whatever its options fix, at one set of shapes or another.

#pragma once

#include "ridgeline/Compiler/Compiler.h"
#include "ridgeline/Import/Import.h"

namespace ridgeline {

/// Gives the graph that the engine is made from. `shapes`, in the form of `--shape`, take the place
/// of the engine's ranges; the constants and the bounds on sizes that depend on data still hold.
/// Such a graph is for the CPU, and so has the references of custom ops where there are any. Of
/// a decoder, it takes the ids of whole sequences.
llvm::Expected<ImportedModel> importAsCompiled(const CompileOptions &options,
                                               mlir::MLIRContext &context,
                                               std::optional<std::vector<std::string>> shapes = {});

/// What an engine records of a constant: `NAME=TYPE:2x3:BASE64`.
std::string recordConstant(const HostTensor &constant);

} // namespace ridgeline
