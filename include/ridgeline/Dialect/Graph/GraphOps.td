// The ops of the graph dialect.

#ifndef RIDGELINE_GRAPH_OPS
#define RIDGELINE_GRAPH_OPS

include "ridgeline/Dialect/Graph/GraphBase.td"
include "ridgeline/Dialect/Graph/GraphEnums.td"
include "mlir/Interfaces/InferTypeOpInterface.td"

//===--- Sources ---===//

def Graph_ConstantOp : Graph_Op<"constant", [AllTypesMatch<["value", "result"]>]> {
  let summary = "A small tensor, held in the IR";
  let arguments = (ins ElementsAttr:$value);
  let assemblyFormat = "attr-dict $value";
}

def Graph_MappedOp : Graph_Op<"mapped"> {
  let summary = "A weight that stays in its file: dense, little-endian, at any byte offset";
  let arguments = (ins StrAttr:$path, I64Attr:$offset);
  let assemblyFormat = "$path `at` $offset attr-dict `:` type($result)";
}

def Graph_LazyOp : Graph_Op<"lazy", [IsolatedFromAbove, SingleBlock]> {
  let summary = "A weight that is computed from other constants when the engine is written";
  let regions = (region SizedRegion<1>:$body);
  let assemblyFormat = "attr-dict `:` type($result) $body";
}

def Graph_YieldOp : Op<Graph_Dialect, "yield", [Pure, Terminator]> {
  let summary = "Gives the value of a lazy weight, or the scores of attention";
  let arguments = (ins Graph_Tensor:$value);
  let assemblyFormat = "$value attr-dict `:` type($value)";
  let hasVerifier = 1;
}

def Graph_IotaOp : Graph_Op<"iota"> {
  let summary = "Each element's own coordinate along `axis`, as an integer";
  let arguments = (ins I64Attr:$axis);
  let assemblyFormat = "`axis` $axis attr-dict `:` type($result)";
}

def Graph_DimValuesOp : Graph_Op<"dim_values"> {
  let summary = "An integer tensor of static shape whose elements are expressions over symbols";
  let arguments = (ins Graph_DimsAttr:$values);
  let assemblyFormat = "$values attr-dict `:` type($result)";
}

def Graph_RequireOp : Op<Graph_Dialect, "require"> {
  let summary = "A fact about the symbols that the runtime checks when shapes are set";
  let arguments = (ins Graph_ExprAttr:$lhs, Graph_Relation:$relation, Graph_ExprAttr:$rhs,
                       StrAttr:$message);
  let assemblyFormat = "$lhs $relation $rhs `,` $message attr-dict";
}

//===--- Elementwise ---===//

def Graph_UnaryOp : Graph_Op<"unary", [Graph_Elementwise, AllTypesMatch<["input", "result"]>]> {
  let summary = "A function of each element";
  let arguments = (ins Graph_UnaryKind:$kind, Graph_Tensor:$input);
  let assemblyFormat = "$kind $input attr-dict `:` type($result)";
}

def Graph_BinaryOp
    : Graph_Op<"binary", [Graph_Elementwise, AllTypesMatch<["lhs", "rhs", "result"]>]> {
  let summary = "A function of each pair of elements";
  let arguments = (ins Graph_BinaryKind:$kind, Graph_Tensor:$lhs, Graph_Tensor:$rhs);
  let assemblyFormat = "$kind $lhs `,` $rhs attr-dict `:` type($result)";
}

class Graph_MaskOf<string value, string mask> : TypesMatchWith<
  mask # " is boolean and has the shape of " # value, value, mask,
  "::ridgeline::graph::withElementType($_self, ::mlir::IntegerType::get($_self.getContext(), 1))">;

def Graph_CompareOp : Graph_Op<"compare", [
    Graph_Elementwise, AllTypesMatch<["lhs", "rhs"]>, Graph_MaskOf<"lhs", "result">]> {
  let summary = "Compares each pair of elements";
  let arguments = (ins Graph_CompareKind:$kind, Graph_Tensor:$lhs, Graph_Tensor:$rhs);
  let assemblyFormat = "$kind $lhs `,` $rhs attr-dict `:` type($lhs)";
  let hasVerifier = 0;
}

def Graph_SelectOp : Graph_Op<"select", [
    Graph_Elementwise, AllTypesMatch<["on_true", "on_false", "result"]>,
    Graph_MaskOf<"on_true", "condition">]> {
  let summary = "Picks each element from one of two tensors";
  let arguments = (ins Graph_Tensor:$condition, Graph_Tensor:$on_true, Graph_Tensor:$on_false);
  let assemblyFormat = "$condition `,` $on_true `,` $on_false attr-dict `:` type($on_true)";
  let hasVerifier = 0;
}

def Graph_CastOp : Graph_Op<"cast", [Graph_Elementwise]> {
  let summary = "Converts each element";
  let description = [{
    Floats round to nearest even and overflow to infinity. A float becomes an integer by rounding
    toward zero; past the integer's range the result is unspecified, as in ONNX. Integers wrap.
    Anything but zero becomes true. E4M3, which has no infinity, overflows to NaN. E2M1 and E8M0
    are converted as by `graph.quantize`.
  }];
  let arguments = (ins Graph_Tensor:$input);
  let assemblyFormat = "$input attr-dict `:` type($input) `->` type($result)";
}

class Graph_ScalingOp<string mnemonic> : Graph_Op<mnemonic, [Graph_Elementwise]> {
  let arguments = (ins Graph_Tensor:$input, Graph_Tensor:$scale, Optional<Graph_Tensor>:$zero);
  let assemblyFormat = [{
    $input `,` $scale (`zero` $zero^)? attr-dict
    `:` type($input) `,` type($scale) (`,` type($zero)^)? `->` type($result)
  }];
}

def Graph_QuantizeOp : Graph_ScalingOp<"quantize"> {
  let summary = "input / scale + zero, rounded to nearest even and clamped to the result's type";
  let description = [{
    The arithmetic is in `f32`, and the scale may have any float type. A scale for each channel or
    block is a view of a smaller tensor (`Quantization.h`). `zero` has the result's type, and an
    integer result is rounded before it is added.

    A NaN stays one, or becomes 6 in E2M1 and `zero` in an integer. E8M0 takes the magnitude, and
    rounds it up.
  }];
}

def Graph_DequantizeOp : Graph_ScalingOp<"dequantize"> {
  let summary = "(input - zero) * scale";
  let description = [{
    The input is any number, and may be the sums of a product. `zero` has its type, and is
    subtracted exactly from integers of up to 32 bits, unless the difference leaves 32 bits. The
    scale is as for `graph.quantize`, and the multiplication is in `f32`.
  }];
}

//===--- Movement: each element of the result is an element of an operand ---===//

def Graph_BroadcastOp : Graph_Op<"broadcast"> {
  let summary = "Adds leading axes, and repeats along axes whose extent is the constant 1";
  let arguments = (ins Graph_Tensor:$input);
  let assemblyFormat = "$input attr-dict `:` type($input) `->` type($result)";
}

def Graph_ReshapeOp : Graph_Op<"reshape"> {
  let summary = "The same elements, in row-major order, in another shape";
  let arguments = (ins Graph_Tensor:$input);
  let assemblyFormat = "$input attr-dict `:` type($input) `->` type($result)";
}

def Graph_TransposeOp : Graph_Op<"transpose"> {
  let summary = "Axis i of the result is axis `permutation[i]` of the input";
  let arguments = (ins Graph_Tensor:$input, DenseI64ArrayAttr:$permutation);
  let assemblyFormat = "$input $permutation attr-dict `:` type($input) `->` type($result)";
}

def Graph_SliceOp : Graph_Op<"slice"> {
  let summary = "result[i] = input[starts + i * steps], which must lie inside the input";
  let arguments = (ins Graph_Tensor:$input, Graph_DimsAttr:$starts, DenseI64ArrayAttr:$steps);
  let assemblyFormat =
    "$input `starts` $starts `steps` $steps attr-dict `:` type($input) `->` type($result)";
}

def Graph_ConcatOp : Graph_Op<"concat"> {
  let summary = "Joins tensors along `axis`";
  let arguments = (ins Variadic<Graph_Tensor>:$inputs, I64Attr:$axis);
  let assemblyFormat = "$inputs `axis` $axis attr-dict `:` type($inputs) `->` type($result)";
}

def Graph_PadOp : Graph_Op<"pad"> {
  let summary = "result[i] = input[i - low] where that exists, and else the scalar `fill`";
  let arguments = (ins Graph_Tensor:$input, Graph_Tensor:$fill, Graph_DimsAttr:$low);
  let assemblyFormat = [{
    $input `,` $fill `low` $low attr-dict `:` type($input) `,` type($fill) `->` type($result)
  }];
}

def Graph_GatherOp : Graph_Op<"gather"> {
  let summary = "Reads `input` at coordinates that come from data";
  let description = [{
    `axis_map` has an entry per axis of the input. An entry a >= 0 takes that coordinate from axis a
    of the result. Each -1 takes it from the next of `indices`, which all have the result's shape.
    An embedding lookup, result[b, s, c] = table[ids[b, s], c], has the map [-1, 2] and the ids
    broadcast along c. ONNX's Gather, GatherElements and GatherND differ only in the map.

    A negative index counts from the end. One that is still out of range is clamped and reported.
  }];
  let arguments = (ins Graph_Tensor:$input, Variadic<Graph_Tensor>:$indices,
                       DenseI64ArrayAttr:$axis_map);
  let assemblyFormat = [{
    $input `[` $indices `]` `map` $axis_map attr-dict
    `:` type($input) `[` type($indices) `]` `->` type($result)
  }];
}

//===--- Reductions: floats accumulate in at least f32 ---===//

def Graph_ReduceOp : Graph_Op<"reduce"> {
  let summary = "Reduces the ascending `axes` to extent 1";
  let description = [{
    `min` and `max` propagate NaN, and on booleans are `and` and `or`. Over no elements the result
    is the reduction's identity; the mean of none is NaN, or 0 for integers.
  }];
  let arguments = (ins Graph_ReduceKind:$kind, Graph_Tensor:$input, DenseI64ArrayAttr:$axes);
  let assemblyFormat = "$kind $input `axes` $axes attr-dict `:` type($input) `->` type($result)";
}

def Graph_SoftmaxOp : Graph_Op<"softmax", [AllTypesMatch<["input", "result"]>]> {
  let summary = "Softmax, or its logarithm, along the last axis";
  let arguments = (ins Graph_Tensor:$input, UnitAttr:$log);
  let assemblyFormat = "(`log` $log^)? $input attr-dict `:` type($result)";
}

def Graph_NormOp : Graph_Op<"norm", [AllTypesMatch<["input", "result"]>]> {
  let summary = "y / sqrt(mean(y * y) + epsilon) along the last axis";
  let description = [{
    y is the input, less its mean if `centered`: layer norm with the flag and RMS norm without it.
    Scale and bias are separate ops.
  }];
  let arguments = (ins Graph_Tensor:$input, F32Attr:$epsilon, UnitAttr:$centered);
  let assemblyFormat =
    "(`centered` $centered^)? $input `epsilon` $epsilon attr-dict `:` type($result)";
}

def Graph_PoolOp : Graph_Op<"pool"> {
  let summary = "Reduces a sliding window";
  let description = [{
    Every attribute has an entry per axis, so the op has no layout. Element i reduces the input at
    i * strides - pads + w * dilations, for each w in `window`. Positions outside the input are left
    out, also from the count of a mean. The result's type says how far the window slides.
  }];
  let arguments = (ins Graph_ReduceKind:$kind, Graph_Tensor:$input, DenseI64ArrayAttr:$window,
                       DenseI64ArrayAttr:$strides, DenseI64ArrayAttr:$dilations,
                       DenseI64ArrayAttr:$pads);
  let assemblyFormat =
    "$kind $input `window` $window `strides` $strides `dilations` $dilations `pads` $pads "
    "attr-dict `:` type($input) `->` type($result)";
}

def Graph_MatmulOp : Graph_Op<"matmul", [AttrSizedOperandSegments]> {
  let summary = "[batch..., m, k] times [batch..., k, n]";
  let description = [{
    The operands have the same batch axes, at most three. `tf32` allows `f32` operands to be rounded
    for the tensor cores. The element types are one of:

    | Left          | Right                            | Result              |
    |---------------|----------------------------------|---------------------|
    | any number    | the same                         | the same            |
    | `f16`, `bf16` | the same, an integer of 8 or 4 bits, or E2M1 | the left, or `f32` |
    | `i8`, `ui8`   | `i8`, `ui8`                      | `i32`, exactly      |
    | E4M3, E5M2    | E4M3, E5M2                       | `f32`               |
    | E2M1          | E2M1                             | `f32`               |

    With a `block`, every so many elements along the depth share a scale, and perhaps a zero point:
    an operand's value is (element - zero) * scale, which may be rounded to a 16-bit left type.
    `lhs_scales` are [batch..., m, blocks], and the other two [batch..., blocks, n].
  }];
  let arguments = (ins Graph_Tensor:$lhs, Graph_Tensor:$rhs, Optional<Graph_Tensor>:$lhs_scales,
                       Optional<Graph_Tensor>:$rhs_scales, Optional<Graph_Tensor>:$rhs_zeros,
                       UnitAttr:$tf32, DefaultValuedOptionalAttr<I64Attr, "0">:$block);
  let builders = [OpBuilder<
    (ins "::mlir::Type":$type, "::mlir::Value":$lhs, "::mlir::Value":$rhs, "bool":$tf32), [{
      build($_builder, $_state, type, lhs, rhs, nullptr, nullptr, nullptr,
            tf32 ? $_builder.getUnitAttr() : nullptr, nullptr);
    }]>];
  let assemblyFormat = [{
    (`tf32` $tf32^)? $lhs `,` $rhs (`block` $block^)?
    (`lhs_scales` `(` $lhs_scales^ `:` type($lhs_scales) `)`)?
    (`rhs_scales` `(` $rhs_scales^ `:` type($rhs_scales) `)`)?
    (`rhs_zeros` `(` $rhs_zeros^ `:` type($rhs_zeros) `)`)?
    attr-dict `:` type($lhs) `,` type($rhs) `->` type($result)
  }];
}

def Graph_AttentionOp : Graph_Op<"attention", [IsolatedFromAbove, SingleBlock]> {
  let summary = "softmax(body(queries times transposed keys, inputs...)) times values";
  let description = [{
    The queries are [batch..., n, d], the keys [batch..., m, d] and the values [batch..., m, e], all
    of one narrow float type. Along the last batch axis, `groups` adjacent heads of queries share one
    of keys and values. The result is [batch..., n, e], and may be `f32`.

    The body turns the products into scores, both [batch..., n, m] and `f32`. It holds elementwise
    ops, views of anything but the products, splats, `iota` and `dim_values`. With `zero_nan`, a row
    whose softmax is NaN has weights of zero. The weights may be rounded to the type of the values.
  }];
  let arguments = (ins Graph_Tensor:$queries, Graph_Tensor:$keys, Graph_Tensor:$values,
                       Variadic<Graph_Tensor>:$inputs, I64Attr:$groups, UnitAttr:$zero_nan);
  let regions = (region SizedRegion<1>:$body);
  let assemblyFormat = [{
    (`zero_nan` $zero_nan^)? $queries `,` $keys `,` $values `[` $inputs `]` `groups` $groups
    attr-dict `:` type($queries) `,` type($keys) `,` type($values) (`[` type($inputs)^ `]`)? `->`
    type($result) $body
  }];
}

def Graph_ConvOp : Graph_Op<"conv", [SameVariadicOperandSize]> {
  let summary = "Channels-last convolution over one to three spatial axes";
  let description = [{
    The input is [images, spatial..., channels], the filter [filters, window..., channels / groups]
    and the result [images, spatial..., filters]. The attributes have an entry per spatial axis, and
    `pads` are the leading ones: the result's type says how far the window slides over the zeros
    that follow the input. Types and `tf32` are as for matmul.

    E2M1 operands in one group may have a scale for each `block` of channels. Both kinds are
    matrices: `input_scales` are [pixels of all images, channels / block], and `filter_scales`
    [taps * channels / block, filters].
  }];
  let arguments = (ins Graph_Tensor:$input, Graph_Tensor:$filter,
                       Optional<Graph_Tensor>:$input_scales, Optional<Graph_Tensor>:$filter_scales,
                       DenseI64ArrayAttr:$strides, DenseI64ArrayAttr:$dilations,
                       DenseI64ArrayAttr:$pads, I64Attr:$groups, UnitAttr:$tf32,
                       DefaultValuedOptionalAttr<I64Attr, "0">:$block);
  let builders = [OpBuilder<
    (ins "::mlir::Type":$type, "::mlir::Value":$input, "::mlir::Value":$filter,
         "::llvm::ArrayRef<int64_t>":$strides, "::llvm::ArrayRef<int64_t>":$dilations,
         "::llvm::ArrayRef<int64_t>":$pads, "uint64_t":$groups, CArg<"bool", "false">:$tf32), [{
      build($_builder, $_state, type, input, filter, nullptr, nullptr,
            $_builder.getDenseI64ArrayAttr(strides), $_builder.getDenseI64ArrayAttr(dilations),
            $_builder.getDenseI64ArrayAttr(pads), $_builder.getI64IntegerAttr(groups),
            tf32 ? $_builder.getUnitAttr() : nullptr, nullptr);
    }]>];
  let assemblyFormat = [{
    (`tf32` $tf32^)? $input `,` $filter `strides` $strides `dilations` $dilations `pads` $pads
    `groups` $groups (`block` $block^)?
    (`input_scales` `(` $input_scales^ `:` type($input_scales) `)`)?
    (`filter_scales` `(` $filter_scales^ `:` type($filter_scales) `)`)?
    attr-dict `:` type($input) `,` type($filter) `->` type($result)
  }];
}

#endif
