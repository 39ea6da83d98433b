// Copies a decoder's ops into the step, with a leading axis for all that differs between tokens.

#pragma once

#include "Elements.h"

namespace ridgeline::generation {

class PerToken {
public:
  using Value = mlir::Value;

  /// `positions` and `rows` are the step's arguments.
  PerToken(mlir::OpBuilder &position, Value positions, Value rows)
      : position(position), positions(positions), rows(rows) {}

  /// `counterpart` has a leading axis.
  void define(Value value, Value counterpart) { counterparts[value] = {counterpart, true}; }
  /// Copies an op whose result has a fixed shape, once its operands of fixed shape are defined.
  /// With `forRows`, it is needed only for the tokens that `rows` lists.
  mlir::LogicalResult add(mlir::Operation *op, bool forRows);

  Counterpart get(Value value) const { return counterparts.at(value); }
  /// `value` for each of `count` tokens or rows.
  Value spread(graph::Builder &builder, Value value, const Expr &count) const;
  Expr getTokens() const { return graph::getShape(positions).front(); }
  Expr getRows() const { return graph::getShape(rows).front(); }

private:
  Value selectRows(graph::Builder &builder, Value perToken) const;
  Value copy(graph::Builder &builder, mlir::Operation *op, const Expr &count) const;
  Value copyMatmul(graph::Builder &builder, graph::MatmulOp op, const Expr &count) const;
  Value copyGather(graph::Builder &builder, graph::GatherOp op, const Expr &count) const;

  mlir::OpBuilder &position;
  Value positions, rows;
  llvm::DenseMap<Value, Counterpart> counterparts;
};

/// Whether `op` has `past` in an operand's shape or in an attribute.
bool usesPast(mlir::Operation *op);

} // namespace ridgeline::generation
