// What a matmul's kernel does ahead of its mainloop: prefetching weights, and normalising rows.

#pragma once

#include "KernelBuilder.h"

#include "ridgeline/Dialect/Graph/IndexMaps.h"
#include "ridgeline/Target/Prefetch.h"
#include "ridgeline/Target/Roots/Domain.h"
#include "ridgeline/Target/Roots/NormalizedOperand.h"

namespace ridgeline::tiling {

/// Puts them at the start of the function, to which nothing may be added afterwards.
void buildPrefetches(KernelBuilder &builder, kernel::GroupOp group, const MatmulProblem &problem,
                     const Prefetcher &prefetcher);

/// The `rl::MeasuredRows` for a matrix that lies in the group's argument `base`.
mlir::Value buildMeasuredRows(KernelBuilder &builder, mlir::Value base,
                              const graph::ViewLayout &layout, const Expr &length, bool centered);

/// The closure that gives adjacent elements of the left operand, from the moments of their row.
mlir::Value buildRowFunction(KernelBuilder &builder, kernel::GroupOp group, const Domain &domain,
                             const NormalizedOperand &operand);

/// The `rl::ComputedRows` of an `rl::RowBuffer` and that closure.
mlir::Value buildComputedRows(KernelBuilder &builder, const NormalizedOperand &operand,
                              mlir::Value buffer, mlir::Value function);

} // namespace ridgeline::tiling
