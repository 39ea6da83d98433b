// Pads the rows of internal tensors to 16 bytes, so that attention over 37 tokens still gets
// vector accesses and tensor cores.

#include "ridgeline/Dialect/Graph/IndexMaps.h"
#include "ridgeline/Dialect/Graph/Quantization.h"
#include "ridgeline/Target/Roots/AttentionRoot.h"
#include "ridgeline/Target/Roots/Domain.h"
#include "ridgeline/Target/Roots/Storage.h"
#include "ridgeline/Transforms/Selection/Passes.h"

#include "mlir/Dialect/Func/IR/FuncOps.h"

namespace ridgeline {
#define GEN_PASS_DEF_PADROWSPASS
#include "ridgeline/Transforms/Selection/Passes.h.inc"
} // namespace ridgeline

using namespace mlir;
using namespace ridgeline;
using kernel::RootKind;

namespace {
/// In rising order of weight.
enum class Effect { None, Helps, Forbidden };
} // namespace

/// What padding the operand that `argument` stands for would do to the group that reads it.
static Effect getEffect(kernel::GroupOp group, BlockArgument argument) {
  if (group.getRoot() == RootKind::Custom)
    return Effect::Forbidden;
  Operation *root = findRoot(group);
  Exprs shape = graph::getShape(argument);
  if (group.getRoot() == RootKind::Row) {
    // A short row would be mostly padding.
    bool sameRows =
        graph::getShape(root->getOperand(0)) == shape && getRowAxis(root) + 1 == shape.size();
    return sameRows && shape.back().getMax() > getVectorElements(argument) ? Effect::Helps
                                                                           : Effect::None;
  }
  if (isAttention(group.getRoot())) {
    auto isRead = [&](Value operand) { return getViewBase(operand) == argument; };
    if (llvm::any_of(root->getOperands().drop_back(getScoreInputs(root).size()), isRead))
      return Effect::Forbidden;
    // A mask is read several keys at a time.
    bool isMask = llvm::any_of(getScoreInputs(root), isRead) && shape.back().getMax() > 1 &&
                  shape.back() == graph::getShape(getScoreBody(root).getArgument(0)).back();
    return isMask ? Effect::Helps : Effect::None;
  }
  Effect effect = Effect::None;
  if (hasMainloop(group.getRoot()))
    for (Value operand : root->getOperands()) {
      if (getViewBase(operand) != argument)
        continue;
      // Scales that each have a row to themselves would no longer be adjacent.
      bool isSingleScale = graph::isBlockScaledProduct(root) && shape.back() == 1 &&
                           graph::getShape(operand).back() != 1;
      if (group.getRoot() == RootKind::Convolution || isSingleScale ||
          !graph::getViewLayout(operand, argument, getPaddedShape(argument)))
        return Effect::Forbidden;
      effect = Effect::Helps;
    }
  return effect;
}

static bool shouldPad(Value result) {
  if (getPaddedShape(result) == graph::getShape(result))
    return false;
  Effect effect = Effect::None;
  for (OpOperand &use : result.getUses()) {
    auto user = dyn_cast<kernel::GroupOp>(use.getOwner());
    effect =
        std::max(effect, user ? getEffect(user, user.getBody()->getArgument(use.getOperandNumber()))
                              : Effect::Forbidden);
  }
  return effect == Effect::Helps;
}

namespace {
struct PadRows : ridgeline::impl::PadRowsPassBase<PadRows> {
  void runOnOperation() override {
    for (kernel::GroupOp group : getOperation().getOps<kernel::GroupOp>()) {
      if (failed(Domain::get(group)))
        return signalPassFailure();
    }
    for (kernel::GroupOp group : getOperation().getOps<kernel::GroupOp>()) {
      SmallVector<int64_t> padded;
      for (OpResult result : group.getResults())
        if (group.getRoot() != RootKind::Custom && shouldPad(result))
          padded.push_back(result.getResultNumber());
      if (!padded.empty())
        group.setPadded(padded);
    }
  }
};
} // namespace
