// The plan dialect, its types and its ops.

#ifndef RIDGELINE_PLAN_OPS
#define RIDGELINE_PLAN_OPS

include "ridgeline/Dialect/Kernel/KernelBase.td"
include "ridgeline/Dialect/Kernel/KernelEnums.td"
include "mlir/IR/SymbolInterfaces.td"
include "mlir/Interfaces/InferTypeOpInterface.td"

def Plan_Dialect : Dialect {
  let name = "plan";
  let cppNamespace = "::ridgeline::plan";
  let summary = "What the runtime does: buffers, launches and their dependencies";
  let description = [{
    Each op becomes one record of the engine file. Kernels stay beside the plan as `kernel.func`s.

    ```mlir
    plan.entry @main arena 256 {
      %x = plan.input "x" : tensor<8xf32>
      %y = plan.output "y" : tensor<8xf32>
      %t = plan.buffer at 0 : tensor<8xf32>
      %0 = plan.launch row @norm reads(%x) writes(%t) grid <1> arguments [...] {...}
      %1 = plan.launch loop @add reads(%t, %x) writes(%y) after(%0) grid <1> arguments [...] {...}
    }
    ```
  }];
  let dependentDialects = ["::ridgeline::kernel::KernelDialect"];
  let useDefaultTypePrinterParser = 1;
}

def Plan_Buffer : TypeDef<Plan_Dialect, "Buffer"> {
  let mnemonic = "buffer";
  let summary = "device memory";
}

def Plan_Token : TypeDef<Plan_Dialect, "Token"> {
  let mnemonic = "token";
  let summary = "the end of a launch";
}

def Plan_EntryOp
    : Op<Plan_Dialect, "entry", [IsolatedFromAbove, NoRegionArguments, NoTerminator, SingleBlock,
                                 Symbol]> {
  let summary = "An entry point of the engine";
  let description = [{
    Besides this dialect's ops, the body holds `graph.require`s and the constants behind weights.
    Inputs and outputs are numbered in the order in which they appear. Only dependencies order the
    launches, so the verifier checks that along them every read follows its write, and that buffers
    which share bytes have all their uses ordered.
  }];
  let arguments = (ins SymbolNameAttr:$sym_name, OptionalAttr<I64Attr>:$arena_bytes,
                       OptionalAttr<DictionaryAttr>:$metadata);
  let regions = (region SizedRegion<1>:$bodyRegion);
  let assemblyFormat = "$sym_name (`arena` $arena_bytes^)? attr-dict-with-keyword $bodyRegion";
  let hasRegionVerifier = 1;
}

class Plan_Op<string mnemonic, list<Trait> traits = []>
    : Op<Plan_Dialect, mnemonic, !listconcat([HasParent<"EntryOp">], traits)>;

// An op that declares a buffer, which holds one dense tensor.
class Plan_MemoryOp<string mnemonic>
    : Op<Plan_Dialect, mnemonic, [ParentOneOf<["EntryOp", "ProgramOp"]>]> {
  let results = (outs Plan_Buffer:$buffer);
}

def Plan_InputOp : Plan_MemoryOp<"input"> {
  let summary = "The caller's memory for an input";
  let description = [{
    `range` has the least and greatest values that the model can take. One launch may write an input
    that is `updated`, and no other may use it.
  }];
  let arguments = (ins StrAttr:$tensor_name, TypeAttrOf<Graph_Tensor>:$content,
                       OptionalAttr<ConfinedAttr<DenseI64ArrayAttr, [DenseArrayCount<2>]>>:$range,
                       UnitAttr:$updated);
  let assemblyFormat =
    "$tensor_name (`range` $range^)? (`updated` $updated^)? attr-dict `:` $content";
}

def Plan_OutputOp : Plan_MemoryOp<"output"> {
  let summary = "The caller's memory for an output";
  let arguments = (ins StrAttr:$tensor_name, TypeAttrOf<Graph_Tensor>:$content);
  let assemblyFormat = "$tensor_name attr-dict `:` $content";
}

def Plan_WeightOp : Plan_MemoryOp<"weight"> {
  let summary = "A constant, mapped or lazy tensor that is stored in the engine";
  let arguments = (ins Graph_Tensor:$value);
  let assemblyFormat = "$value attr-dict `:` type($value)";
  let hasVerifier = 1;
}

def Plan_BufferOp : Plan_MemoryOp<"buffer"> {
  let summary = "A slot of the arena, with room for the tensor at the maximum dimensions";
  let arguments = (ins TypeAttrOf<Graph_Tensor>:$content, OptionalAttr<I64Attr>:$offset);
  let assemblyFormat = "(`at` $offset^)? attr-dict `:` $content";
}

def Plan_LaunchOp : Plan_Op<"launch", [AttrSizedOperandSegments,
                                       DeclareOpInterfaceMethods<SymbolUserOpInterface>]> {
  let summary = "A node of the replayed graph, which starts once its dependencies have ended";
  let description = [{
    The attributes are those of `kernel.call`. An argument's `buffer` counts `reads`, and then
    `writes`. An `early` launch may start before its dependencies end, because its kernel begins
    with `kernel.await_earlier`.
  }];
  let arguments = (ins FlatSymbolRefAttr:$callee, Variadic<Plan_Buffer>:$reads,
                       Variadic<Plan_Buffer>:$writes, Variadic<Plan_Token>:$dependencies,
                       Graph_ExprAttr:$grid, ArrayAttr:$arguments, Kernel_RootKind:$root,
                       OptionalAttr<StrAttr>:$reason, DictionaryAttr:$schedule,
                       Kernel_CostAttr:$cost, UnitAttr:$early);
  let results = (outs Plan_Token:$token);
  let assemblyFormat = [{
    $root $callee `reads` `` `(` $reads `)` `writes` `` `(` $writes `)`
    (`after` `` `(` $dependencies^ `)`)? (`early` $early^)?
    `grid` $grid `arguments` $arguments attr-dict
  }];
  let extraClassDeclaration = [{
    /// `reads`, and then `writes`.
    ::mlir::OperandRange getBuffers() { return getOperands().drop_back(getDependencies().size()); }
    /// Whether the argument at `index` is the address of memory that some launch writes.
    bool pointsToWrittenMemory(unsigned index);
  }];
  let hasVerifier = 1;
}

include "ridgeline/Dialect/Plan/ProgramOps.td"

#endif
