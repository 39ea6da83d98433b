// The passes of the fusion stage.

include "ridgeline/Transforms/GpuOption.td"

def SplitConcatsPass : Pass<"split-concats", "::mlir::func::FuncOp"> {
  let summary = "Turns a concat with more inputs than one kernel should take into a tree";
}

def SplitLongRowsPass : Pass<"split-long-rows", "::mlir::func::FuncOp"> {
  let summary = "Turns the scan or sort of a long row into those of tiles, and of what joins them";
}

def CopyOutputsPass : Pass<"copy-outputs", "::mlir::func::FuncOp"> {
  let summary = "Copies each output that is an input, a constant or another output";
}

def LoadScalesPass : Pass<"load-scales", "::mlir::func::FuncOp"> {
  let summary = "Has kernels read a tensor's scale and zero point from the weights";
  let description = [{
    As literals they would give every layer a kernel of its own. Where a value's last bit is not
    certain anyway, quantizing it multiplies by the reciprocal of the scale.
  }];
}

def RecognizeAttentionPass : Pass<"recognize-attention", "::mlir::func::FuncOp"> {
  let summary = "Turns two matmuls around a softmax into a graph.attention, where a kernel can run it";
  let description = [{
    Whatever elementwise ops lie between the first matmul and the softmax become the op's body, with
    as much of their masks as is cheaper to compute than to read.
  }];
}

def FormGroupsPass : Pass<"form-groups", "::mlir::func::FuncOp"> {
  let summary = "Wraps every computing op in a kernel.group";
  let description = [{
    Each root starts a group, and takes the ops that can run on its results in registers. Any other
    op is copied into the groups that use it, unless its result has to be in memory or is cheaper to
    store than to compute again. Then it gets a loop group, which records that reason.
  }];
  let dependentDialects = ["::ridgeline::kernel::KernelDialect"];
  let options = [GpuOption];
}

def FoldNormsPass : Pass<"fold-norms", "::mlir::func::FuncOp"> {
  let summary = "Moves a group that only normalises rows into the matmul group that reads them";
  let description = [{
    The gain goes into the weights, and the epilogue applies the statistics of each row. Where that
    is not possible, as with quantization, a matmul of few rows takes the norm in front of it as it
    is. If neither can be done, or pays, the norm's group records why.
  }];
  let options = [GpuOption];
}
