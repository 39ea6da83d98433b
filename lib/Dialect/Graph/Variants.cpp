// Replaces symbols in expressions, and in the attributes and types that hold them.

#include "ridgeline/Dialect/Graph/Variants.h"

#include "mlir/IR/AttrTypeSubElements.h"

#include <cmath>

using namespace mlir;
using namespace ridgeline;

static void addSymbols(const Expr &expr, SmallVector<Symbol> &symbols) {
  expr.forEachLeaf([&](const Atom &leaf) {
    if (leaf.kind == Atom::Kind::Symbol && !llvm::is_contained(symbols, leaf.symbol))
      symbols.push_back(leaf.symbol);
  });
}

SmallVector<Symbol> graph::getSymbols(const Expr &expr) {
  SmallVector<Symbol> symbols;
  addSymbols(expr, symbols);
  return symbols;
}

SmallVector<Symbol> graph::getSymbols(TypeRange tensors) {
  SmallVector<Symbol> symbols;
  for (Type tensor : tensors)
    for (const Expr &extent : getShape(tensor))
      addSymbols(extent, symbols);
  return symbols;
}

Symbol graph::withTypical(Symbol symbol, double value) {
  double steps = std::max(value / double(symbol.divisor), 1.0);
  symbol.typical =
      value < double(symbol.max)
          ? std::clamp<int64_t>(std::llround(steps) * symbol.divisor, symbol.min, symbol.max)
          : symbol.max;
  return symbol;
}

SmallVector<Symbol> graph::interpolate(ArrayRef<Symbol> from, ArrayRef<Symbol> to, double share) {
  auto getValue = [](const Symbol &symbol) {
    return double(std::max(symbol.typical, symbol.divisor));
  };
  SmallVector<Symbol> point;
  for (auto [start, end] : llvm::zip_equal(from, to))
    point.push_back(start == end
                        ? start
                        : withTypical(start, getValue(start) *
                                                 std::pow(getValue(end) / getValue(start), share)));
  return point;
}

Expr graph::replaceSymbols(const Expr &expr, ArrayRef<Symbol> symbols) {
  return expr.substitute([&](const Atom &leaf) -> std::optional<Expr> {
    for (const Symbol &symbol : symbols)
      if (leaf.kind == Atom::Kind::Symbol && leaf.symbol.name == symbol.name)
        return Expr::symbol(symbol);
    return std::nullopt;
  });
}

void graph::replaceSymbols(Operation *root, ArrayRef<Symbol> symbols) {
  AttrTypeReplacer replacer;
  replacer.addReplacement([&](ExprAttr expr) {
    return std::pair(ExprAttr::get(expr.getContext(), replaceSymbols(expr.getValue(), symbols)),
                     WalkResult::skip());
  });
  replacer.addReplacement([&](DimsAttr dims) {
    Exprs values;
    for (const Expr &value : dims.getValues())
      values.push_back(replaceSymbols(value, symbols));
    return std::pair(DimsAttr::get(dims.getContext(), values), WalkResult::skip());
  });
  replacer.recursivelyReplaceElementsIn(root, /*replaceAttrs=*/true, /*replaceLocs=*/false,
                                        /*replaceTypes=*/true);
}
