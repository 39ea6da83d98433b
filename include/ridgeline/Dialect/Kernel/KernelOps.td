// The ops of the kernel dialect: first those on tensors, then those inside a thread.

#ifndef RIDGELINE_KERNEL_OPS
#define RIDGELINE_KERNEL_OPS

include "ridgeline/Dialect/Kernel/KernelBase.td"
include "ridgeline/Dialect/Kernel/KernelEnums.td"
include "mlir/IR/SymbolInterfaces.td"
include "mlir/Interfaces/InferTypeOpInterface.td"

//===--- On tensors ---===//

def Kernel_GroupOp : Kernel_Op<"group", [Pure, IsolatedFromAbove, SingleBlock]> {
  let summary = "The graph ops that one launch computes";
  let description = [{
    The body has an argument per operand. Operands and results live in memory, and all else in
    registers. `reason` explains a decision that costs time: a launch with no root, or a slow family.

    Results are stored densely, except those listed in `padded`, whose rows start every 16 bytes.
  }];
  let arguments = (ins Variadic<Graph_Tensor>:$inputs, Kernel_RootKind:$root,
                       OptionalAttr<StrAttr>:$reason, OptionalAttr<DenseI64ArrayAttr>:$padded,
                       OptionalAttr<DictionaryAttr>:$schedule, OptionalAttr<Kernel_CostAttr>:$cost);
  let results = (outs Variadic<Graph_Tensor>:$results);
  let regions = (region SizedRegion<1>:$bodyRegion);
  let assemblyFormat = [{
    $root `(` $inputs `)` attr-dict `:` functional-type($inputs, $results) $bodyRegion
  }];
  let hasRegionVerifier = 1;
}

def Kernel_YieldOp
    : Kernel_Op<"yield", [Pure, Terminator, ParentOneOf<["GroupOp", "FuncOp", "ClosureOp"]>]> {
  let summary = "Ends a function, or a group or a closure, giving its results";
  let arguments = (ins Variadic<AnyType>:$values);
  let assemblyFormat = "attr-dict ($values^ `:` type($values))?";
}

def Kernel_CallOp : Kernel_Op<"call", [Pure, DeclareOpInterfaceMethods<SymbolUserOpInterface>]> {
  let summary = "One launch, which reads its operands and writes its results";
  let description = [{
    Every tensor is a dense buffer, so one with padded rows has the padded shape here. `arguments`
    has an entry per parameter of the callee, and `grid` counts blocks. The other attributes, and
    the ONNX nodes in the location, are what the engine reports about the launch.
  }];
  let arguments = (ins FlatSymbolRefAttr:$callee, Variadic<Graph_Tensor>:$inputs,
                       Graph_ExprAttr:$grid, ArrayAttr:$arguments, Kernel_RootKind:$root,
                       OptionalAttr<StrAttr>:$reason, DictionaryAttr:$schedule,
                       Kernel_CostAttr:$cost);
  let results = (outs Variadic<Graph_Tensor>:$results);
  let assemblyFormat = [{
    $root $callee `(` $inputs `)` `grid` $grid `arguments` $arguments attr-dict
    `:` functional-type($inputs, $results)
  }];
  let hasVerifier = 1;
}

def Kernel_EmptyOp : Kernel_Op<"empty", [Pure]> {
  let summary = "A buffer with no elements, which no launch needs to write";
  let results = (outs Graph_Tensor:$result);
  let assemblyFormat = "attr-dict `:` type($result)";
}

//===--- Inside a thread ---===//

def Kernel_FuncOp : Kernel_Op<"func", [IsolatedFromAbove, Symbol, SingleBlock]> {
  let summary = "What one thread of a kernel does";
  let description = [{
    The body's arguments are the kernel's parameters. Indices are `i32`, a buffer is a
    `memref<?xT>`, and a thread's run of adjacent elements is a `vector`. Arithmetic and loops come
    from the `arith`, `math` and `scf` dialects.
  }];
  let arguments = (ins SymbolNameAttr:$sym_name, I64Attr:$threads,
                       DefaultValuedAttr<I64Attr, "1">:$min_blocks,
                       DefaultValuedAttr<I64Attr, "0">:$shared_bytes,
                       DefaultValuedOptionalAttr<I64Attr, "1">:$cluster);
  let regions = (region SizedRegion<1>:$bodyRegion);
  let assemblyFormat = "$sym_name attr-dict-with-keyword $bodyRegion";
}

def Kernel_ThreadIdOp : Kernel_Op<"thread_id", [Pure]> {
  let summary = "The thread's index in its block";
  let results = (outs I32:$result);
  let assemblyFormat = "attr-dict";
}

def Kernel_BlockIdOp : Kernel_Op<"block_id", [Pure]> {
  let summary = "The block's index in the grid";
  let results = (outs I32:$result);
  let assemblyFormat = "attr-dict";
}

def Kernel_AwaitEarlierOp : Kernel_Op<"await_earlier", [HasParent<"FuncOp">]> {
  let summary = "Waits until the launches that this one depends on have ended";
  let description = [{
    Only prefetches of weights come before it in a function. `buffers` are the parameters whose
    memory those launches may be using until then, so that no access to them may be moved ahead of
    the wait. A mainloop may put the wait off (`Waiting.h`).
  }];
  let arguments = (ins Variadic<AnyMemRef>:$buffers);
  let assemblyFormat = "attr-dict ($buffers^ `:` type($buffers))?";
}

def Kernel_AdmitLaterOp : Kernel_Op<"admit_later"> {
  let summary = "Lets an early launch that depends on this one start, once every block is this far";
  let assemblyFormat = "attr-dict";
}

def Kernel_LoadOp : Kernel_Op<"load", [AttrSizedOperandSegments]> {
  let summary = "Reads one element, or a vector of adjacent ones";
  let description = [{
    Only the first `count` elements are touched, and none if `predicate` is false. The others read
    as zero. `offset` is a multiple of `alignment` elements.
  }];
  let arguments = (ins AnyMemRef:$buffer, AnyTypeOf<[I32, I64]>:$offset,
                       Optional<I1>:$predicate, Optional<I32>:$count,
                       DefaultValuedAttr<I64Attr, "1">:$alignment);
  let results = (outs AnyType:$result);
  let assemblyFormat = [{
    $buffer `[` $offset `` custom<OffsetType>(type($offset)) `]`
    (`if` $predicate^)? (`count` $count^)? attr-dict `:` type($buffer) `->` type($result)
  }];
}

def Kernel_StoreOp : Kernel_Op<"store", [AttrSizedOperandSegments]> {
  let summary = "Writes one element, or a vector of adjacent ones, on the terms of `load`";
  let arguments = (ins AnyType:$value, AnyMemRef:$buffer, AnyTypeOf<[I32, I64]>:$offset,
                       Optional<I1>:$predicate, Optional<I32>:$count,
                       DefaultValuedAttr<I64Attr, "1">:$alignment);
  let assemblyFormat = [{
    $value `,` $buffer `[` $offset `` custom<OffsetType>(type($offset)) `]`
    (`if` $predicate^)? (`count` $count^)? attr-dict `:` type($value) `->` type($buffer)
  }];
}

def Kernel_PackOp : Kernel_Op<"pack", [Pure]> {
  let summary = "A vector of the given elements; a single one fills every lane";
  let arguments = (ins Variadic<AnyType>:$elements);
  let results = (outs AnyVectorOfNonZeroRank:$result);
  let assemblyFormat = "$elements attr-dict `:` type($elements) `->` type($result)";
}

class Kernel_ElementOf<string vector, string element> : TypesMatchWith<
  element # " has the element type of " # vector, vector, element,
  "::mlir::getElementTypeOrSelf($_self)">;

def Kernel_ExtractOp : Kernel_Op<"extract", [Pure, Kernel_ElementOf<"vector", "result">]> {
  let summary = "One lane of a vector";
  let arguments = (ins AnyVectorOfNonZeroRank:$vector, I64Attr:$lane);
  let results = (outs AnyType:$result);
  let assemblyFormat = "$vector `[` $lane `]` attr-dict `:` type($vector)";
}

def Kernel_AllReduceOp : Kernel_Op<"all_reduce", [Kernel_ElementOf<"value", "result">]> {
  let summary = "Combines all lanes of `threads` adjacent threads, and gives each the result";
  let description = [{
    `threads` is a power of two: at most a warp, or else the whole block. Every thread of the block
    must take part.
  }];
  let arguments = (ins Kernel_Combiner:$combiner, AnyType:$value, I64Attr:$threads);
  let results = (outs AnyType:$result);
  let assemblyFormat = "$combiner $value `over` $threads attr-dict `:` type($value)";
}

def Kernel_ReduceColumnsOp : Kernel_Op<"reduce_columns", [AllTypesMatch<["value", "result"]>]> {
  let summary = "Combines, lane by lane, the threads of a block that are `width` apart";
  let description = [{
    `width` is a power of two, and at most a warp. Every thread of the block must take part, and only
    the first `width` get the result. A kernel may do this once.
  }];
  let arguments = (ins Kernel_Combiner:$combiner, AnyType:$value, I64Attr:$width);
  let results = (outs AnyType:$result);
  let assemblyFormat = "$combiner $value `width` $width attr-dict `:` type($value)";
}

def Kernel_SharedOp : Kernel_Op<"shared", [Pure]> {
  let summary = "The function's `shared_bytes` of shared memory, from the byte `offset` on";
  let arguments = (ins I64Attr:$offset);
  let results = (outs AnyMemRef:$result);
  let assemblyFormat = "`at` $offset attr-dict `:` type($result)";
}

def Kernel_BarrierOp : Kernel_Op<"barrier", [HasParent<"FuncOp">]> {
  let summary = "Waits for all threads of the block, and makes their stores visible to each other";
  let assemblyFormat = "attr-dict";
}

def Kernel_AggregateOp : Kernel_Op<"aggregate", [Pure]> {
  let summary = "A struct of the device library, as an argument of a mainloop";
  let arguments = (ins Variadic<AnyType>:$fields);
  let results = (outs AnyType:$result);
  let assemblyFormat = "$fields attr-dict `:` functional-type($fields, $result)";
}

def Kernel_OffsetOp : Kernel_Op<"offset", [Pure, AllTypesMatch<["buffer", "result"]>]> {
  let summary = "The part of a buffer that starts `offset` elements in";
  let arguments = (ins AnyMemRef:$buffer, I32:$offset);
  let results = (outs AnyMemRef:$result);
  let assemblyFormat = "$buffer `[` $offset `]` attr-dict `:` type($buffer)";
}

def Kernel_ClosureOp : Kernel_Op<"closure", [Pure, SingleBlock]> {
  let summary = "A function that yields one value, as an argument of a mainloop";
  let description = [{
    The body may use the parameters of the enclosing function. `callee` is its name in C++.
  }];
  let arguments = (ins StrAttr:$callee);
  let results = (outs Kernel_StructType:$result);
  let regions = (region SizedRegion<1>:$bodyRegion);
  let assemblyFormat = "$callee attr-dict `:` qualified(type($result)) $bodyRegion";
}

def Kernel_MainloopOp : Kernel_Op<"mainloop", [SingleBlock, NoTerminator]> {
  let summary = "Calls a handwritten root, which hands its results to the epilogue";
  let description = [{
    The epilogue's arguments are a product's batch, the row, the column and a vector with the results
    from that column on. It may use the parameters of the enclosing function.
  }];
  let arguments = (ins StrAttr:$header, StrAttr:$callee, Variadic<AnyType>:$arguments);
  let regions = (region SizedRegion<1>:$epilogue);
  let assemblyFormat = [{
    $callee `from` $header `(` $arguments `:` type($arguments) `)` attr-dict `epilogue` $epilogue
  }];
}

#endif
