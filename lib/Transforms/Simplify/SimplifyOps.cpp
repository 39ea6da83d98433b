// The simplify-ops pass, and the order of the stage's passes.

#include "Rules.h"
#include "ridgeline/Transforms/Simplify/Passes.h"

#include "mlir/Dialect/Func/IR/FuncOps.h"
#include "mlir/Pass/PassManager.h"

using namespace mlir;

namespace ridgeline {
#define GEN_PASS_DEF_SIMPLIFYOPSPASS
#include "ridgeline/Transforms/Simplify/Passes.h.inc"

void graph::simplify(Block &block, ArrayRef<Rule> extraRules) {
  // Broadcasts move out before constants fold, so that folding never spells one out.
  SmallVector<Rule> rules = {simplifyMovement,   hoistAboveBroadcasts, foldConstants,
                             removeEmptyTensors, removeTrivialOrders,  simplifyArithmetic,
                             foldUniform};
  llvm::append_range(rules, extraRules);
  applyRules(block, rules);
}

namespace {
struct SimplifyOps : impl::SimplifyOpsPassBase<SimplifyOps> {
  void runOnOperation() override {
    for (Block &block : getOperation())
      graph::simplify(block);
  }
};
} // namespace

void addSimplifyPasses(OpPassManager &modulePasses) {
  modulePasses.addPass(createSplitIntoPartsPass());
  OpPassManager &passes = modulePasses.nest<func::FuncOp>();
  passes.addPass(createSimplifyOpsPass());
  // Before scales fold, which would take the constants of a GELU out of its pattern.
  passes.addPass(createRecognizeOpsPass());
  passes.addPass(createFoldScalesPass());
}

} // namespace ridgeline
