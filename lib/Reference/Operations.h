// The graph ops that are not mere views, as functions of host tensors.
//
// Those that do arithmetic give a result of a compute type, which the interpreter rounds.

#pragma once

#include "Products.h"
#include "ridgeline/Dialect/Graph/Graph.h"

#include "llvm/Support/Error.h"

namespace ridgeline::reference {

Tensor evaluateUnary(graph::UnaryKind kind, const Tensor &input);
Tensor evaluateBinary(graph::BinaryKind kind, const Tensor &lhs, const Tensor &rhs);
Tensor evaluateCompare(graph::CompareKind kind, const Tensor &lhs, const Tensor &rhs);
Tensor evaluateSelect(const Tensor &condition, const Tensor &onTrue, const Tensor &onFalse);
/// `operands` are the input, the scale and any zero point.
Tensor evaluateQuantize(llvm::ArrayRef<Tensor> operands, ElementType type);
Tensor evaluateDequantize(llvm::ArrayRef<Tensor> operands);

Tensor evaluateIota(int64_t axis, Integers shape);
Tensor evaluateConcat(llvm::ArrayRef<Tensor> inputs, int64_t axis, Integers shape);
Tensor evaluatePad(const Tensor &input, const Tensor &fill, Integers low, Integers shape);
llvm::Expected<Tensor> evaluateGather(const Tensor &input, llvm::ArrayRef<Tensor> indices,
                                      Integers axisMap, Integers shape);

Tensor evaluateReduce(graph::ReduceKind kind, const Tensor &input, Integers axes, Integers shape);
Tensor evaluatePool(graph::ReduceKind kind, const Tensor &input, const Window &window,
                    Integers shape);
/// An operand of a matmul with its block scales applied. `zeros` may be null.
Tensor applyBlocks(const Tensor &operand, const Tensor &scales, const Tensor *zeros, int64_t axis,
                   int64_t block);
Tensor evaluateSoftmax(const Tensor &input, bool log);
Tensor evaluateNorm(const Tensor &input, double epsilon, bool centered);

/// `keys` may be null.
Tensor evaluateScan(graph::ReduceKind kind, const Tensor &input, const Tensor *keys);
Tensor evaluateSort(const Tensor &input, bool descending, Integers shape);
Tensor evaluateSearch(const Tensor &sorted, const Tensor &values);
Tensor evaluateSuppress(const Tensor &boxes, const Tensor &counts, const Tensor &thresholds,
                        Integers shape);
/// `operands` are those of `graph.sample`.
Tensor evaluateSample(llvm::ArrayRef<Tensor> operands);

} // namespace ridgeline::reference
