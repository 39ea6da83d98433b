// Wraps a handwritten mainloop in a kernel, and generates the epilogue that it calls.

#include "Roots.h"

#include "Epilogue.h"
#include "MatmulPrologue.h"

#include "ridgeline/Dialect/Graph/IndexMaps.h"
#include "ridgeline/Support/Indexing.h"
#include "ridgeline/Target/Mainloop.h"
#include "ridgeline/Target/Roots/RowStatistics.h"
#include "ridgeline/Target/Roots/Schedules.h"
#include "ridgeline/Target/Roots/Storage.h"

using namespace mlir;
using namespace ridgeline;
using namespace ridgeline::tiling;
using kernel::GroupOp;

Value tiling::buildArgument(KernelBuilder &builder, Operation *root,
                            const MainloopArgument &argument) {
  MLIRContext *context = builder.getContext();
  auto getBase = [&](const OperandPointer &pointer) -> Value {
    if (pointer.operand >= MatmulOperand::Result)
      return root->getParentOp()->getResult(pointer.operand == MatmulOperand::Result ? 0 : 1);
    if (auto conv = dyn_cast<graph::ConvOp>(root);
        conv && pointer.operand >= MatmulOperand::AScales)
      return getViewBase(pointer.operand == MatmulOperand::AScales ? conv.getInputScales()
                                                                   : conv.getFilterScales());
    if (pointer.operand >= MatmulOperand::AScales) {
      auto matmul = cast<graph::MatmulOp>(root);
      return getViewBase(pointer.operand == MatmulOperand::AScales   ? matmul.getLhsScales()
                         : pointer.operand == MatmulOperand::BScales ? matmul.getRhsScales()
                                                                     : matmul.getRhsZeros());
    }
    return getViewBase(root->getOperand(llvm::to_underlying(pointer.operand)));
  };
  if (const auto *map = std::get_if<TensorMapArgument>(&argument)) {
    auto getDims = [&](ArrayRef<Expr> values) {
      return graph::DimsAttr::get(context, Exprs(values));
    };
    auto getWindows = [&](ArrayRef<int> values) {
      return values.empty() ? nullptr : builder.getDenseI32ArrayAttr(values);
    };
    auto recipe = kernel::TensorMapAttr::get(
        context, builder.getBufferIndex(getBase(map->base)),
        graph::fromElementType(map->type, context), map->tf32,
        graph::ExprAttr::get(context, map->base.offset * getByteWidth(map->type)),
        getDims(map->dimensions), getDims(map->byteStrides),
        builder.getDenseI64ArrayAttr(llvm::to_vector_of<int64_t>(map->box)), map->swizzleBytes,
        getWindows(map->lowerCorner), getWindows(map->upperCorner), getWindows(map->windowStrides));
    return builder.getParameter(recipe, kernel::StructType::get(context, "rl::TensorMap"));
  }
  const auto &aggregate = std::get<AggregateArgument>(argument);
  SmallVector<Value> fields;
  for (const auto &field : aggregate.fields) {
    if (const auto *scratch = std::get_if<ScratchPointer>(&field)) {
      fields.push_back(
          builder.getScratch(scratch->kind == ScratchPointer::Workspace
                                 ? Attribute(kernel::WorkspaceAttr::get(context, scratch->count))
                                 : kernel::CountersAttr::get(context, scratch->count)));
      continue;
    }
    const auto *pointer = std::get_if<OperandPointer>(&field);
    fields.push_back(pointer ? builder.getBuffer(getBase(*pointer))
                             : builder.emit(std::get<Expr>(field)));
    if (pointer && pointer->offset != 0)
      fields.back() =
          builder.create<kernel::OffsetOp>(fields.back(), builder.emit(pointer->offset));
  }
  return builder.create<kernel::AggregateOp>(kernel::StructType::get(context, aggregate.type),
                                             fields);
}

static void buildEpilogue(KernelBuilder &builder, GroupOp group, const Domain &domain,
                          const MatmulProblem &problem, bool takesDestination, Region &region) {
  OpBuilder::InsertionGuard guard(builder);
  Type i32 = builder.getI32Type();
  Type sum = isFloat(problem.type) ? builder.getF32Type() : i32;
  SmallVector<Type> types = {i32, i32, i32, VectorType::get(epilogueLanes, sum)};
  Block *body =
      builder.createBlock(&region, {}, types, SmallVector(types.size(), builder.getLoc()));
  Expr batch = builder.bind(body->getArgument(0), product(problem.batch));
  Expr row = builder.bind(body->getArgument(1), problem.m);
  Expr firstColumn = builder.bind(body->getArgument(2), problem.n);
  Expr chunk =
      builder.bind(floorDiv(firstColumn, epilogueLanes), ceilDiv(problem.n, epilogueLanes));

  EpilogueInputs inputs = {Exprs(), chunk, Evaluator::Known()};
  // The batch of a convolution is its groups, whose filters lie side by side.
  if (group.getRoot() == kernel::RootKind::Convolution)
    inputs.chunk += batch * floorDiv(problem.n, epilogueLanes);
  else
    inputs.row = delinearize(batch, problem.batch);
  llvm::append_range(inputs.row,
                     delinearize(row, domain.getShape().drop_front(inputs.row.size()).drop_back()));
  inputs.known[findRoot(group)->getResult(0)] = body->getArgument(3);
  if (RowStatistics statistics = RowStatistics::find(findRoot(group)); statistics.power)
    for (Value statistic : {statistics.mean, statistics.power}) {
      Value argument = body->addArgument(builder.getF32Type(), builder.getLoc());
      if (statistic)
        inputs.known[statistic] = argument;
    }
  if (takesDestination)
    inputs.destination = body->addArgument(
        MemRefType::get({ShapedType::kDynamic}, getStorageType(group.getResult(0))),
        builder.getLoc());
  storeResults(builder, group, domain, inputs);
}

/// The argument that tells an epilogue where the rows are whose statistics it needs.
static FailureOr<Value> buildRows(KernelBuilder &builder, GroupOp group,
                                  const RowStatistics &statistics) {
  Value base = getViewBase(statistics.rows);
  auto layout = graph::getViewLayout(statistics.rows, base, getStorageShape(base));
  int64_t alignment = getVectorElements(base);
  Exprs shape = graph::getShape(statistics.rows);
  if (!layout || layout->strides[1] != 1 || !layout->offset.isMultipleOf(alignment) ||
      (shape[0].getMax() > 1 && !layout->strides[0].isMultipleOf(alignment)))
    return group.emitOpError("has statistics of rows that are not contiguous and aligned");
  return buildMeasuredRows(builder, base, *layout, shape[1], bool(statistics.mean));
}

void tiling::setLaunchBounds(kernel::FuncOp function, const MainloopCall &call) {
  function.setThreads(call.threads);
  function.setMinBlocks(call.minBlocksPerSm);
  function.setSharedBytes(call.sharedBytes);
  if (call.cluster > 1)
    function.setCluster(call.cluster);
}

FailureOr<Expr> tiling::buildMainloop(KernelBuilder &builder, GroupOp group, const Domain &domain,
                                      const Gpu &gpu) {
  FailureOr<MatmulProblem> problem = getMatmulProblem(group);
  if (failed(problem))
    return failure();
  FailureOr<MatmulSchedule> schedule = getMatmulSchedule(group, *problem, gpu);
  if (failed(schedule))
    return failure();
  MainloopCall call = describeMainloop(*problem, *schedule, gpu);
  std::optional<NormalizedOperand> normalized = NormalizedOperand::find(findRoot(group));
  if (normalized)
    describeComputedRows(*problem, *schedule, gpu, call);
  setLaunchBounds(builder.getFunction(), call);

  // The callbacks come first, so that they find nothing to reuse but parameters and constants.
  Value normalize = normalized ? buildRowFunction(builder, group, domain, *normalized) : Value();
  auto mainloop = builder.create<kernel::MainloopOp>(call.header, call.callee, ValueRange());
  buildEpilogue(builder, group, domain, *problem, call.storesResult, mainloop.getEpilogue());
  builder.setInsertionPoint(mainloop);
  for (auto [index, argument] : llvm::enumerate(call.arguments)) {
    Value value = buildArgument(builder, findRoot(group), argument);
    if (normalized && index == computedRowsArgument)
      value = buildComputedRows(builder, *normalized, value, normalize);
    mainloop.getArgumentsMutable().append(value);
  }
  if (RowStatistics statistics = RowStatistics::find(findRoot(group)); statistics.power) {
    FailureOr<Value> rows = buildRows(builder, group, statistics);
    if (failed(rows))
      return failure();
    mainloop.getArgumentsMutable().append(*rows);
  }
  buildPrefetches(builder, group, *problem,
                  Prefetcher(*problem, *schedule, call.minBlocksPerSm, gpu));
  return call.blocks;
}
