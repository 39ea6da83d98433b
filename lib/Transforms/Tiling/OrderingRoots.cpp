// Wraps a handwritten scan, sort, suppression or sample in a kernel, and generates the functions
// through which it loads its operands and stores its results.

#include "Roots.h"

#include "Evaluator.h"

#include "ridgeline/Support/Indexing.h"
#include "ridgeline/Target/Roots/Ordering.h"
#include "ridgeline/Target/Roots/Sampling.h"

#include <fmt/format.h>

using namespace mlir;
using namespace ridgeline;
using namespace ridgeline::tiling;
using kernel::GroupOp;

namespace {
class OrderingKernel {
public:
  OrderingKernel(KernelBuilder &builder, GroupOp group, const Domain &domain,
                 const ThreadSchedule &schedule)
      : builder(builder), group(group), domain(domain), schedule(schedule) {}

  void build(graph::ScanOp op);
  void build(graph::SortOp op);
  void build(graph::SuppressOp op);
  void build(graph::SampleOp op);

private:
  /// Starts the body of a function whose `i32` arguments are a row and then the `axes` coordinates
  /// of a chunk of `lanes` elements in that row of `tensor`.
  std::pair<Position, Chunk> enter(Region &region, Value tensor, size_t axes, int64_t lanes);
  /// A function that gives such a chunk of `operand`, as a vector.
  Value buildLoad(StringRef name, Value operand, int64_t lanes);
  /// Calls `callee` with the number of rows, `sizes`, `others` and the epilogue.
  void buildCall(StringRef header, StringRef callee, ArrayRef<Expr> sizes, ValueRange others);

  KernelBuilder &builder;
  GroupOp group;
  const Domain &domain;
  ThreadSchedule schedule;
};
} // namespace

std::pair<Position, Chunk> OrderingKernel::enter(Region &region, Value tensor, size_t axes,
                                                 int64_t lanes) {
  SmallVector<Type> types(1 + axes, builder.getI32Type());
  Block *body =
      builder.createBlock(&region, {}, types, SmallVector(types.size(), builder.getLoc()));
  Exprs extents(ArrayRef(graph::getShape(tensor)).take_back(axes));
  Exprs point = delinearize(builder.bind(body->getArgument(0), domain.getRows()),
                            domain.getShape().take_front(domain.getColumnAxis()));
  for (auto [index, extent] : llvm::enumerate(extents))
    point.push_back(builder.bind(body->getArgument(1 + index), extent));
  Expr columns = axes ? extents.back() : Expr(1), column = builder.makeVariable(columns), start;
  if (axes) {
    start =
        lanes * builder.bind(builder.emit(floorDiv(point.back(), lanes)), ceilDiv(columns, lanes));
    point.back() = column;
  }
  return {{domain, point}, Chunk(builder, column, columns, start, lanes)};
}

Value OrderingKernel::buildLoad(StringRef name, Value operand, int64_t lanes) {
  auto closure = builder.create<kernel::ClosureOp>(
      kernel::StructType::get(builder.getContext(), "auto"), name);
  OpBuilder::InsertionGuard guard(builder);
  size_t axes = graph::getShape(operand).size() - domain.getColumnAxis();
  auto [position, chunk] = enter(closure.getBodyRegion(), operand, axes, lanes);
  Evaluator::Known none;
  Value loaded = Evaluator(builder, position, chunk, none).pull(operand, position.point, {});
  if (!isa<VectorType>(loaded.getType()))
    loaded = builder.create<kernel::PackOp>(VectorType::get(lanes, loaded.getType()), loaded);
  builder.create<kernel::YieldOp>(loaded);
  return closure;
}

void OrderingKernel::buildCall(StringRef header, StringRef callee, ArrayRef<Expr> sizes,
                               ValueRange others) {
  auto mainloop = builder.create<kernel::MainloopOp>(header, callee, ValueRange());
  Value root = findRoot(group)->getResult(0);
  size_t axes = domain.getShape().size() - domain.getColumnAxis();
  int64_t lanes = axes ? schedule.lanes : 1;
  auto [position, chunk] = enter(mainloop.getEpilogue(), root, axes, lanes);
  Value given = builder.getBlock()->addArgument(
      VectorType::get(lanes, getRegisterType(graph::getElementType(root))), builder.getLoc());
  if (lanes == 1)
    given = builder.create<kernel::ExtractOp>(given, 0);
  Evaluator::Known known = {{root, given}};
  Evaluator evaluator(builder, position, chunk, known);
  for (OpResult result : group.getResults())
    evaluator.store(result);

  // These come last, so that the functions find nothing to reuse but parameters and constants.
  builder.setInsertionPoint(mainloop);
  mainloop.getArgumentsMutable().append(builder.emit(domain.getRows()));
  for (const Expr &size : sizes)
    mainloop.getArgumentsMutable().append(builder.emit(size));
  mainloop.getArgumentsMutable().append(others);
}

static std::string spellTeams(const ThreadSchedule &schedule) {
  return fmt::format("rl::Teams{{.lanes = {}, .threads = {}, .size = {}, .interleaved = {}}}",
                     schedule.lanes, schedule.threads, getTeamSize(schedule),
                     schedule.threadsPerColumn > 1);
}

void OrderingKernel::build(graph::ScanOp op) {
  Type type = graph::getElementType(op);
  graph::ReduceKind kind = op.getKind();
  std::string combiner = kind == graph::ReduceKind::Sum    ? "Add"
                         : kind == graph::ReduceKind::Prod ? "Mul"
                         : kind == graph::ReduceKind::Min  ? "Min"
                                                           : "Max";
  if (kind >= graph::ReduceKind::Min && isUnsigned(type))
    combiner += "Unsigned";
  SmallVector<Value> others = {Arithmetic(builder).identity(kind, type),
                               buildLoad("loadValues", op.getInput(), schedule.lanes)};
  if (op.getKeys())
    others.push_back(buildLoad("loadKeys", op.getKeys(), schedule.lanes));
  buildCall("Scan.cuh",
            fmt::format("rl::scanRows<{}, rl::Combiner::{}>", spellTeams(schedule), combiner),
            domain.getColumns(), others);
}

void OrderingKernel::build(graph::SortOp op) {
  std::string callee =
      fmt::format("rl::{}<{}, rl::KeyOrder{{.descending = {}, .isUnsigned = {}}}>",
                  op.getMerges() ? "mergeRows" : "sortRows", spellTeams(schedule),
                  op.getDescending(), isUnsigned(graph::getElementType(op.getInput())));
  Value load = buildLoad("loadKeys", op.getInput(), op.getMerges() ? 1 : schedule.lanes);
  buildCall("Sort.cuh", callee, {graph::getShape(op.getInput()).back(), domain.getColumns()}, load);
}

void OrderingKernel::build(graph::SuppressOp op) {
  constexpr int64_t coordinates = 4;
  int64_t floats = (graph::getElementCount(op) * coordinates).getMax();
  if (floats > INT32_MAX)
    builder.fail("this node may keep too many boxes; lower its limit, or the maxima");
  Value kept = builder.getScratch(
      kernel::WorkspaceAttr::get(builder.getContext(), std::max(floats, coordinates)));
  SmallVector<Value> others = {kept, buildLoad("loadBox", op.getBoxes(), coordinates),
                               buildLoad("loadCount", op.getCounts(), 1),
                               buildLoad("loadThreshold", op.getThresholds(), 1)};
  buildCall("Suppress.cuh", fmt::format("rl::suppressBoxes<{}>", schedule.threads),
            {graph::getShape(op.getBoxes()).end()[-2], domain.getColumns()}, others);
}

void OrderingKernel::build(graph::SampleOp op) {
  constexpr int64_t summaryFloats = 4;
  int64_t rows = domain.getRows().getMax();
  if (rows > INT32_MAX / (summaryFloats * schedule.threads))
    return builder.fail("there may be too many rows to sample from; lower the maxima");
  MLIRContext *context = builder.getContext();
  SmallVector<Value> others = {builder.getScratch(kernel::WorkspaceAttr::get(
                                   context, rows * summaryFloats * schedule.threads)),
                               builder.getScratch(kernel::CountersAttr::get(context, rows)),
                               buildLoad("loadLogits", op.getLogits(), schedule.lanes),
                               buildLoad("loadTemperature", op.getTemperatures(), 1),
                               buildLoad("loadK", op.getTopK(), 1),
                               buildLoad("loadP", op.getTopP(), 1),
                               buildLoad("loadSeed", op.getSeeds(), 1)};
  buildCall("Sample.cuh",
            fmt::format("rl::sampleRows<{}, {}, {}>",
                        graph::getShape(op.getLogits())[1].getConstant(), schedule.lanes,
                        schedule.threads),
            {}, others);
}

FailureOr<Expr> tiling::buildOrdering(KernelBuilder &builder, GroupOp group, const Domain &domain) {
  FailureOr<ThreadSchedule> schedule = getThreadSchedule(group, domain);
  if (failed(schedule))
    return failure();
  builder.getFunction().setThreads(schedule->threads);
  OrderingKernel kernel(builder, group, domain, *schedule);
  Operation *root = findRoot(group);
  if (auto scan = dyn_cast<graph::ScanOp>(root))
    kernel.build(scan);
  else if (auto sort = dyn_cast<graph::SortOp>(root))
    kernel.build(sort);
  else if (auto sample = dyn_cast<graph::SampleOp>(root))
    kernel.build(sample);
  else
    kernel.build(cast<graph::SuppressOp>(root));
  return getGrid(group, domain, *schedule);
}
