// A model with wide dimensions is compiled several times, as functions that differ only in the
// typical values of their symbols. Each is correct over the whole range, so the choice among them
// at run time affects speed alone.

#pragma once

#include "ridgeline/Dialect/Graph/Graph.h"

namespace ridgeline::graph {

/// On each variant, as a function or an entry point: an expression for the size of the work.
inline constexpr llvm::StringLiteral variantSizeAttrName = "graph.variant_size";
/// Beside it: the greatest size for which the variant runs, unless one with a lower limit does.
inline constexpr llvm::StringLiteral variantLimitAttrName = "graph.variant_limit";
/// On a proposed variant: its size is the least at which some symbol that follows the size is at
/// its maximum, as when a full batch decodes. Such a limit is chosen to be run at.
inline constexpr llvm::StringLiteral variantBendAttrName = "graph.variant_bend";

/// Null if `model` is not a variant.
inline ExprAttr getVariantSize(mlir::Operation *model) {
  return model->getAttrOfType<ExprAttr>(variantSizeAttrName);
}

inline int64_t getVariantLimit(mlir::Operation *model) {
  auto limit = model->getAttrOfType<mlir::IntegerAttr>(variantLimitAttrName);
  return limit ? limit.getInt() : INT64_MAX;
}

/// The distinct symbols of `expr`, in the order in which they appear.
llvm::SmallVector<Symbol> getSymbols(const Expr &expr);
/// The same for the shapes of some tensor types. Those of a variant's inputs are its *point*.
llvm::SmallVector<Symbol> getSymbols(mlir::TypeRange tensors);

/// `symbol`, with the nearest typical value to `value` that its range and its divisor allow.
Symbol withTypical(Symbol symbol, double value);

/// The point `share` of the way between two that have the same symbols, on a logarithmic scale.
llvm::SmallVector<Symbol> interpolate(llvm::ArrayRef<Symbol> from, llvm::ArrayRef<Symbol> to,
                                      double share);

/// `expr`, with each of `symbols` in place of the symbol of the same name.
Expr replaceSymbols(const Expr &expr, llvm::ArrayRef<Symbol> symbols);

/// The same for every type and attribute in `root`.
void replaceSymbols(mlir::Operation *root, llvm::ArrayRef<Symbol> symbols);

} // namespace ridgeline::graph
