// Rebuilds a kernel function, op by op, as an EmitC translation unit.

#include "CustomSource.h"
#include "EmitC.h"

#include "ridgeline/Dialect/Kernel/Prefetch.h"
#include "ridgeline/Dialect/Kernel/Waiting.h"

#include "mlir/Dialect/Arith/IR/Arith.h"
#include "mlir/Dialect/EmitC/IR/EmitC.h"
#include "mlir/Dialect/SCF/IR/SCF.h"
#include "mlir/IR/IRMapping.h"
#include "mlir/IR/ImplicitLocOpBuilder.h"
#include "llvm/ADT/SetVector.h"
#include "llvm/ADT/TypeSwitch.h"

#include <fmt/format.h>

using namespace mlir;
using namespace ridgeline;
using namespace ridgeline::cuda;

namespace {
class Converter {
public:
  Converter(kernel::FuncOp function, ModuleOp unit)
      : function(function), customSource(function),
        builder(ImplicitLocOpBuilder::atBlockEnd(function.getLoc(), unit.getBody())) {}

  LogicalResult run();

private:
  Type convertType(Value value);
  Type getParameterType(Value value);
  /// The EmitC value for `value`. Constants are written where they are used.
  Value use(Value value);
  SmallVector<Value> use(ValueRange values);
  void call(Operation *op, const std::string &callee, ValueRange arguments);

  LogicalResult convertFunction(StringRef name, ValueRange parameters, Block &body,
                                ArrayRef<StringRef> specifiers);
  LogicalResult convertBlock(Block &block);
  LogicalResult convert(Operation *op);
  bool convertToOperator(Operation *op);
  template <typename Access>
  void convertAccess(Access op, StringRef name, Type accessed, SmallVector<Value> arguments);
  LogicalResult convertLoop(scf::ForOp loop);
  LogicalResult convertBranch(scf::IfOp branch);
  void convertMainloop(kernel::MainloopOp mainloop);

  kernel::FuncOp function;
  CustomSource customSource;
  ImplicitLocOpBuilder builder;
  IRMapping converted;
};

/// A mainloop's last argument of this type is bound to its epilogue, and not passed on its own.
struct EpilogueWrapper {
  const char *type;
  const char *header;
  const char *binder;
};
} // namespace

static constexpr const char *denseResultType = "rl::DenseResult<";
static constexpr EpilogueWrapper epilogueWrappers[] = {
    {"rl::MeasuredRows<", "RowStatistics.cuh", "rl::bindMeasuringEpilogue"},
    {denseResultType, "DenseResult.cuh", "rl::bindStoringEpilogue"},
};

static const EpilogueWrapper *findWrapper(kernel::MainloopOp mainloop) {
  for (const EpilogueWrapper &wrapper : epilogueWrappers)
    if (!mainloop.getArguments().empty() &&
        spellType(mainloop.getArguments().back().getType()).starts_with(wrapper.type))
      return &wrapper;
  return nullptr;
}

static bool isFieldOf(Operation *user, StringRef type) {
  auto aggregate = dyn_cast<kernel::AggregateOp>(user);
  return aggregate && spellType(aggregate.getType()).starts_with(type);
}

static bool isCache(Value buffer) {
  return llvm::any_of(buffer.getUsers(),
                      [](Operation *user) { return isFieldOf(user, "rl::PagedCache<"); });
}

static bool awaitsItself(kernel::MainloopOp mainloop) {
  return mainloop->hasAttr(kernel::awaitsItselfAttrName);
}

static bool isWritten(Value buffer) {
  auto writes = [&](Operation *user) {
    if (auto custom = dyn_cast<kernel::RunCustomOp>(user))
      return llvm::is_contained(custom.getArguments().drop_front(custom.getReads()), buffer);
    return isFieldOf(user, denseResultType) || isa<kernel::StoreOp>(user);
  };
  Attribute space = cast<MemRefType>(buffer.getType()).getMemorySpace();
  return isa_and_present<kernel::WorkspaceAttr, kernel::CountersAttr, kernel::FaultWordAttr>(
             space) ||
         isCache(buffer) || llvm::any_of(buffer.getUsers(), writes);
}

Type Converter::convertType(Value value) {
  if (value.getType().isInteger(1))
    return value.getType();
  auto buffer = dyn_cast<MemRefType>(value.getType());
  std::string name = spellType(buffer ? buffer.getElementType() : value.getType());
  if (!buffer)
    return builder.getType<emitc::OpaqueType>(name.empty() ? "void" : name);
  return emitc::PointerType::get(
      builder.getType<emitc::OpaqueType>((isWritten(value) ? "" : "const ") + name));
}

Type Converter::getParameterType(Value value) {
  // `__restrict__` would allow `ld.global.nc`, which the assembler moves ahead of the wait.
  // Nor is that for a cache, whose lines other blocks write.
  if (llvm::any_of(value.getUsers(), llvm::IsaPred<kernel::AwaitEarlierOp>) || isCache(value))
    return convertType(value);
  // A launch's results never overlap its operands, which lets loads move ahead of stores.
  if (auto pointer = dyn_cast<emitc::PointerType>(convertType(value)))
    return builder.getType<emitc::OpaqueType>(
        cast<emitc::OpaqueType>(pointer.getPointee()).getValue().str() + " *__restrict__");
  // Without the qualifier, taking the address of a tensor map would copy it to local memory.
  if (isa<kernel::StructType>(value.getType()))
    return builder.getType<emitc::OpaqueType>("const __grid_constant__ " +
                                              spellType(value.getType()));
  return convertType(value);
}

Value Converter::use(Value value) {
  if (auto constant = value.getDefiningOp<arith::ConstantOp>())
    return builder.create<emitc::LiteralOp>(convertType(value), spellConstant(constant.getValue()));
  return converted.lookup(value);
}

SmallVector<Value> Converter::use(ValueRange values) {
  return llvm::map_to_vector(values, [&](Value value) { return use(value); });
}

void Converter::call(Operation *op, const std::string &callee, ValueRange arguments) {
  auto types =
      llvm::map_to_vector(op->getResults(), [&](Value result) { return convertType(result); });
  converted.map(op->getResults(),
                builder.create<emitc::CallOpaqueOp>(types, callee, arguments).getResults());
}

/// Uses a C++ operator where it means the same as the op. That excludes narrow scalars, which C++
/// would promote to `int`.
bool Converter::convertToOperator(Operation *op) {
  if (op->getNumOperands() != 2 || op->getNumResults() != 1)
    return false;
  Type operand = op->getOperand(0).getType();
  auto build = [&]<typename Op>(auto... attributes) {
    SmallVector<Value> in = use(op->getOperands());
    converted.map(
        op->getResult(0),
        builder.create<Op>(convertType(op->getResult(0)), attributes..., in[0], in[1]).getResult());
    return true;
  };
  if (operand.isInteger(1) && isa<arith::AndIOp>(op))
    return build.operator()<emitc::LogicalAndOp>();
  if (operand.isInteger() && operand.getIntOrFloatBitWidth() < 32)
    return false;
  if (isa<arith::AddIOp, arith::AddFOp>(op))
    return build.operator()<emitc::AddOp>();
  if (isa<arith::SubIOp, arith::SubFOp>(op))
    return build.operator()<emitc::SubOp>();
  if (isa<arith::MulIOp, arith::MulFOp>(op))
    return build.operator()<emitc::MulOp>();
  if (isa<arith::DivFOp>(op))
    return build.operator()<emitc::DivOp>();
  auto compare = dyn_cast<arith::CmpIOp>(op);
  if (compare && operand.isInteger() && compare.getPredicate() == arith::CmpIPredicate::slt)
    return build.operator()<emitc::CmpOp>(emitc::CmpPredicate::lt);
  if (compare && operand.isInteger() && compare.getPredicate() == arith::CmpIPredicate::sle)
    return build.operator()<emitc::CmpOp>(emitc::CmpPredicate::le);
  return false;
}

template <typename Access>
void Converter::convertAccess(Access op, StringRef name, Type accessed,
                              SmallVector<Value> arguments) {
  if (op.getPredicate())
    arguments.push_back(use(op.getPredicate()));
  else if (op.getCount())
    arguments.push_back(builder.create<emitc::LiteralOp>(builder.getI1Type(), "true"));
  if (op.getCount())
    arguments.push_back(use(op.getCount()));
  std::string callee = "rl::" + name.str();
  if (auto vector = dyn_cast<VectorType>(accessed))
    callee += fmt::format("Vector<{}, {}>", vector.getNumElements(), op.getAlignment());
  call(op, callee, arguments);
}

LogicalResult Converter::convertLoop(scf::ForOp loop) {
  SmallVector<Value> variables;
  auto assign = [&](ValueRange values) {
    for (auto [variable, value] : llvm::zip_equal(variables, values))
      builder.create<emitc::AssignOp>(variable, use(value));
  };
  auto read = [&](ValueRange values) {
    for (auto [variable, value] : llvm::zip_equal(variables, values))
      converted.map(value, builder.create<emitc::LoadOp>(convertType(value), variable).getResult());
  };
  for (Value result : loop.getResults())
    variables.push_back(builder.create<emitc::VariableOp>(
        emitc::LValueType::get(convertType(result)), builder.getAttr<emitc::OpaqueAttr>("")));
  assign(loop.getInitArgs());
  SmallVector<Value> bounds = use({loop.getLowerBound(), loop.getUpperBound(), loop.getStep()});
  auto result = builder.create<emitc::ForOp>(bounds[0], bounds[1], bounds[2]);
  converted.map(loop.getInductionVar(), result.getInductionVar());
  builder.setInsertionPointToStart(result.getBody());
  read(loop.getRegionIterArgs());
  if (failed(convertBlock(*loop.getBody())))
    return failure();
  assign(loop.getYieldedValues());
  builder.setInsertionPointAfter(result);
  read(loop.getResults());
  return success();
}

LogicalResult Converter::convertBranch(scf::IfOp branch) {
  if (branch.elseBlock())
    return branch.emitOpError("has an else region, which has no C++ form here");
  auto result = builder.create<emitc::IfOp>(use(branch.getCondition()), /*withElseRegion=*/false);
  builder.setInsertionPointToStart(&result.getThenRegion().front());
  if (failed(convertBlock(*branch.thenBlock())))
    return failure();
  emitc::IfOp::ensureTerminator(result.getThenRegion(), builder, result.getLoc());
  builder.setInsertionPointAfter(result);
  return success();
}

/// The values from outside that an epilogue or a closure uses, which become its last parameters.
static SmallVector<Value> getCaptures(Region &region) {
  llvm::SetVector<Value, SmallVector<Value>> captures;
  region.walk([&](Operation *op) {
    for (Value operand : op->getOperands())
      if (!region.isAncestor(operand.getParentRegion()) &&
          !operand.getDefiningOp<arith::ConstantOp>())
        captures.insert(operand);
  });
  return captures.takeVector();
}

void Converter::convertMainloop(kernel::MainloopOp mainloop) {
  SmallVector<Value> arguments = use(mainloop.getArguments()),
                     bound = use(getCaptures(mainloop.getEpilogue()));
  const EpilogueWrapper *wrapper = findWrapper(mainloop);
  if (wrapper)
    bound.insert(bound.begin(), arguments.pop_back_val());
  auto epilogue = builder.create<emitc::CallOpaqueOp>(
      builder.getType<emitc::OpaqueType>("auto"),
      fmt::format("{}<&epilogue>", wrapper ? wrapper->binder : "rl::bindEpilogue"), bound);
  arguments.push_back(epilogue.getResult(0));
  call(mainloop, mainloop.getCallee().str(), arguments);
}

LogicalResult Converter::convert(Operation *op) {
  auto define = [&](StringRef text) {
    converted.map(
        op->getResult(0),
        builder.create<emitc::LiteralOp>(convertType(op->getResult(0)), text).getResult());
  };
  auto construct = [&](const std::string &callee) { call(op, callee, use(op->getOperands())); };
  if (auto loop = dyn_cast<scf::ForOp>(op))
    return convertLoop(loop);
  if (auto branch = dyn_cast<scf::IfOp>(op))
    return convertBranch(branch);
  if (std::string callee = spellFunction(op); !callee.empty()) {
    if (!convertToOperator(op))
      construct(callee);
    return success();
  }
  LogicalResult status = success();
  llvm::TypeSwitch<Operation *>(op)
      .Case([](arith::ConstantOp) {})
      .Case([&](kernel::ThreadIdOp) { define("int(threadIdx.x)"); })
      .Case([&](kernel::BlockIdOp) { define("int(blockIdx.x)"); })
      .Case([&](kernel::AwaitEarlierOp) {
        if (llvm::none_of(function.getOps<kernel::MainloopOp>(), awaitsItself))
          call(op, "rl::awaitEarlierLaunches", {});
      })
      .Case([&](kernel::AdmitLaterOp) { call(op, "rl::admitLaterLaunches", {}); })
      .Case([&](kernel::PrefetchOp prefetch) {
        construct(fmt::format("rl::prefetchPieces<{}, {}, {}, {}>", prefetch.getPieces(),
                              prefetch.getStride(), prefetch.getBytes(), prefetch.getPerBlock()));
      })
      .Case([&](kernel::BarrierOp) { call(op, "__syncthreads", {}); })
      .Case([&](kernel::SharedOp shared) {
        construct(fmt::format("rl::getSharedPart<{}, {}>",
                              spellType(shared.getType().getElementType()), shared.getOffset()));
      })
      .Case([&](kernel::LoadOp load) {
        convertAccess(load, "load", load.getType(), use({load.getBuffer(), load.getOffset()}));
      })
      .Case([&](kernel::StoreOp store) {
        bool isContended =
            isa_and_present<kernel::FaultWordAttr>(store.getBuffer().getType().getMemorySpace());
        convertAccess(store, isContended ? "storeRelaxed" : "store", store.getValue().getType(),
                      use({store.getValue(), store.getBuffer(), store.getOffset()}));
      })
      .Case([&](kernel::PackOp pack) {
        construct(fmt::format("rl::pack<{}>", pack.getType().getNumElements()));
      })
      .Case([&](kernel::ExtractOp extract) {
        construct(fmt::format("rl::lane<{}>", extract.getLane()));
      })
      .Case([&](kernel::OffsetOp) { construct("rl::advance"); })
      .Case([&](kernel::AggregateOp aggregate) {
        construct(fmt::format("rl::make<{}>", spellType(aggregate.getType())));
      })
      .Case([&](kernel::ClosureOp closure) {
        call(closure, fmt::format("rl::bind<&{}>", closure.getCallee().str()),
             use(getCaptures(closure.getBodyRegion())));
      })
      .Case<kernel::ApplyCustomOp, kernel::RunCustomOp>(
          [&](auto) { construct(customSource.getCallee(op)); })
      .Case([&](kernel::MainloopOp mainloop) { convertMainloop(mainloop); })
      .Default([&](Operation *) { status = op->emitOpError("has no C++ form"); });
  return status;
}

LogicalResult Converter::convertBlock(Block &block) {
  for (Operation &op : block)
    if (!op.hasTrait<OpTrait::IsTerminator>() && failed(convert(&op)))
      return failure();
  return success();
}

LogicalResult Converter::convertFunction(StringRef name, ValueRange parameters, Block &body,
                                         ArrayRef<StringRef> specifiers) {
  auto types =
      llvm::map_to_vector(parameters, [&](Value value) { return getParameterType(value); });
  Value returned;
  SmallVector<Type> returnTypes;
  if (isa<kernel::ClosureOp>(body.getParentOp())) {
    if (body.back().getNumOperands() != 1)
      return body.getParentOp()->emitOpError("must yield one value");
    returned = body.back().getOperand(0);
    returnTypes.push_back(convertType(returned));
  }
  auto result = builder.create<emitc::FuncOp>(name, builder.getFunctionType(types, returnTypes));
  result.setSpecifiersAttr(builder.getStrArrayAttr(specifiers));
  OpBuilder::InsertionGuard guard(builder);
  builder.setInsertionPointToStart(result.addEntryBlock());
  converted.map(parameters, result.getArguments());
  if (failed(convertBlock(body)))
    return failure();
  builder.create<emitc::ReturnOp>(returned ? use(returned) : Value());
  return success();
}

LogicalResult Converter::run() {
  auto mainloops = function.getOps<kernel::MainloopOp>();
  builder.create<emitc::IncludeOp>("Generated.cuh", /*is_standard_include=*/false);
  for (kernel::MainloopOp mainloop : mainloops) {
    builder.create<emitc::IncludeOp>(mainloop.getHeader(), /*is_standard_include=*/false);
    if (const EpilogueWrapper *wrapper = findWrapper(mainloop))
      builder.create<emitc::IncludeOp>(wrapper->header, /*is_standard_include=*/false);
  }
  if (!customSource.getText().empty())
    builder.create<emitc::VerbatimOp>(customSource.getText());
  for (kernel::MainloopOp mainloop : mainloops) {
    SmallVector<Value> parameters(mainloop.getEpilogue().getArguments());
    llvm::append_range(parameters, getCaptures(mainloop.getEpilogue()));
    if (failed(convertFunction("epilogue", parameters, *mainloop.getBody(), {"RL_DEVICE"})))
      return failure();
  }
  for (kernel::ClosureOp closure : function.getOps<kernel::ClosureOp>()) {
    SmallVector<Value> parameters(closure.getBody()->getArguments());
    llvm::append_range(parameters, getCaptures(closure.getBodyRegion()));
    if (failed(convertFunction(closure.getCallee(), parameters, *closure.getBody(), {"RL_DEVICE"})))
      return failure();
  }
  std::string bounds =
      fmt::format("__launch_bounds__({}, {})", function.getThreads(), function.getMinBlocks());
  if (function.getCluster() > 1)
    bounds += fmt::format(" __cluster_dims__({}, 1, 1)", function.getCluster());
  return convertFunction(function.getSymName(), function.getBody()->getArguments(),
                         *function.getBody(), {"extern \"C\"", "__global__", bounds});
}

OwningOpRef<ModuleOp> cuda::convertToEmitC(kernel::FuncOp function) {
  OwningOpRef<ModuleOp> unit = ModuleOp::create(function.getLoc());
  return succeeded(Converter(function, *unit).run()) ? std::move(unit) : nullptr;
}
