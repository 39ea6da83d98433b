// The pass that makes a generation step of a decoder.

include "mlir/Pass/PassBase.td"

def BuildStepPass : Pass<"build-step", "::mlir::ModuleOp"> {
  let summary = "Turns a decoder for one token into a step for the new tokens of many sequences";
  let description = [{
    Attention over the past becomes `graph.paged_attention`. Every other value that depends on the
    token gets a leading axis, and the symbol `past` becomes each token's position. The last norm
    and the head run only for the tokens that `rows` lists, and `graph.sample` follows them.

    Fails, with the reason, on a decoder that does not fit. Other functions are left alone.
  }];
}
