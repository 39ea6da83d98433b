// Keeps a group's operands and its body's arguments in step.

#include "GroupEdits.h"

using namespace mlir;
using namespace ridgeline;
using kernel::GroupOp;

Value fusion::getOutside(Value value) {
  auto argument = dyn_cast<BlockArgument>(value);
  return argument ? argument.getOwner()->getParentOp()->getOperand(argument.getArgNumber())
                  : Value();
}

Value fusion::getInside(GroupOp group, Value operand) {
  for (OpOperand &use : group->getOpOperands())
    if (use.get() == operand)
      return group.getBody()->getArgument(use.getOperandNumber());
  group.getInputsMutable().append(operand);
  return group.getBody()->addArgument(operand.getType(), UnknownLoc::get(group.getContext()));
}

void fusion::removeUnused(Block &block) {
  for (Operation &op : llvm::make_early_inc_range(llvm::reverse(block))) {
    if (op.getNumResults() > 0 && op.use_empty()) {
      op.erase();
    } else if (auto group = dyn_cast<GroupOp>(op)) {
      removeUnused(*group.getBody());
      for (unsigned index = group.getNumOperands(); index-- > 0;)
        if (group.getBody()->getArgument(index).use_empty()) {
          group.getBody()->eraseArgument(index);
          group->eraseOperand(index);
        }
    }
  }
}
