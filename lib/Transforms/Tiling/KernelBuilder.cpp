// Parameters on demand, and index expressions as arith ops.

#include "KernelBuilder.h"

#include "Arithmetic.h"

#include "ridgeline/Target/Roots/Storage.h"

#include "mlir/Dialect/Arith/IR/Arith.h"
#include "mlir/Dialect/SCF/IR/SCF.h"

#include <cmath>

using namespace mlir;
using namespace ridgeline;
using namespace ridgeline::tiling;

// Equal kernels from different layers must be equal text, so their ops have no locations.
KernelBuilder::KernelBuilder(kernel::GroupOp group)
    : ImplicitLocOpBuilder(UnknownLoc::get(group.getContext()), group.getContext()), group(group),
      function(create<kernel::FuncOp>("kernel", /*threads=*/uint64_t(1))) {
  createBlock(&function->getBodyRegion());
  for (ValueRange buffers : {ValueRange(group.getOperands()), ValueRange(group.getResults())})
    for (Value buffer : buffers)
      hasHugeTensor |= isHuge(getStorageShape(buffer));
  for (Operation &op : group.getBody()->without_terminator())
    hasHugeTensor |= isHuge(graph::getShape(op.getResult(0)));
}

OwningOpRef<kernel::FuncOp> KernelBuilder::finish() {
  setInsertionPointToEnd(function->getBody());
  create<kernel::YieldOp>(ValueRange());
  return std::move(function);
}

/// Buffers come first, in the order of the call, then symbols, and last all else.
static std::pair<int, unsigned> rankParameter(Attribute argument) {
  if (auto map = dyn_cast<kernel::TensorMapAttr>(argument))
    return {0, map.getBuffer()};
  if (auto address = dyn_cast<kernel::AddressAttr>(argument))
    return {1, address.getBuffer()};
  return {isa<graph::ExprAttr>(argument) ? 2 : 3, 0};
}

Value KernelBuilder::getParameter(Attribute argument, Type type) {
  if (auto *known = llvm::find(arguments, argument); known != arguments.end())
    return function->getBody()->getArgument(known - arguments.begin());
  auto *place = llvm::partition_point(
      arguments, [&](Attribute other) { return rankParameter(other) <= rankParameter(argument); });
  Value parameter = function->getBody()->insertArgument(place - arguments.begin(), type, getLoc());
  arguments.insert(place, argument);
  return parameter;
}

unsigned KernelBuilder::getBufferIndex(Value tensor) {
  if (auto argument = dyn_cast<BlockArgument>(tensor))
    return argument.getArgNumber();
  return group.getNumOperands() + cast<OpResult>(tensor).getResultNumber();
}

Value KernelBuilder::getBuffer(Value tensor) {
  return getParameter(kernel::AddressAttr::get(context, getBufferIndex(tensor)),
                      MemRefType::get({ShapedType::kDynamic}, getStorageType(tensor)));
}

Value KernelBuilder::getScratch(Attribute argument) {
  Type element = isa<kernel::WorkspaceAttr>(argument) ? Type(getF32Type()) : getI32Type();
  return getParameter(argument, MemRefType::get({ShapedType::kDynamic}, element,
                                                MemRefLayoutAttrInterface(), argument));
}

Value KernelBuilder::getFaultWord() {
  // As a memory space, the attribute says that many threads may store here at once.
  return getScratch(kernel::FaultWordAttr::get(context));
}

Value KernelBuilder::getFaultCode(StringRef message) {
  return getParameter(kernel::FaultCodeAttr::get(context, message), getI32Type());
}

Expr KernelBuilder::makeVariable(const Expr &extent) {
  return bind(Value(), extent);
}

Expr KernelBuilder::bind(Value value, const Expr &extent) {
  std::string name = "v" + std::to_string(variables.size());
  variables[name] = value;
  return Expr::variable(name, extent);
}

Expr KernelBuilder::bind(const Expr &expr, const Expr &extent) {
  return bind(emitWrapping(expr, isHuge(extent)), extent);
}

bool KernelBuilder::isVisible(Value value) {
  return value && value.getParentRegion()->isAncestor(getBlock()->getParent());
}

Value KernelBuilder::getConstant(TypedAttr value) {
  Value &constant = constants[value];
  if (!constant) {
    InsertionGuard guard(*this);
    setInsertionPointToStart(function->getBody());
    constant = create<arith::ConstantOp>(value);
  }
  return constant;
}

Value KernelBuilder::getConstant(Type type, double value) {
  // In E8M0, which has no zero, the bits that stand for it elsewhere will do.
  if (auto number = dyn_cast<FloatType>(type); number && value == 0 && !std::signbit(value))
    return getConstant(
        getFloatAttr(type, APFloat(number.getFloatSemantics(), APInt(number.getWidth(), 0))));
  if (isa<FloatType>(type))
    return getConstant(getFloatAttr(type, value));
  return getConstant(getIntegerAttr(type, APInt(type.getIntOrFloatBitWidth(), int64_t(value),
                                                /*isSigned=*/true, /*implicitTrunc=*/true)));
}

Value KernelBuilder::emit(const Expr &expr, bool wide) {
  if (hasHugeTensor && !wide && (isHuge(expr) || isHuge(-expr)))
    fail("a stride or a count of these nodes can pass 2^31, which their kernel cannot take; lower "
         "the maximum dimensions");
  return emitWrapping(expr, wide);
}

Value KernelBuilder::emitAddress(Value tensor, const Expr &address) {
  return emitWrapping(address, isHuge(getStorageShape(tensor)));
}

Value KernelBuilder::emitWrapping(const Expr &expr, bool wide) {
  if (!expr.isValid())
    fail(indexOverflow);
  if (expr.isConstant() || !expr.isValid())
    return getConstant(getIntegerAttr(getIntegerType(wide ? 64 : 32),
                                      wide ? expr.getOffset() : int32_t(expr.getOffset())));
  if (Value known = computed[wide][expr]; isVisible(known))
    return known;
  Value value = expr.asAtom() ? emitAtom(*expr.asAtom(), wide) : emitSum(expr, wide);
  return computed[wide][expr] = value;
}

/// Peels off one operation and emits the rest through the cache, so that the addresses of a
/// thread's lanes, which differ only in their offsets, share all else.
Value KernelBuilder::emitSum(const Expr &expr, bool wide) {
  ArrayRef<Term> terms = expr.getTerms();
  if (expr.getOffset() == 0 && terms.size() == 1) {
    Term rest = terms[0];
    Expr last = rest.coefficient != 1 ? Expr(std::exchange(rest.coefficient, 1))
                                      : Expr::fromAtom(rest.factors.pop_back_val());
    Value lhs = emitWrapping(Expr::fromTerms({rest}), wide);
    return create<arith::MulIOp>(lhs, emitWrapping(last, wide));
  }
  Expr last = expr.getOffset() != 0 ? Expr(expr.getOffset()) : Expr::fromTerms({terms.back()});
  Value lhs = emitWrapping(expr - last, wide);
  if (last.getMax() <= 0)
    return create<arith::SubIOp>(lhs, emitWrapping(-last, wide));
  return create<arith::AddIOp>(lhs, emitWrapping(last, wide));
}

Value KernelBuilder::emitAtom(const Atom &atom, bool wide) {
  if (atom.isLeaf()) {
    Value value =
        atom.kind == Atom::Kind::Variable
            ? variables.lookup(atom.symbol.name)
            : getParameter(graph::ExprAttr::get(context, Expr::symbol(atom.symbol)), getI32Type());
    assert(value && "the variable should have been substituted");
    if (value.getType().isInteger(wide ? 64 : 32))
      return value;
    return wide ? Value(create<arith::ExtSIOp>(getI64Type(), value))
                : create<arith::TruncIOp>(getI32Type(), value);
  }
  // Sums and products may wrap on the way to a result that fits, but these operands may not.
  auto fits = [](const Expr &e) { return e.getMin() >= INT32_MIN && e.getMax() <= INT32_MAX; };
  if (!wide && !(fits(atom.lhs) && fits(atom.rhs)))
    return create<arith::TruncIOp>(getI32Type(), emitAtom(atom, /*wide=*/true));

  Value lhs = emitWrapping(atom.lhs, wide), rhs = emitWrapping(atom.rhs, wide);
  if (atom.kind == Atom::Kind::Min)
    return create<arith::MinSIOp>(lhs, rhs);
  if (atom.kind == Atom::Kind::Max)
    return create<arith::MaxSIOp>(lhs, rhs);
  bool isQuotient = atom.kind == Atom::Kind::FloorDiv;
  if (provablyAtMost(0, atom.lhs))
    return isQuotient ? Value(create<arith::DivUIOp>(lhs, rhs)) : create<arith::RemUIOp>(lhs, rhs);
  Value quotient = create<arith::FloorDivSIOp>(lhs, rhs);
  return isQuotient ? quotient : create<arith::SubIOp>(lhs, create<arith::MulIOp>(quotient, rhs));
}

Value KernelBuilder::emitIsNonNegative(const Expr &expr) {
  // Compare the positive terms with the negative ones, as one would write it by hand.
  Expr negative = std::min<int64_t>(expr.getOffset(), 0);
  for (const Term &term : expr.getTerms())
    negative += term.coefficient < 0 ? Expr::fromTerms({term}) : 0;
  Expr small = -negative, large = expr - negative;
  bool wide = std::max(small.getMax(), large.getMax()) > INT32_MAX;
  bool strict = small.getOffset() == 1 && !small.isConstant();
  Value lhs = emitWrapping(small - strict, wide), rhs = emitWrapping(large, wide);
  return create<arith::CmpIOp>(strict ? arith::CmpIPredicate::slt : arith::CmpIPredicate::sle, lhs,
                               rhs);
}

void KernelBuilder::emitIf(const Expr &expr, function_ref<void()> body) {
  if (provablyAtMost(0, expr))
    return body();
  auto branch = create<scf::IfOp>(emitIsNonNegative(expr), /*withElseRegion=*/false);
  InsertionGuard guard(*this);
  setInsertionPoint(branch.thenYield());
  body();
}

KernelBuilder::Values
KernelBuilder::emitLoops(ArrayRef<Expr> extents, ValueRange initial,
                         function_ref<Values(ArrayRef<Expr>, ValueRange)> body) {
  if (extents.empty())
    return body({}, initial);
  if (llvm::is_contained(extents, 0))
    return Values(initial);
  auto emitInner = [&](const Expr &index, ValueRange carried) {
    return emitLoops(extents.drop_front(), carried, [&](ArrayRef<Expr> inner, ValueRange values) {
      Exprs point = {index};
      llvm::append_range(point, inner);
      return body(point, values);
    });
  };
  if (extents[0] == 1)
    return emitInner(0, initial);

  Value zero = emit(0), count = emit(extents[0]), one = emit(1);
  auto loop = create<scf::ForOp>(zero, count, one, initial,
                                 [](OpBuilder &, Location, Value, ValueRange) {});
  InsertionGuard guard(*this);
  setInsertionPointToEnd(loop.getBody());
  create<scf::YieldOp>(
      emitInner(bind(loop.getInductionVar(), extents[0]), loop.getRegionIterArgs()));
  return Values(loop.getResults());
}
