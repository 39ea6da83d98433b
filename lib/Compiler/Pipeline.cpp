// Lists the dialects and the stages.

#include "ridgeline/Compiler/Pipeline.h"

#include "ridgeline/Dialect/Plan/Plan.h"
#include "ridgeline/Transforms/Fusion/Passes.h"
#include "ridgeline/Transforms/Generation/Passes.h"
#include "ridgeline/Transforms/Layout/Passes.h"
#include "ridgeline/Transforms/Memory/Passes.h"
#include "ridgeline/Transforms/Precision/Passes.h"
#include "ridgeline/Transforms/Selection/Passes.h"
#include "ridgeline/Transforms/Simplify/Passes.h"
#include "ridgeline/Transforms/Tiling/Passes.h"

#include "mlir/Dialect/Arith/IR/Arith.h"
#include "mlir/Dialect/EmitC/IR/EmitC.h"
#include "mlir/Dialect/Func/IR/FuncOps.h"
#include "mlir/Dialect/Math/IR/Math.h"
#include "mlir/Dialect/SCF/IR/SCF.h"
#include "mlir/Pass/PassManager.h"

using namespace mlir;

namespace ridgeline {

void registerDialects(DialectRegistry &registry) {
  registry.insert<graph::GraphDialect, kernel::KernelDialect, plan::PlanDialect>();
  registry.insert<arith::ArithDialect, emitc::EmitCDialect, func::FuncDialect, math::MathDialect,
                  scf::SCFDialect>();
}

ArrayRef<Stage> getStages() {
  static const std::vector<Stage> stages = {
      {"simplify", "simplifying the graph", registerSimplifyPasses,
       [](OpPassManager &passes, const StageOptions &) { addSimplifyPasses(passes); }},
      {"precision", "choosing types", registerPrecisionPasses,
       [](OpPassManager &passes, const StageOptions &options) {
         addPrecisionPasses(passes, options.gpu, options.precision);
       }},
      {"generation", "paging the cache", registerGenerationPasses,
       [](OpPassManager &passes, const StageOptions &) { passes.addPass(createBuildStepPass()); }},
      {"layout", "choosing layouts", registerLayoutPasses,
       [](OpPassManager &passes, const StageOptions &options) {
         addLayoutPasses(passes, options.gpu);
       }},
      {"fusion", "fusing ops", registerFusionPasses,
       [](OpPassManager &passes, const StageOptions &options) {
         if (options.variants > 1)
           passes.addPass(createProposeVariantsPass());
         addFusionPasses(passes, options.gpu);
       }},
      {"selection", "selecting schedules", registerSelectionPasses,
       [](OpPassManager &passes, const StageOptions &options) {
         addSelectionPasses(passes, options.gpu, options.scheduleRank, options.variants);
       }},
      {"tiling", "tiling kernels", registerTilingPasses,
       [](OpPassManager &passes, const StageOptions &options) {
         addTilingPasses(passes, options.gpu);
       }},
      {"memory", "planning memory", registerMemoryPasses,
       [](OpPassManager &passes, const StageOptions &options) {
         addMemoryPasses(passes, options.gpu, options.serial);
       }},
  };
  return stages;
}

const Stage *findStage(StringRef name) {
  return llvm::find_if(getStages(), [&](const Stage &stage) { return stage.name == name; });
}

} // namespace ridgeline
