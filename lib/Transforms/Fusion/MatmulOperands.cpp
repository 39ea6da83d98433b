// Chooses where to cut the chain of views in front of a matmul.
//
// In attention, the keys are matmul -> reshape -> transpose -> matmul. The second matmul can read
// the first one's plain result through strides, so that is what is stored. The context is matmul ->
// transpose -> reshape -> matmul, where the reshape merges axes that the transpose has separated.
// No strides describe that, so the first matmul's epilogue stores the transposed value.

#include "FusionPlan.h"

#include "ridgeline/Dialect/Graph/IndexMaps.h"
#include "ridgeline/Dialect/Graph/Quantization.h"
#include "ridgeline/Target/Roots/AttentionRoot.h"
#include "ridgeline/Target/Roots/Products.h"
#include "ridgeline/Target/Roots/Storage.h"

using namespace mlir;
using namespace ridgeline;

/// Whether the fastest mainloop for `matmul` can read `operand` when it is laid out so.
static bool suitsMainloop(graph::MatmulOp matmul, Value operand,
                          const std::optional<graph::ViewLayout> &layout) {
  if (!layout)
    return false;
  if (operand != matmul.getLhs() && operand != matmul.getRhs())
    return true;
  bool usesTensorCores = matmul.getTf32() || !graph::getElementType(operand).isF32();
  int64_t alignment = usesTensorCores ? getVectorElements(operand) : 1;
  ArrayRef<Expr> strides = layout->strides;
  auto isAligned = [&](const Expr &value) { return value.isMultipleOf(alignment); };
  auto isContiguous = [&](size_t axis, size_t other) {
    return (strides[axis] == 1 || graph::getShape(operand)[axis] == 1) && isAligned(strides[other]);
  };
  size_t last = strides.size() - 1;
  size_t depth = operand == matmul.getLhs() ? last : last - 1, rows = 2 * last - 1 - depth;
  // Some GPUs have only TMA to copy FP4, and it takes neither negative strides nor rows that
  // overlap.
  if (graph::isBlockScaledProduct(matmul)) {
    Exprs shape = graph::getShape(operand);
    if (llvm::any_of(strides, [](const Expr &stride) { return stride.getMin() < 0; }) ||
        (shape[rows].getMax() > 1 && strides[rows].getTypical() < shape[depth].getTypical()))
      return false;
  }
  // Weights are unpacked along the depth, in the order in which the activations must lie too.
  bool mayTranspose = graph::getElementType(matmul.getRhs()).getIntOrFloatBitWidth() >=
                      std::max(8u, graph::getElementType(matmul.getLhs()).getIntOrFloatBitWidth());
  return isAligned(layout->offset) && llvm::all_of(strides.drop_back(2), isAligned) &&
         (isContiguous(depth, rows) || (mayTranspose && isContiguous(rows, depth)));
}

/// Whether `base` is only a worse arrangement of the scales in `view`. A mainloop wants rows of
/// adjacent blocks, which can be padded, and a block's reduction leaves an axis of one element.
static bool scattersScales(const graph::ViewLayout &layout, Value base, Value view) {
  Exprs shape = graph::getShape(base);
  return !shape.empty() && product(shape) == product(graph::getShape(view)) &&
         (shape.back() == 1 || layout.strides.back() != 1);
}

/// Where the scales of a convolution's images are dense, like the images themselves.
static Value chooseImageScalesBase(Value scales, function_ref<bool(Value)> isStored) {
  Exprs strides = graph::getViewLayout(scales, scales, graph::getShape(scales))->strides;
  Value suitable = scales;
  for (Value base = scales; !isStored(base) && graph::isView(base.getDefiningOp());) {
    base = base.getDefiningOp()->getOperand(0);
    if (auto layout = graph::getViewLayout(scales, base, graph::getShape(base));
        layout && layout->strides == strides)
      suitable = base;
  }
  return suitable;
}

Value fusion::chooseOperandBase(Operation *root, Value operand, function_ref<bool(Value)> isStored,
                                function_ref<bool(Value)> canPad) {
  auto matmul = dyn_cast<graph::MatmulOp>(root);
  bool isBlockScaled = graph::isBlockScaledProduct(root);
  if (!matmul && isBlockScaled && operand == root->getOperand(2))
    return chooseImageScalesBase(operand, isStored);
  bool isWeightScales = isBlockScaled && operand == root->getOperand(3);
  auto isComputedScales = [&](Value base) {
    return isBlockScaled && operand == root->getOperand(2) && base != operand &&
           base.getDefiningOp() && !isStored(base);
  };
  Value strided = operand, suitable;
  for (Value base = operand;; base = base.getDefiningOp()->getOperand(0)) {
    if (isWeightScales && graph::isConstant(base) && liesInScaleTiles(operand, base))
      return base;
    auto dense = graph::getViewLayout(operand, base, graph::getShape(base));
    if (dense && !(isComputedScales(base) && scattersScales(*dense, base, strided))) {
      strided = base;
      if (!matmul || suitsMainloop(matmul, operand, dense) ||
          (canPad(base) &&
           suitsMainloop(matmul, operand,
                         graph::getViewLayout(operand, base, getPaddedShape(base)))))
        suitable = base;
    }
    // A convolution reads dense tensors, which only a reshape keeps so.
    Operation *producer = base.getDefiningOp();
    if (isStored(base) || !(matmul || isWeightScales ? graph::isView(producer)
                                                     : isa_and_nonnull<graph::ReshapeOp>(producer)))
      return suitable ? suitable : strided;
  }
}

SmallVector<Value> fusion::chooseAttentionBases(Operation *attention,
                                                function_ref<bool(Value)> isStored) {
  SmallVector<Value> bases = attention->getOperands();
  for (Value &suitable : MutableArrayRef(bases).take_front(3))
    for (Value operand = suitable, base = operand;
         !isStored(base) && graph::isView(base.getDefiningOp());) {
      base = base.getDefiningOp()->getOperand(0);
      if (suitsAttention(attention, operand,
                         graph::getViewLayout(operand, base, graph::getShape(base))))
        suitable = base;
    }
  return bases;
}
