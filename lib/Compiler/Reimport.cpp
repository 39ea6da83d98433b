// Hands a compile's options to the importer, and spells its constants for the engine's record.

#include "Reimport.h"

#include "Generation.h"
#include "HostTensors.h"

#include "llvm/ADT/StringExtras.h"
#include "llvm/Support/Base64.h"

#include <fmt/ranges.h>

using namespace ridgeline;
using llvm::Expected;
using llvm::StringRef;

Expected<ImportedModel>
ridgeline::importAsCompiled(const CompileOptions &options, mlir::MLIRContext &context,
                            std::optional<std::vector<std::string>> shapes) {
  ImportOptions import = {.shapes = shapes.value_or(options.shapes),
                          .constants = options.constants,
                          .formats = options.inputFormats,
                          .customOps = options.customOps,
                          .preferReferences = shapes.has_value()};
  (shapes ? import.bounds : import.dims) = options.dimensions;
  if (options.generation.isEnabled())
    import.decoder = {getLimits(options.generation), /*wholeSequences=*/shapes.has_value()};
  return importModel(options.modelPath, import, context);
}

CompileResult<std::vector<HostTensor>> ridgeline::listModelInputs(const std::string &modelPath) {
  return toCompileResult(listInputs(modelPath));
}

std::string ridgeline::recordConstant(const HostTensor &constant) {
  StringRef bytes(reinterpret_cast<const char *>(constant.data.data()), constant.data.size());
  return fmt::format("{}={}:{}:{}", constant.name, getName(constant.type),
                     fmt::join(constant.shape, "x"), llvm::encodeBase64(bytes));
}

CompileResult<HostTensor> ridgeline::parseRecordedConstant(std::string_view record) {
  // Only the name can hold a colon, so the fields are taken from the right.
  auto [header, digits] = StringRef(record).rsplit(':');
  auto [declaration, shape] = header.rsplit(':');
  auto [name, typeName] = declaration.rsplit('=');
  HostTensor constant = {.name = name.str()};
  bool isSound = false;
  for (int number = 0; !isSound && number <= int(ElementType::F4E2M1); ++number)
    isSound = StringRef(getName(constant.type = ElementType(number))) == typeName;
  if (!shape.empty())
    for (StringRef extent : llvm::split(shape, 'x'))
      isSound &= !extent.getAsInteger(10, constant.shape.emplace_back());
  std::vector<char> bytes;
  if (llvm::errorToBool(llvm::decodeBase64(digits, bytes)) || !isSound)
    return CompileError{CompileError::Kind::Failure,
                        "the engine's record of a --constant is malformed"};
  std::span<const std::byte> data = std::as_bytes(std::span(bytes));
  constant.data.assign(data.begin(), data.end());
  return constant;
}
