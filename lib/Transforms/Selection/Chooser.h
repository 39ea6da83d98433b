// One view of the schedules of a group, whatever its root.

#pragma once

#include "ridgeline/Target/ComputedRows.h"
#include "ridgeline/Target/Roots/AttentionRoot.h"
#include "ridgeline/Target/Roots/Schedules.h"

#include <variant>

namespace ridgeline::selection {

using Schedule = std::variant<ThreadSchedule, MatmulSchedule, AttentionSchedule>;

struct Candidate {
  Schedule schedule;
  Cost cost;
};

class Chooser {
public:
  /// Fails, with a diagnostic, if the root cannot run as the group stands.
  static mlir::FailureOr<Chooser> create(kernel::GroupOp group, const Gpu &gpu);

  /// Every legal schedule, the cheapest first. Never empty.
  std::vector<Candidate> rank() const;

  /// The schedule may also be one that was chosen for other typical dimensions.
  Cost price(const Schedule &schedule) const;

  /// The schedule that the group carries. Fails, with a diagnostic, if it is not legal.
  mlir::FailureOr<Schedule> getForced() const;

  /// Gives the group `schedule`, and returns it as the attribute that it became.
  mlir::DictionaryAttr apply(const Schedule &schedule) const;

  /// Why `schedule` is of a slow family, if it is.
  std::optional<std::string> explainSlowness(const Schedule &schedule) const;

private:
  using Problem = std::variant<Domain, MatmulProblem, AttentionProblem>;
  Chooser(kernel::GroupOp group, Problem problem, const Gpu &gpu);

  kernel::GroupOp group;
  Problem problem;
  const Gpu *gpu;
  /// Of the rows whose statistics a matmul computes, or 0.
  int64_t measuredLength = 0;
  /// Of a matmul that computes its left operand.
  std::optional<ComputedRows> computedRows;
};

} // namespace ridgeline::selection
