// Recognises the norm in front of a matmul in its group, and counts its work.

#include "ridgeline/Target/Roots/NormalizedOperand.h"

#include "ridgeline/Dialect/Graph/Quantization.h"
#include "ridgeline/Target/Roots/Domain.h"

using namespace mlir;
using namespace ridgeline;
using namespace ridgeline::graph;

/// Null unless `input` is a dense buffer of floats with rows of the same length.
static Value findSource(Value input) {
  auto isExact = [](Operation *op) {
    return isa<ReshapeOp>(op) || (isa<CastOp>(op) && getElementType(op->getResult(0)).isF32());
  };
  Value source = input;
  while (source.getDefiningOp() && isExact(source.getDefiningOp()))
    source = source.getDefiningOp()->getOperand(0);
  Type type = getElementType(source);
  bool isReadable =
      isa<BlockArgument>(source) && (type.isF32() || type.isF16() || type.isBF16()) &&
      llvm::equal(ArrayRef(getShape(source)).take_back(), ArrayRef(getShape(input)).take_back());
  return isReadable ? source : Value();
}

/// Whether each element of the norm reaches its own place in the left operand, and nothing else.
static bool feedsOnlyOperand(const NormalizedOperand &operand, Operation *root) {
  llvm::SetVector<Operation *> reached;
  reached.insert(operand.norm);
  for (size_t next = 0; next < reached.size(); ++next)
    for (OpOperand &use : reached[next]->getUses()) {
      Operation *user = use.getOwner();
      if (&use == &root->getOpOperand(0))
        continue;
      if (!operand.ops.contains(user) || !(isElementwise(user) || isa<ReshapeOp>(user)))
        return false;
      reached.insert(user);
    }
  return true;
}

std::optional<NormalizedOperand> NormalizedOperand::find(Operation *root) {
  auto matmul = dyn_cast_or_null<MatmulOp>(root);
  if (!matmul || root->getBlock()->getOps<NormOp>().empty())
    return std::nullopt;
  Exprs shape = getShape(matmul.getLhs());
  if (shape.size() != 2 || !shape[1].isConstant() || shape[1] == 0 ||
      !shape[1].isMultipleOf(ComputedRows::lanes))
    return std::nullopt;

  NormalizedOperand operand;
  for (SmallVector<Value> values = {matmul.getLhs()}; !values.empty();) {
    Operation *op = values.pop_back_val().getDefiningOp();
    if (!op || !operand.ops.insert(op))
      continue;
    if (classifyRoot(op) && (operand.norm || !(operand.norm = dyn_cast<NormOp>(op))))
      return std::nullopt;
    llvm::append_range(values, op->getOperands());
  }
  if (!operand.norm || getShape(operand.norm).back() != shape[1] ||
      !feedsOnlyOperand(operand, root))
    return std::nullopt;
  operand.source = findSource(NormOp(operand.norm).getInput());
  return operand.source ? std::optional(operand) : std::nullopt;
}

ComputedRows NormalizedOperand::describe() const {
  NormOp op = norm;
  // An element is widened, scaled and packed again. A cast in between mostly cancels.
  ComputedRows rows = {getHostElementType(source), op.getCentered(), 2.5 + op.getCentered()};
  for (Operation *each : ops)
    if (!isa<NormOp, CastOp>(each))
      rows.instructions += double(getElementWork(each));
  return rows;
}
