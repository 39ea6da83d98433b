// The best schedules of a model at its typical dimensions, and what they would take at others.

#pragma once

#include "Chooser.h"

#include "mlir/Dialect/Func/IR/FuncOps.h"
#include "mlir/IR/OwningOpRef.h"

namespace ridgeline::selection {

class Quote {
public:
  /// Fails, with a diagnostic, if a group of `model` cannot run as it stands.
  static mlir::FailureOr<Quote> create(mlir::func::FuncOp model, const Gpu &gpu);

  double getMicroseconds() const { return microseconds; }
  /// The time of the same schedules if the symbols had the typical values of `point`.
  mlir::FailureOr<double> priceAt(llvm::ArrayRef<Symbol> point);

private:
  Quote(mlir::func::FuncOp model, const Gpu &gpu);

  /// A copy of the model with one of each set of equal groups, so that equal layers are priced
  /// once.
  mlir::OwningOpRef<mlir::func::FuncOp> distinct;
  /// For each of those: how many it stands for, and its schedule.
  std::vector<double> counts;
  std::vector<Schedule> schedules;
  double microseconds = 0;
  const Gpu *gpu;
};

} // namespace ridgeline::selection
