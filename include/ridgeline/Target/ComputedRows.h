// Matmuls whose left operand is a function of normalised rows, which every block computes for
// itself in shared memory. That saves the norm's launch, and pays only for a few rows.

#pragma once

#include "ridgeline/Target/Mainloop.h"

namespace ridgeline {

/// Goes with a problem that has no batch, and whose operand A is described as a dense matrix.
struct ComputedRows {
  /// A thread computes this many adjacent elements. The depth is a constant multiple of it.
  static constexpr int lanes = 8;

  /// Of the rows that are normalised, which are in memory.
  ElementType sourceType = ElementType::F16;
  bool centered = false;
  /// Roughly how many instructions an element takes once its row is measured.
  double instructions = 0;
};

/// Those of the problem's schedules whose mainloop can read such rows, and has room for them.
std::vector<MatmulSchedule> legalSchedules(const MatmulProblem &problem, const ComputedRows &rows,
                                           const Gpu &gpu);

Cost price(const MatmulProblem &problem, const ComputedRows &rows, const MatmulSchedule &schedule,
           const Gpu &gpu);

/// Turns the call for a problem in memory into that for computed rows. In place of operand A it
/// then has an `rl::RowBuffer`, which the kernel must wrap in an `rl::ComputedRows`.
void describeComputedRows(const MatmulProblem &problem, const MatmulSchedule &schedule,
                          const Gpu &gpu, MainloopCall &call);

/// The position of operand A among a call's arguments.
inline constexpr size_t computedRowsArgument = 1;

} // namespace ridgeline
