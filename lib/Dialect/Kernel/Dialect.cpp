// Registers the kernel dialect and verifies its ops.

#include "ridgeline/Dialect/Kernel/Custom.h"
#include "ridgeline/Dialect/Kernel/Prefetch.h"
#include "ridgeline/Dialect/Kernel/QuantizeOps.h"

#include "mlir/IR/DialectImplementation.h"
#include "llvm/ADT/TypeSwitch.h"

using namespace mlir;
using namespace ridgeline;
using namespace ridgeline::kernel;

/// An offset is an `i32` unless it says otherwise.
static ParseResult parseOffsetType(OpAsmParser &parser, Type &type) {
  type = parser.getBuilder().getI32Type();
  return succeeded(parser.parseOptionalColon()) ? parser.parseType(type) : success();
}

static void printOffsetType(OpAsmPrinter &printer, Operation *, Type type) {
  if (!type.isInteger(32))
    printer << " : " << type;
}

#include "ridgeline/Dialect/Kernel/KernelDialect.cpp.inc"
#include "ridgeline/Dialect/Kernel/KernelEnums.cpp.inc"
#define GET_ATTRDEF_CLASSES
#include "ridgeline/Dialect/Kernel/KernelAttrs.cpp.inc"
#define GET_TYPEDEF_CLASSES
#include "ridgeline/Dialect/Kernel/KernelTypes.cpp.inc"
#define GET_OP_CLASSES
#include "ridgeline/Dialect/Kernel/KernelOps.cpp.inc"
#define GET_OP_CLASSES
#include "ridgeline/Dialect/Kernel/QuantizeOps.cpp.inc"
#define GET_OP_CLASSES
#include "ridgeline/Dialect/Kernel/CustomOps.cpp.inc"
#define GET_OP_CLASSES
#include "ridgeline/Dialect/Kernel/PrefetchOps.cpp.inc"

void KernelDialect::initialize() {
  addAttributes<
#define GET_ATTRDEF_LIST
#include "ridgeline/Dialect/Kernel/KernelAttrs.cpp.inc"
      >();
  addTypes<StructType>();
  addOperations<
#define GET_OP_LIST
#include "ridgeline/Dialect/Kernel/KernelOps.cpp.inc"
      >();
  addOperations<SaturateOp, DivideLanesOp, ApplyCustomOp, RunCustomOp, PrefetchOp>();
}

LogicalResult GroupOp::verifyRegions() {
  auto yield = getBody()->empty() ? YieldOp() : dyn_cast<YieldOp>(getBody()->back());
  if (!llvm::equal(getBody()->getArgumentTypes(), getOperandTypes()))
    return emitOpError("expects an argument per operand, of the same type");
  if (!yield || getNumResults() == 0 || !llvm::equal(yield.getOperandTypes(), getResultTypes()))
    return emitOpError("expects to yield its results");
  for (int64_t index : getPadded().value_or(ArrayRef<int64_t>()))
    if (size_t(index) >= getNumResults() || graph::getShape(getResult(index)).empty())
      return emitOpError("can only pad results that have rows");
  return success();
}

WorkspaceAttr kernel::findWorkspace(ArrayAttr arguments) {
  const auto *found = llvm::find_if(arguments, llvm::IsaPred<WorkspaceAttr>);
  return found == arguments.end() ? nullptr : cast<WorkspaceAttr>(*found);
}

Type kernel::getContent(WorkspaceAttr workspace) {
  return RankedTensorType::get({workspace.getFloats()}, Float32Type::get(workspace.getContext()));
}

LogicalResult kernel::verifyArguments(Operation *launch, ArrayAttr arguments, size_t buffers) {
  if (llvm::count_if(arguments, llvm::IsaPred<WorkspaceAttr>) > 1)
    return launch->emitOpError("has more than one workspace");
  for (Attribute argument : arguments) {
    bool valid =
        llvm::TypeSwitch<Attribute, bool>(argument)
            .Case<AddressAttr, TensorMapAttr>([&](auto a) { return a.getBuffer() < buffers; })
            .Default(
                isa<graph::ExprAttr, WorkspaceAttr, CountersAttr, FaultWordAttr, FaultCodeAttr>(
                    argument));
    if (!valid)
      return launch->emitOpError("has an invalid argument ") << argument;
  }
  return success();
}

LogicalResult kernel::verifyCallee(Operation *launch, FlatSymbolRefAttr callee, ArrayAttr arguments,
                                   SymbolTableCollection &symbols) {
  auto function = symbols.lookupNearestSymbolFrom<FuncOp>(launch, callee);
  if (!function || function.getBody()->getNumArguments() != arguments.size())
    return launch->emitOpError("expects a kernel with a parameter per argument");
  return success();
}

LogicalResult CallOp::verify() {
  return verifyArguments(*this, getArguments(), getNumOperands() + getNumResults());
}

LogicalResult CallOp::verifySymbolUses(SymbolTableCollection &symbols) {
  return verifyCallee(*this, getCalleeAttr(), getArguments(), symbols);
}

template <typename Op>
static LogicalResult verifyCustomCall(Op op) {
  if (!graph::CustomCode::parse(op.getCode()))
    return op.emitOpError("expects code with an op, a file, a line and a source");
  if (op.getSignature().getNumInputs() != op->getNumOperands() ||
      op.getSignature().getNumResults() != op->getNumResults())
    return op.emitOpError("expects a signature with a type for each operand and result");
  return success();
}

LogicalResult ApplyCustomOp::verify() {
  return verifyCustomCall(*this);
}

LogicalResult RunCustomOp::verify() {
  return verifyCustomCall(*this);
}
