// Makes the scale and zero point of a whole tensor into weights, and divisions into products.

#include "ridgeline/Dialect/Graph/Generation.h"
#include "ridgeline/Dialect/Graph/Quantization.h"
#include "ridgeline/Transforms/Fusion/Passes.h"
#include "ridgeline/Transforms/Simplify/Rewrite.h"

#include "mlir/Dialect/Func/IR/FuncOps.h"

#include <cmath>

namespace ridgeline {
#define GEN_PASS_DEF_LOADSCALESPASS
#include "ridgeline/Transforms/Fusion/Passes.h.inc"
} // namespace ridgeline

using namespace mlir;
using namespace ridgeline;
using namespace ridgeline::graph;

/// `element` in the shape of `like`. A kernel would hold a plain constant as a literal.
static Value load(graph::Builder &builder, TypedAttr element, Value like) {
  Type type = getTensorType({}, element.getType());
  auto lazy = builder.create<LazyOp>(type);
  OpBuilder inner = OpBuilder::atBlockEnd(&lazy.getBody().emplaceBlock());
  Value constant = inner.create<ConstantOp>(
      builder.location, DenseElementsAttr::get(cast<ShapedType>(type), Attribute(element)));
  inner.create<YieldOp>(builder.location, constant);
  return builder.broadcast(lazy, getShape(like));
}

static void multiplyByReciprocal(graph::Builder &builder, QuantizeOp op) {
  std::optional<double> scale = getFloatSplat(op.getScale());
  if (!scale || *scale == 1 || !std::isnormal(float(1 / *scale)))
    return;
  Value input = builder.cast(op.getInput(), builder.builder.getF32Type());
  Value reciprocal = load(builder, builder.builder.getF32FloatAttr(float(1 / *scale)), input);
  op.getInputMutable().set(builder.binary(BinaryKind::Mul, input, reciprocal));
  op.getScaleMutable().set(builder.splatLike(input, 1));
}

/// NVFP4 keeps its block scales from zero by a floor, which is a multiple of the tensor's scale.
static void loadFloor(QuantizeOp op) {
  auto bounded = getDefiningOp<BinaryOp>(op.getInput(), BinaryKind::Max);
  if (!bounded || getHostElementType(op) != ElementType::F8E4M3)
    return;
  OpBuilder position(bounded);
  graph::Builder builder(position, bounded.getLoc());
  for (OpOperand &bound : bounded->getOpOperands())
    if (getFloatSplat(bound.get()) > 0.0)
      bound.set(load(builder, getSplat(bound.get()), bound.get()));
}

namespace {
struct LoadScales : ridgeline::impl::LoadScalesPassBase<LoadScales> {
  void runOnOperation() override {
    // The values whose last bit depends on the order of a sum.
    DenseSet<Value> inexact;
    for (Operation &op : getOperation().front()) {
      if (isa<MatmulOp, ConvOp, AttentionOp, PagedAttentionOp, NormOp, SoftmaxOp>(op) ||
          llvm::any_of(op.getOperands(), [&](Value value) { return inexact.contains(value); }))
        inexact.insert(op.result_begin(), op.result_end());
      if (!isa<QuantizeOp, DequantizeOp>(op))
        continue;
      OpBuilder position(&op);
      graph::Builder builder(position, op.getLoc());
      if (auto target = dyn_cast<QuantizeOp>(op)) {
        loadFloor(target);
        if (inexact.contains(target.getInput()))
          multiplyByReciprocal(builder, target);
      }
      for (OpOperand &factor : op.getOpOperands().drop_front())
        if (TypedAttr splat = getSplat(factor.get()); splat && getFloatSplat(factor.get()) != 1.0)
          factor.set(load(builder, splat, factor.get()));
    }
  }
};
} // namespace
