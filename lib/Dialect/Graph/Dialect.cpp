// Registers the graph dialect, and relates its tensor types to shapes and element types.

#include "ridgeline/Dialect/Graph/Control.h"
#include "ridgeline/Dialect/Graph/Custom.h"
#include "ridgeline/Dialect/Graph/Generation.h"
#include "ridgeline/Dialect/Graph/Ordering.h"

#include "llvm/ADT/SetVector.h"
#include "llvm/ADT/StringExtras.h"

using namespace mlir;
using namespace ridgeline;
using namespace ridgeline::graph;

#include "ridgeline/Dialect/Graph/GraphDialect.cpp.inc"
#include "ridgeline/Dialect/Graph/GraphEnums.cpp.inc"
#define GET_OP_CLASSES
#include "ridgeline/Dialect/Graph/GraphOps.cpp.inc"

namespace {
/// Prints each symbol once, at the top of the file, as `#seq = #graph.symbol<...>`.
struct SymbolAliases : OpAsmDialectInterface {
  using OpAsmDialectInterface::OpAsmDialectInterface;

  AliasResult getAlias(Attribute attribute, raw_ostream &stream) const override {
    auto symbol = dyn_cast<SymbolAttr>(attribute);
    if (!symbol)
      return AliasResult::NoAlias;
    StringRef name = symbol.getValue().asSymbol()->name;
    stream << (name.empty() || !llvm::isAlpha(name[0]) ? "dim" : "");
    for (char letter : name)
      stream << (llvm::isAlnum(letter) ? letter : '_');
    return AliasResult::FinalAlias;
  }
};
} // namespace

void GraphDialect::initialize() {
  registerAttributes();
  addOperations<
#define GET_OP_LIST
#include "ridgeline/Dialect/Graph/GraphOps.cpp.inc"
      >();
  addOperations<
#define GET_OP_LIST
#include "ridgeline/Dialect/Graph/ControlOps.cpp.inc"
      >();
  addOperations<ScanOp, SortOp, SearchOp, SuppressOp>();
  addOperations<PagedAttentionOp, SampleOp>();
  addOperations<CustomPointwiseOp, CustomKernelOp>();
  addInterfaces<SymbolAliases>();
}

RankedTensorType graph::getTensorType(ArrayRef<Expr> shape, Type elementType) {
  SmallVector<int64_t> extents;
  Exprs open;
  for (const Expr &extent : shape) {
    extents.push_back(extent.asConstant().value_or(ShapedType::kDynamic));
    if (!extent.isConstant())
      open.push_back(extent);
  }
  Attribute encoding = open.empty() ? Attribute() : DimsAttr::get(elementType.getContext(), open);
  return RankedTensorType::get(extents, elementType, encoding);
}

RankedTensorType graph::withElementType(Type tensorType, Type elementType) {
  auto type = cast<RankedTensorType>(tensorType);
  return RankedTensorType::get(type.getShape(), elementType, type.getEncoding());
}

bool graph::isWellFormed(RankedTensorType type) {
  if (!toElementType(type.getElementType()))
    return false;
  if (type.hasStaticShape())
    return !type.getEncoding();
  auto dims = dyn_cast_or_null<DimsAttr>(type.getEncoding());
  return dims && dims.getValues().size() == type.getNumDynamicDims() &&
         llvm::all_of(dims.getValues(),
                      [](const Expr &e) { return e.isValid() && !e.isConstant(); });
}

Exprs graph::getShape(Type tensorType) {
  auto type = cast<RankedTensorType>(tensorType);
  Exprs shape;
  size_t next = 0;
  for (int64_t extent : type.getShape())
    shape.push_back(ShapedType::isDynamic(extent)
                        ? cast<DimsAttr>(type.getEncoding()).getValues()[next++]
                        : Expr(extent));
  return shape;
}

Expr graph::getByteCount(Type tensorType) {
  ElementType element = *toElementType(cast<RankedTensorType>(tensorType).getElementType());
  return ceilDiv(product(getShape(tensorType)) * getBitWidth(element), 8);
}

std::optional<ElementType> graph::toElementType(Type type) {
  if (type.isF16())
    return ElementType::F16;
  if (type.isBF16())
    return ElementType::BF16;
  if (type.isF32())
    return ElementType::F32;
  if (type.isF64())
    return ElementType::F64;
  if (isa<Float8E4M3FNType>(type))
    return ElementType::F8E4M3;
  if (isa<Float8E5M2Type>(type))
    return ElementType::F8E5M2;
  if (isa<Float8E8M0FNUType>(type))
    return ElementType::F8E8M0;
  if (isa<Float4E2M1FNType>(type))
    return ElementType::F4E2M1;
  if (type.isSignlessInteger(1))
    return ElementType::Bool;
  for (ElementType candidate :
       {ElementType::I4, ElementType::I8, ElementType::I16, ElementType::I32, ElementType::I64})
    if (type.isSignlessInteger(getBitWidth(candidate)))
      return candidate;
  for (ElementType candidate :
       {ElementType::U4, ElementType::U8, ElementType::U16, ElementType::U32, ElementType::U64})
    if (type.isUnsignedInteger(getBitWidth(candidate)))
      return candidate;
  return std::nullopt;
}

Type graph::fromElementType(ElementType type, MLIRContext *context) {
  switch (type) {
  case ElementType::Bool:
    return IntegerType::get(context, 1);
  case ElementType::I4:
  case ElementType::I8:
  case ElementType::I16:
  case ElementType::I32:
  case ElementType::I64:
    return IntegerType::get(context, getBitWidth(type));
  case ElementType::U4:
  case ElementType::U8:
  case ElementType::U16:
  case ElementType::U32:
  case ElementType::U64:
    return IntegerType::get(context, getBitWidth(type), IntegerType::Unsigned);
  case ElementType::F16:
    return Float16Type::get(context);
  case ElementType::BF16:
    return BFloat16Type::get(context);
  case ElementType::F32:
    return Float32Type::get(context);
  case ElementType::F64:
    return Float64Type::get(context);
  case ElementType::F8E4M3:
    return Float8E4M3FNType::get(context);
  case ElementType::F8E5M2:
    return Float8E5M2Type::get(context);
  case ElementType::F8E8M0:
    return Float8E8M0FNUType::get(context);
  case ElementType::F4E2M1:
    return Float4E2M1FNType::get(context);
  }
  llvm_unreachable("unknown element type");
}

SmallVector<StringAttr> graph::getNodeNames(Location location) {
  llvm::SetVector<StringAttr, SmallVector<StringAttr>> names;
  location->walk([&](Location part) {
    if (auto name = dyn_cast<NameLoc>(part))
      names.insert(name.getName());
    return WalkResult::advance();
  });
  return names.takeVector();
}
