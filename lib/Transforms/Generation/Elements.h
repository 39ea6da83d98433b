// Computes a decoder's values for all tokens at once, where `past` stands in a shape or an index.
//
// No tensor can have an extent for each token. So such a value is never built: each element that is
// wanted is pulled through the ops, until it comes down to positions and to tensors of fixed shape.
//
//   table[:past + 1][past]           becomes  gather table[positions]
//   iota [past + 1] > past - 128     becomes  iota [all keys] > positions - 128

#pragma once

#include "ridgeline/Dialect/Graph/Builder.h"

namespace ridgeline::generation {

/// A decoder's value in the step. Unless it is the same for all tokens, it has a leading axis.
struct Counterpart {
  mlir::Value value;
  bool isPerToken = false;
};

class ElementBuilder {
public:
  using Value = mlir::Value;
  using Coordinates = llvm::ArrayRef<Expr>;

  /// Where the builder's ops find their operands.
  struct Sources {
    /// For a value of fixed shape. Null after a diagnostic.
    std::function<Counterpart(Value)> get;
    std::function<Value()> getPositions;
  };

  /// Results are [tokens, extents...]. An extent that depends on `past` becomes `capacity`, and the
  /// elements beyond it mean nothing.
  ElementBuilder(graph::Builder &builder, Sources sources, const Expr &tokens, Coordinates extents,
                 int64_t capacity = 0);

  /// One for each of the extents. Coordinates are expressions over these and `past`.
  Coordinates getVariables() const { return variables; }
  Coordinates getShape() const { return shape; }

  /// These give null after a diagnostic. The second recomputes even a value of fixed shape.
  Value pull(Value value, Coordinates coordinates);
  Value pullThrough(mlir::Operation *op, Coordinates coordinates);

private:
  /// A coordinate that is an expression, or else data.
  struct Index {
    Expr expr;
    Value data = {};
  };

  Value read(Value value, llvm::ArrayRef<Index> indices);
  Value pullGather(graph::GatherOp op, Coordinates coordinates);
  Value pullConcat(graph::ConcatOp op, Coordinates coordinates);
  Value pullDimValues(graph::DimValuesOp op, Coordinates coordinates);
  /// With `isClamped`, an element that means nothing repeats the last one that does.
  Value emit(const Expr &expr, mlir::Type type, bool isClamped = false);
  Value emitSum(const Expr &expr, mlir::Type type, bool isClamped);
  Value emitAtom(const Atom &atom, mlir::Type type, bool isClamped);
  Value emitConstant(int64_t value, mlir::Type type);

  graph::Builder &builder;
  Sources sources;
  Exprs variables, shape;
  llvm::DenseMap<Value, llvm::SmallVector<std::pair<Exprs, Value>, 1>> pulled;
  /// Bounds the depth of the recursion, and the size of what it builds.
  int budget = 512;
};

inline bool hasFixedShape(mlir::Value value) {
  return mlir::cast<mlir::RankedTensorType>(value.getType()).hasStaticShape();
}

} // namespace ridgeline::generation
