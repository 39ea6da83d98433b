// Makes edges programmatic, so that a launch is set up on the GPU while its predecessor still runs.

#include "ridgeline/Dialect/Kernel/Prefetch.h"
#include "ridgeline/Dialect/Kernel/Waiting.h"
#include "ridgeline/Dialect/Plan/Plan.h"
#include "ridgeline/Target/Roots/Schedules.h"
#include "ridgeline/Transforms/Memory/Passes.h"

using namespace mlir;

namespace ridgeline {
#define GEN_PASS_DEF_STARTLAUNCHESEARLYPASS
#include "ridgeline/Transforms/Memory/Passes.h.inc"

namespace {

/// The runtime disables the node of an empty launch. That makes it an empty node, and the driver
/// allows programmatic edges only between kernels.
bool alwaysRuns(plan::LaunchOp launch) {
  return launch.getGrid().getMin() > 0;
}

/// The launch that `launch` can overlap, if any. Each end has one such edge, as in a stream.
plan::LaunchOp findPredecessor(plan::LaunchOp launch) {
  // A user's kernel may load through `ld.global.nc`, which the assembler moves ahead of a wait.
  if (launch.getDependencies().size() != 1 || launch.getRoot() == kernel::RootKind::Custom)
    return nullptr;
  auto predecessor = launch.getDependencies().front().getDefiningOp<plan::LaunchOp>();
  auto isEarly = [](Operation *user) { return cast<plan::LaunchOp>(user).getEarly(); };
  bool isFree = llvm::none_of(predecessor->getUsers(), isEarly);
  return isFree && alwaysRuns(launch) && alwaysRuns(predecessor) ? predecessor : nullptr;
}

/// Launches share kernels, so a wait covers whatever any of them needs.
void addWait(kernel::FuncOp function, plan::LaunchOp launch) {
  Operation *first = kernel::skipPrefetches(function);
  auto wait = dyn_cast<kernel::AwaitEarlierOp>(first);
  if (!wait)
    wait = OpBuilder(first).create<kernel::AwaitEarlierOp>(function.getLoc(), ValueRange());
  for (BlockArgument parameter : function.getBody()->getArguments())
    if (launch.pointsToWrittenMemory(parameter.getArgNumber()) &&
        !llvm::is_contained(wait.getBuffers(), parameter))
      wait.getBuffersMutable().append(parameter);
}

/// The signal follows the kernel's own wait, so that only neighbours ever overlap.
void signalAtStart(kernel::FuncOp function) {
  if (!function.getOps<kernel::AdmitLaterOp>().empty())
    return;
  Operation *first = kernel::skipPrefetches(function);
  OpBuilder(isa<kernel::AwaitEarlierOp>(first) ? first->getNextNode() : first)
      .create<kernel::AdmitLaterOp>(function.getLoc());
}

void signalInEpilogue(kernel::MainloopOp mainloop) {
  Block *epilogue = mainloop.getBody();
  // A mainloop that stores its epilogue's values, and so passes it a buffer, signals by itself.
  if (llvm::none_of(epilogue->getArgumentTypes(), llvm::IsaPred<MemRefType>) &&
      epilogue->getOps<kernel::AdmitLaterOp>().empty())
    OpBuilder::atBlockBegin(epilogue).create<kernel::AdmitLaterOp>(mainloop.getLoc());
}

/// Blocks that are admitted during a mainloop would idle on its SMs, or crowd onto the free ones.
/// That is worth it only if they have weights to fetch, and the mainloop leaves its SMs idle too.
void addSignal(kernel::FuncOp function, plan::LaunchOp launch, kernel::FuncOp successor) {
  auto mainloops = function.getOps<kernel::MainloopOp>();
  bool waitsForMemory = llvm::is_contained({getName(Bound::Memory), getName(Bound::Latency)},
                                           StringRef(launch.getCost().getBound()));
  bool isWanted = waitsForMemory && !successor.getOps<kernel::PrefetchOp>().empty();
  // At the start of a mainloop that waits by itself, the wait is still to come.
  if (mainloops.empty() ||
      (isWanted && !(*mainloops.begin())->hasAttr(kernel::awaitsItselfAttrName)))
    signalAtStart(function);
  else
    signalInEpilogue(*mainloops.begin());
}

struct StartLaunchesEarlyPass : impl::StartLaunchesEarlyPassBase<StartLaunchesEarlyPass> {
  using Base::Base;

  void runOnOperation() override {
    const Gpu *target = findGpu(gpu, getOperation());
    if (!target)
      return signalPassFailure();
    if (!target->architecture.hasProgrammaticLaunch())
      return;
    SymbolTable functions(getOperation());
    auto getKernel = [&](plan::LaunchOp launch) {
      return functions.lookup<kernel::FuncOp>(launch.getCallee());
    };
    for (plan::EntryOp entry : getOperation().getOps<plan::EntryOp>())
      for (plan::LaunchOp launch : entry.getOps<plan::LaunchOp>())
        if (plan::LaunchOp predecessor = findPredecessor(launch)) {
          launch.setEarly(true);
          addWait(getKernel(launch), launch);
          addSignal(getKernel(predecessor), predecessor, getKernel(launch));
        }
  }
};

} // namespace
} // namespace ridgeline
