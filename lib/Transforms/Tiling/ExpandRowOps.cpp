// Spells out softmax and norms. They stay whole through fusion so that no kernel boundary, where
// values are rounded for storage, can fall inside one.

#include "ridgeline/Dialect/Graph/Builder.h"
#include "ridgeline/Dialect/Graph/Notes.h"
#include "ridgeline/Dialect/Kernel/Kernel.h"
#include "ridgeline/Transforms/Tiling/Passes.h"

#include "mlir/Dialect/Func/IR/FuncOps.h"

namespace ridgeline {
#define GEN_PASS_DEF_EXPANDROWOPSPASS
#include "ridgeline/Transforms/Tiling/Passes.h.inc"
} // namespace ridgeline

using namespace mlir;
using namespace ridgeline;
using namespace ridgeline::graph;

/// Builds the op even for rows of one element, since the group's root has to remain.
static Value reduceRows(graph::Builder &build, ReduceKind kind, Value x) {
  Exprs shape = getShape(x);
  shape.back() = 1;
  return build.create<ReduceOp>(getTensorType(shape, getElementType(x)), kind, x,
                                ArrayRef<int64_t>(shape.size() - 1));
}

static Value applyToRows(graph::Builder &build, BinaryKind kind, Value x, Value perRow) {
  return build.binary(kind, x, build.broadcast(perRow, getShape(x)));
}

static Value expand(graph::Builder &build, SoftmaxOp op, Value x) {
  Value shifted = applyToRows(build, BinaryKind::Sub, x, reduceRows(build, ReduceKind::Max, x));
  Value weights = build.unary(UnaryKind::Exp, shifted);
  Value total = reduceRows(build, ReduceKind::Sum, weights);
  if (op.getLog())
    return applyToRows(build, BinaryKind::Sub, shifted, build.unary(UnaryKind::Log, total));
  return applyToRows(build, BinaryKind::Mul, weights,
                     build.binary(BinaryKind::Div, build.splatLike(total, 1), total));
}

static Value expand(graph::Builder &build, NormOp op, Value x) {
  if (op.getCentered())
    x = applyToRows(build, BinaryKind::Sub, x, reduceRows(build, ReduceKind::Mean, x));
  Value power = reduceRows(build, ReduceKind::Mean, build.binary(BinaryKind::Mul, x, x));
  power = build.binary(BinaryKind::Add, power,
                       build.splatLike(power, op.getEpsilon().convertToFloat()));
  return applyToRows(build, BinaryKind::Mul, x, build.unary(UnaryKind::Rsqrt, power));
}

namespace {
struct ExpandRowOps : ridgeline::impl::ExpandRowOpsPassBase<ExpandRowOps> {
  template <typename Op>
  void expandAll() {
    getOperation().walk([](Op op) {
      // A mainloop measures the rows of its own norm.
      if (auto group = op->template getParentOfType<kernel::GroupOp>();
          group && group.getRoot() == kernel::RootKind::Matmul)
        return;
      OpBuilder builder(op);
      graph::Builder build(builder, op.getLoc());
      Type type = getElementType(op.getInput());
      Value x = build.cast(op.getInput(), type.isF64() ? type : builder.getF32Type());
      Value wide = expand(build, op, x), result = build.cast(wide, type);
      if (result != wide)
        result.getDefiningOp()->setDiscardableAttr(unroundedAttrName, builder.getUnitAttr());
      op.replaceAllUsesWith(result);
      op.erase();
    });
  }

  void runOnOperation() override {
    expandAll<SoftmaxOp>();
    expandAll<NormOp>();
  }
};
} // namespace
