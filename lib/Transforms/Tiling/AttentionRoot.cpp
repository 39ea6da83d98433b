// Wraps an attention mainloop in a kernel, and generates its score function and its epilogue.

#include "Roots.h"

#include "Evaluator.h"

#include "ridgeline/Dialect/Graph/Generation.h"
#include "ridgeline/Dialect/Kernel/Waiting.h"
#include "ridgeline/Support/Indexing.h"
#include "ridgeline/Target/Roots/AttentionRoot.h"

using namespace mlir;
using namespace ridgeline;
using namespace ridgeline::tiling;
using kernel::GroupOp;

namespace {
/// A function whose arguments start with a mainloop's batch, row and column, and end with a vector
/// of adjacent columns from there on.
struct Callback {
  Callback(KernelBuilder &builder, Region &region, const Domain &domain,
           const AttentionProblem &problem, const Expr &columns, int64_t lanes, TypeRange between)
      : position{domain}, column(builder.makeVariable(columns)) {
    SmallVector<Type> types(3, builder.getI32Type());
    llvm::append_range(types, between);
    types.push_back(VectorType::get(lanes, builder.getF32Type()));
    body = builder.createBlock(&region, {}, types, SmallVector(types.size(), builder.getLoc()));

    Expr batch = builder.bind(body->getArgument(0), product(problem.batch));
    Expr row = builder.bind(body->getArgument(1), problem.getRows());
    Expr first = builder.bind(body->getArgument(2), columns);
    start = lanes * builder.bind(floorDiv(first, lanes), ceilDiv(columns, lanes));
    position.point = delinearize(batch, problem.batch);
    if (problem.groups > 1)
      position.point.back() = position.point.back() * problem.groups + mod(row, problem.groups);
    position.point.append({floorDiv(row, problem.groups), column});
    if (problem.paging)
      std::swap(position.point[0], position.point[1]);
  }

  Value getVector() const { return body->getArguments().back(); }

  Block *body;
  Position position;
  Expr column, start;
};
} // namespace

static Value buildScoreFunction(KernelBuilder &builder, Operation *op, const Domain &domain,
                                const AttentionProblem &problem, int64_t lanes) {
  Type i1 = builder.getI1Type();
  auto closure = builder.create<kernel::ClosureOp>(
      kernel::StructType::get(builder.getContext(), "auto"), "score");
  OpBuilder::InsertionGuard guard(builder);
  Callback callback(builder, closure.getBodyRegion(), domain, problem, problem.keys, lanes,
                    {builder.getI32Type(), i1});
  Expr count = builder.bind(callback.body->getArgument(3), lanes + 1);
  Evaluator::Known known = {{getScoreBody(op).getArgument(0), callback.getVector()}};
  Evaluator evaluator(
      builder, callback.position,
      Chunk(builder, callback.column, callback.start + count, callback.start, lanes), known);

  Arithmetic arithmetic(builder);
  ScoreFunction scores = analyzeScores(op);
  if (scores.diagonal) {
    const Expr &query = callback.position.point.end()[-2];
    Value visible =
        evaluator.getChunk().emitHolds({query + scores.diagonal->offset - callback.column});
    Value isInside = callback.body->getArgument(4);
    visible = visible ? arithmetic.binary(graph::BinaryKind::Or, i1, visible, isInside)
                      : builder.getConstant(i1, true);
    known[scores.comparison] =
        scores.holdsWhereVisible ? visible : arithmetic.unary(graph::UnaryKind::Not, i1, visible);
  }
  builder.create<kernel::YieldOp>(arithmetic.widen(evaluator.evaluate(scores.unscaled), lanes));
  return closure;
}

static void buildEpilogue(KernelBuilder &builder, GroupOp group, const Domain &domain,
                          const AttentionProblem &problem, Region &region) {
  OpBuilder::InsertionGuard guard(builder);
  Callback callback(builder, region, domain, problem, problem.valueSize, epilogueLanes, {});
  Evaluator::Known known = {{findRoot(group)->getResult(0), callback.getVector()}};
  Evaluator evaluator(
      builder, callback.position,
      Chunk(builder, callback.column, problem.valueSize, callback.start, epilogueLanes), known);
  for (OpResult result : group.getResults())
    evaluator.store(result);
}

/// Passes the step's tables and the caches.
static void addPages(KernelBuilder &builder, GroupOp group, graph::PagedAttentionOp op,
                     kernel::MainloopOp mainloop) {
  auto add = [&](const Twine &type, ValueRange fields) {
    mainloop.getArgumentsMutable().append(
        builder
            .create<kernel::AggregateOp>(kernel::StructType::get(builder.getContext(), type.str()),
                                         fields)
            .getResult());
  };
  Exprs table = graph::getShape(op.getPageTable());
  std::string context = (table[1] * graph::pageTokens).str();
  add("rl::PagedSequences",
      {builder.getBuffer(op.getStarts()), builder.getBuffer(op.getPositions()),
       builder.getBuffer(op.getPageTable()), builder.emit(table[0]), builder.getFaultWord(),
       builder.getFaultCode(
           "the starts of the sequences do not rise from 0 to the number of tokens"),
       builder.getFaultCode("the positions of a sequence are not consecutive and below " + context),
       builder.getFaultCode("the page table has a page that is not in the cache")});
  Type stored = graph::getElementType(op.getKeys());
  add(Twine("rl::PagedCache<") +
          (stored.isF32()    ? "float"
           : stored.isF16()  ? "rl::Half"
           : stored.isBF16() ? "rl::BFloat16"
                             : "rl::Float8E4M3") +
          ">",
      {builder.getBuffer(op.getKeyCache()), builder.getBuffer(op.getValueCache()),
       builder.emit(graph::getShape(op.getKeyCache())[0])});

  // The mainloop reads the tables before its wait, so otherwise the kernel must begin with one.
  auto isModelInput = [&](Value table) {
    return isa<BlockArgument>(group.getOperand(builder.getBufferIndex(table)));
  };
  if (llvm::all_of(ValueRange{op.getStarts(), op.getPositions(), op.getPageTable()}, isModelInput))
    mainloop->setDiscardableAttr(kernel::awaitsItselfAttrName, builder.getUnitAttr());
}

FailureOr<Expr> tiling::buildAttention(KernelBuilder &builder, GroupOp group, const Domain &domain,
                                       const Gpu &gpu) {
  FailureOr<AttentionProblem> problem = getAttentionProblem(group);
  if (failed(problem))
    return failure();
  FailureOr<AttentionSchedule> schedule = getAttentionSchedule(group, *problem, gpu);
  if (failed(schedule))
    return failure();
  MainloopCall call = describeMainloop(*problem, *schedule, gpu);
  setLaunchBounds(builder.getFunction(), call);

  // The callbacks come first, so that they find nothing to reuse but parameters and constants.
  Operation *op = findRoot(group);
  Value score = buildScoreFunction(builder, op, domain, *problem, schedule->getScoreLanes());
  auto mainloop = builder.create<kernel::MainloopOp>(call.header, call.callee, ValueRange());
  buildEpilogue(builder, group, domain, *problem, mainloop.getEpilogue());
  builder.setInsertionPoint(mainloop);
  for (const MainloopArgument &argument : call.arguments)
    mainloop.getArgumentsMutable().append(buildArgument(builder, op, argument));
  if (auto paged = dyn_cast<graph::PagedAttentionOp>(op))
    addPages(builder, group, paged, mainloop);
  mainloop.getArgumentsMutable().append(score);
  return call.blocks;
}
