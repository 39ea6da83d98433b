// What a kernel may do before it waits for the launches that it depends on.

#ifndef RIDGELINE_KERNEL_PREFETCH_OPS
#define RIDGELINE_KERNEL_PREFETCH_OPS

include "ridgeline/Dialect/Kernel/KernelBase.td"

def Kernel_PrefetchOp : Kernel_Op<"prefetch"> {
  let summary = "Asks L2 for the first `bytes` of each piece of a buffer";
  let description = [{
    Pieces start `stride` bytes apart, and each block in turn takes `per_block` of them. No value
    depends on it, so a function's prefetches come first, even before its `await_earlier`.
  }];
  let arguments = (ins AnyMemRef:$buffer, ConfinedAttr<I32Attr, [IntPositive]>:$pieces,
                       ConfinedAttr<I32Attr, [IntPositive]>:$stride,
                       ConfinedAttr<I32Attr, [IntPositive]>:$bytes,
                       ConfinedAttr<I32Attr, [IntPositive]>:$per_block);
  let assemblyFormat = [{
    $buffer `pieces` $pieces `stride` $stride `bytes` $bytes `per_block` $per_block attr-dict
    `:` type($buffer)
  }];
}

#endif
