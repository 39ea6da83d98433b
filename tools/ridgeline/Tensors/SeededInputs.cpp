// Draws values from a generator that the C++ standard defines bit for bit.
#include "Tensors/SeededInputs.h"

#include "Failure.h"
#include "Tensors/SeededStep.h"

#include <algorithm>
#include <cmath>
#include <cstring>
#include <random>
#include <ranges>

namespace ridgeline::cli {
namespace {

/// The code nearest to `value`, of a float type of 8 or 4 bits.
uint64_t findNearestCode(DataType type, float value) {
  bool isSigned = type != DataType::F8E8M0;
  int signBit = 1 << (elementBits(type) - isSigned);
  auto sizeOf = [&](int code) { return decode(type, std::byte(code)); };
  float size = std::abs(value);
  // Codes rise with their values, and those in the last eighth are greater than 1 or no numbers.
  auto codes = std::views::iota(1, signBit - signBit / 8);
  int code = *std::ranges::lower_bound(codes, size, {}, sizeOf);
  code -= size - sizeOf(code - 1) < sizeOf(code) - size;
  // Where there is no negative zero, its code is NaN.
  return code + (isSigned && value < 0 && !std::isnan(sizeOf(code + signBit)) ? signBit : 0);
}

/// The bits of a float in [-1, 1].
uint64_t drawFloat(DataType type, uint64_t random) {
  float value = float(random >> 40) * 0x1p-23f - 1;
  if (isCoded(type))
    return findNearestCode(type, value);
  switch (type) {
  case DataType::F16:
    return std::bit_cast<uint16_t>(_Float16(value));
  case DataType::BF16:
    return std::bit_cast<uint32_t>(value) >> 16;
  case DataType::F64:
    return std::bit_cast<uint64_t>(double{value});
  default:
    return std::bit_cast<uint32_t>(value);
  }
}

/// The hinted range within that of the type. An open end lies next to the other one, or at 0 and 1.
std::pair<int64_t, int64_t> integerRange(const engine::Tensor &declared) {
  using enum DataType;
  DataType type = declared.type();
  if (type == Bool)
    return {0, 1};
  bool isSigned =
      type == I2 || type == I4 || type == I8 || type == I16 || type == I32 || type == I64;
  int valueBits = std::min(int(elementBits(type)) - isSigned, 63);
  int64_t typeMax = INT64_MAX >> (63 - valueBits);
  int64_t typeMin = isSigned ? -typeMax - 1 : 0;
  int64_t low = declared.minValue().value_or(std::min<int64_t>(declared.maxValue().value_or(0), 0));
  low = std::clamp(low, typeMin, typeMax);
  return {low, std::clamp(declared.maxValue().value_or(1), low, typeMax)};
}

void fill(Tensor &tensor, const engine::Tensor &declared, std::mt19937_64 &generator) {
  size_t width = elementBytes(tensor.type);
  auto [low, high] = integerRange(declared);
  // It wraps to zero for the whole 64-bit range.
  uint64_t choices = uint64_t(high) - uint64_t(low) + 1;
  bool mayBeMask = !declared.minValue() && !declared.maxValue() && !tensor.shape.empty();
  bool holdsFloats = isFloat(tensor.type), holdsPacked = isPacked(tensor.type);
  for (size_t index = 0, size = tensor.size(); index < size; ++index) {
    uint64_t bits = generator();
    if (holdsFloats)
      bits = drawFloat(tensor.type, bits);
    else if (mayBeMask && index % tensor.shape.back() == 0)
      bits = 1;
    else if (choices != 0)
      bits = uint64_t(low) + bits % choices;
    if (holdsPacked)
      engine::addPacked(tensor.type, tensor.data, index, std::byte(bits));
    else
      std::memcpy(&tensor.data[index * width], &bits, width);
  }
}

} // namespace

std::vector<int64_t> typicalSymbols(const engine::EntryPoint &entry) {
  std::vector<int64_t> symbols;
  for (const engine::Symbol *symbol : *entry.symbols())
    symbols.push_back(symbol->typical());
  return symbols;
}

Tensors makeSeededInputs(const engine::EntryPoint &entry, std::span<const int64_t> symbols,
                         uint64_t seed) {
  engine::ExpressionValues values(entry);
  values.evaluate(symbols);
  std::mt19937_64 generator(seed);
  Tensors tensors;
  uint64_t totalBytes = 0;
  for (const engine::Tensor *declared : *entry.inputs()) {
    Tensor &tensor = tensors.emplace_back(declared->name()->str(), declared->type());
    values.getShape(*declared, tensor.shape);
    uint64_t bytes = tensorBytes(tensor.type, tensor.shape);
    if (totalBytes += bytes; totalBytes > maxFileDataBytes)
      reject("with '{}', {}, the inputs are past the limit of 4 GiB; choose a smaller --dim",
             tensor.name, tensor.describe());
    tensor.data.resize(bytes);
    fill(tensor, *declared, generator);
  }
  if (isStep(entry))
    arrangeStep(entry, tensors);
  return tensors;
}

} // namespace ridgeline::cli
