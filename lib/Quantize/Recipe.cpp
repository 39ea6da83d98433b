// The table of kinds, and the words for a layer that stays wide.

#include "ridgeline/Quantize/Recipe.h"

#include "llvm/ADT/StringExtras.h"
#include "llvm/Support/JSON.h"

using namespace ridgeline;
using namespace ridgeline::quantize;
using enum ElementType;

static constexpr Kind kinds[] = {
    {"int8", I8, I8},
    {"fp8", F8E4M3, F8E4M3},
    {"nvfp4", F4E2M1, F4E2M1, 16, true},
    {"mxfp4", F4E2M1, F4E2M1, 32},
    {"int8-weights", I8, std::nullopt},
    {"int4-weights", U4, std::nullopt, 128},
    {"nvfp4-weights", F4E2M1, std::nullopt, 16, true},
    {"mxfp4-weights", F4E2M1, std::nullopt, 32},
};

llvm::Expected<const Kind &> quantize::findKind(llvm::StringRef name) {
  for (const Kind &kind : kinds)
    if (kind.name == name)
      return kind;
  auto names = llvm::map_range(kinds, [](const Kind &kind) { return kind.name; });
  return llvm::createStringError("unknown kind of quantization '" + name + "'; the choices are " +
                                 llvm::join(names, ", "));
}

llvm::Expected<Method> quantize::findMethod(llvm::StringRef name) {
  // In the order of `Method`.
  static constexpr llvm::StringLiteral names[] = {"max", "percentile", "entropy", "mse"};
  if (const auto *found = llvm::find(names, name); found != std::end(names))
    return Method(found - names);
  return llvm::createStringError("unknown calibration method '" + name + "'; the choices are " +
                                 llvm::join(llvm::ArrayRef(names), ", "));
}

bool quantize::isBlockSize(int64_t block) {
  return block >= leastBlock && block <= greatestBlock && llvm::isPowerOf2_64(block);
}

llvm::StringRef quantize::explain(Wide reason) {
  switch (reason) {
  case Wide::No:
    break;
  case Wide::Excluded:
    return "--exclude asks for that";
  case Wide::Sensitive:
    return "--max-error needs that";
  case Wide::Unprofitable:
    return "the roofline model predicts no gain (--all-layers overrides it)";
  case Wide::Shape:
    return "the format has no kernel for that shape (4-bit formats need a depth of whole blocks, "
           "and in a convolution FP4 activations with channels in multiples of 32, while groups of "
           "a few channels use no tensor cores)";
  case Wide::SharedWeight:
    return "another node needs the same weight, and a second copy would grow the engine "
           "(--quantize-tied overrides it)";
  case Wide::FewChannels:
    return "FP8 is too coarse for a convolution of a few channels, such as an image's";
  }
  llvm_unreachable("the layer is quantized");
}

std::string quantize::toRecipeName(llvm::StringRef name) {
  return llvm::json::isUTF8(name) ? name.str() : llvm::json::fixUTF8(name);
}
