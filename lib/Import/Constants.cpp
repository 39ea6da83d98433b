// Checks the tensors of `--constant` against the inputs that they replace.

#include "Constants.h"

#include "Failure.h"
#include "Reader/Libonnx.h"
#include "ridgeline/Import/Import.h"

#include "llvm/ADT/STLExtras.h"
#include "llvm/Support/MathExtras.h"

using namespace ridgeline;
using namespace ridgeline::importer;

static TensorData makeValue(const PortData &input, const HostTensor &constant) {
  if (findElementType(input.type) != constant.type)
    fail<UsageFailure>("--constant {}: it holds {}, but the model takes {}", input.name,
                       getName(constant.type), getDataTypeName(input.type));
  uint64_t bits = getBitWidth(constant.type);
  for (int64_t extent : constant.shape)
    bits = llvm::SaturatingMultiply(bits, uint64_t(extent));
  if (llvm::divideCeil(bits, 8) != constant.data.size())
    fail<UsageFailure>("--constant {}: its {} bytes do not fill its shape", input.name,
                       constant.data.size());
  return {.name = input.name,
          .type = input.type,
          .shape = llvm::to_vector<4>(constant.shape),
          .bytes = {reinterpret_cast<const char *>(constant.data.data()), constant.data.size()}};
}

std::vector<TensorData> importer::fixInputs(std::vector<PortData> &inputs,
                                            std::vector<Exprs> &shapes,
                                            ArrayRef<HostTensor> constants) {
  std::vector<TensorData> values;
  size_t bytes = 0;
  for (const HostTensor &constant : constants) {
    if ((bytes += constant.data.size()) > maxConstantBytes)
      fail<UsageFailure>("--constant {}: the constants take more than {} MiB, which is the limit; "
                         "store larger ones in the model, as initializers",
                         constant.name, maxConstantBytes >> 20);
    auto input = std::ranges::find(inputs, StringRef(constant.name), &PortData::name);
    if (input == inputs.end())
      fail<UsageFailure>("--constant {}: it is given twice, or the model has no such input",
                         constant.name);
    values.push_back(makeValue(*input, constant));
    shapes.erase(shapes.begin() + (input - inputs.begin()));
    inputs.erase(input);
  }
  return values;
}
