// Generates a matmul's prefetches, and the function that ComputedRows.cuh calls.

#include "MatmulPrologue.h"

#include "Evaluator.h"

#include "ridgeline/Dialect/Graph/Builder.h"
#include "ridgeline/Dialect/Kernel/Prefetch.h"
#include "ridgeline/Support/Indexing.h"
#include "ridgeline/Target/Roots/Storage.h"

#include <fmt/format.h>

using namespace mlir;
using namespace ridgeline;
using namespace ridgeline::tiling;
using graph::BinaryKind;
using kernel::GroupOp;

void tiling::buildPrefetches(KernelBuilder &builder, GroupOp group, const MatmulProblem &problem,
                             const Prefetcher &prefetcher) {
  Operation *root = findRoot(group);
  if (!isa<graph::MatmulOp>(root))
    return;
  auto bases = llvm::map_to_vector(root->getOperands(), getViewBase);
  builder.setInsertionPointToStart(builder.getFunction().getBody());
  auto add = [&](BlockArgument weight, auto plan) {
    Expr bytes = graph::getByteCount(weight.getType());
    if (!graph::isConstant(group.getOperand(weight.getArgNumber())) || !bytes.isConstant())
      return;
    if (std::optional<Prefetch> prefetch = (prefetcher.*plan)(bytes.getConstant()))
      builder.create<kernel::PrefetchOp>(builder.getBuffer(weight), prefetch->pieces,
                                         prefetch->stride, prefetch->bytes, prefetch->perBlock);
  };
  // The small ones go first, and so do not queue behind the matrix. One that is longer than a row
  // or a column, and is no operand of the product, may be a table of which little is read.
  int64_t longest = std::max(problem.n.getTypical(), problem.k.getTypical());
  for (BlockArgument argument : group.getBody()->getArguments())
    if (argument != bases[1] && (llvm::is_contained(bases, argument) ||
                                 graph::getElementCount(argument).getTypical() <= longest))
      add(argument, &Prefetcher::getWhole);
  add(bases[1], &Prefetcher::getMatrix);
}

Value tiling::buildMeasuredRows(KernelBuilder &builder, Value base, const graph::ViewLayout &layout,
                                const Expr &length, bool centered) {
  Type element = graph::getElementType(base);
  const char *type = element.isF32() ? "float" : element.isF16() ? "rl::Half" : "rl::BFloat16";
  Value data = builder.getBuffer(base);
  if (layout.offset != 0)
    data = builder.create<kernel::OffsetOp>(data, builder.emit(layout.offset));
  SmallVector<Value> fields = {data, builder.emit(layout.strides[0]), builder.emit(length)};
  std::string name = fmt::format("rl::MeasuredRows<{}, {}>", type, centered);
  return builder.create<kernel::AggregateOp>(kernel::StructType::get(builder.getContext(), name),
                                             fields);
}

Value tiling::buildRowFunction(KernelBuilder &builder, GroupOp group, const Domain &domain,
                               const NormalizedOperand &operand) {
  constexpr int64_t lanes = ComputedRows::lanes;
  Type i32 = builder.getI32Type(), f32 = builder.getF32Type();
  auto closure = builder.create<kernel::ClosureOp>(
      kernel::StructType::get(builder.getContext(), "auto"), "normalize");
  OpBuilder::InsertionGuard guard(builder);
  Block *body = builder.createBlock(&closure.getBodyRegion(), {}, {i32, i32, f32, f32},
                                    SmallVector(4, builder.getLoc()));
  Value lhs = findRoot(group)->getOperand(0);
  Exprs shape = graph::getShape(lhs);
  Exprs point = {builder.bind(body->getArgument(0), shape[0]), builder.makeVariable(shape[1])};
  Expr first = builder.bind(body->getArgument(1), shape[1]);
  Expr start = lanes * builder.bind(floorDiv(first, lanes), floorDiv(shape[1], lanes));

  // Nothing here is anchored, so the position is never asked for.
  Position position = {domain};
  Evaluator::Known known;
  Evaluator evaluator(builder, position, Chunk(builder, point[1], shape[1], start, lanes), known);
  Arithmetic arithmetic(builder);
  graph::NormOp norm = operand.norm;
  Value x =
      evaluator.pull(norm.getInput(), reshapeCoordinates(point, shape, graph::getShape(norm)), {});
  if (norm.getCentered())
    x = arithmetic.binary(BinaryKind::Sub, f32, x, body->getArgument(2));
  Value power = arithmetic.binary(BinaryKind::Add, f32, body->getArgument(3),
                                  builder.getConstant(f32, norm.getEpsilon().convertToFloat()));
  known[norm] = arithmetic.binary(BinaryKind::Mul, f32, x,
                                  arithmetic.unary(graph::UnaryKind::Rsqrt, f32, power));
  Value values = arithmetic.toStorage(evaluator.pull(lhs, point, {}), getStorageType(lhs));
  builder.create<kernel::YieldOp>(arithmetic.widen(values, lanes));
  return closure;
}

Value tiling::buildComputedRows(KernelBuilder &builder, const NormalizedOperand &operand,
                                Value buffer, Value function) {
  Expr length = graph::getShape(operand.source).back();
  Value source = buildMeasuredRows(builder, operand.source, {0, {length, 1}}, length,
                                   graph::NormOp(operand.norm).getCentered());
  return builder.create<kernel::AggregateOp>(
      kernel::StructType::get(builder.getContext(), "rl::ComputedRows"),
      ValueRange{buffer, source, function});
}
