// Goes back from the second matmul of attention to its softmax, and from there to the first.

#include "ridgeline/Transforms/Simplify/AttentionMatch.h"

#include "ridgeline/Dialect/Graph/Custom.h"
#include "ridgeline/Transforms/Simplify/Rewrite.h"

#include "llvm/ADT/SetVector.h"

using namespace mlir;
using namespace ridgeline;
using namespace ridgeline::graph;

/// The search behind a softmax ends after this many ops.
constexpr size_t maxSearchedOps = 64;

/// Exporters merge and split the batch axes of the scores at will.
static bool reshapesBatch(Operation *op, int64_t keptAxes) {
  return isa<ReshapeOp>(op) && getRank(op->getResult(0)) >= keptAxes &&
         ArrayRef(getShape(op->getOperand(0))).take_back(keptAxes) ==
             ArrayRef(getShape(op->getResult(0))).take_back(keptAxes);
}

static bool isKernelFloat(Value value) {
  Type type = getElementType(value);
  return type.isF16() || type.isBF16() || type.isF32();
}

/// The x in `x != x ? 0 : x`, if nothing else uses it.
static Value matchNanGuard(Operation *op) {
  auto select = dyn_cast<SelectOp>(op);
  auto isNan = getDefiningOp<CompareOp>(select ? select.getCondition() : Value(), CompareKind::Ne);
  if (!isNan || !isNan->hasOneUse() || getFloatSplat(select.getOnTrue()) != 0.0)
    return {};
  Value x = select.getOnFalse();
  return isNan.getLhs() == x && isNan.getRhs() == x && x.hasNUses(3) ? x : Value();
}

/// Goes back from the second matmul to the softmax. The weights must have no other use.
static bool matchSoftmax(AttentionMatch &match, int64_t keptAxes) {
  Value weights = match.context.getLhs();
  for (bool isPrivate = weights.hasOneUse(); isPrivate && isKernelFloat(weights);) {
    Operation *op = weights.getDefiningOp();
    if (!op)
      return false;
    if ((match.softmax = dyn_cast<SoftmaxOp>(op)))
      return !match.softmax.getLog();
    if (Value unguarded = matchNanGuard(op)) {
      match.zeroesNan = true;
      weights = unguarded;
    } else if (isa<CastOp>(op) || reshapesBatch(op, keptAxes)) {
      weights = op->getOperand(0);
      isPrivate = weights.hasOneUse();
    } else {
      return false;
    }
  }
  return false;
}

/// Collects all that depends on the products, which must be among `candidates`, up to the softmax.
static bool matchChain(AttentionMatch &match, const llvm::SetVector<Operation *> &candidates) {
  llvm::SetVector<Operation *> chain;
  chain.insert(match.products);
  for (size_t next = 0; next < chain.size(); ++next)
    for (Operation *user : chain[next]->getUsers()) {
      if (user == match.softmax)
        continue;
      Value result = candidates.contains(user) ? user->getResult(0) : Value();
      if (!result || isa<MatmulOp>(user) ||
          !(isKernelFloat(result) || (getElementType(result).isInteger(1) && !isa<CastOp>(user))))
        return false;
      // The body holds all floats in f32, which would change the signature of a custom function.
      if (isCustom(user) && llvm::any_of(user->getOperands(), [](Value operand) {
            return getElementType(operand).isF64();
          }))
        return false;
      chain.insert(user);
    }
  match.chain.assign(chain.begin() + 1, chain.end());
  llvm::sort(match.chain, [](Operation *a, Operation *b) { return a->isBeforeInBlock(b); });
  return true;
}

std::optional<AttentionMatch> graph::matchAttention(MatmulOp context, int64_t keptAxes,
                                                    function_ref<bool(MatmulOp)> accepts) {
  AttentionMatch match = {.context = context};
  if (!matchSoftmax(match, keptAxes))
    return std::nullopt;
  llvm::SetVector<Operation *> behind;
  auto visit = [&](Value value) {
    Operation *op = value.getDefiningOp();
    if (op && (isa<MatmulOp>(op) || isElementwise(op) || reshapesBatch(op, keptAxes)))
      behind.insert(op);
  };
  visit(match.softmax.getInput());
  for (size_t next = 0; next < std::min(behind.size(), maxSearchedOps); ++next) {
    match.products = dyn_cast<MatmulOp>(behind[next]);
    if (!match.products)
      llvm::for_each(behind[next]->getOperands(), visit);
    else if (accepts(match.products) && matchChain(match, behind))
      return match;
  }
  return std::nullopt;
}
