// How an attention root sees its operands and its score function, and its schedule as an attribute.

#pragma once

#include "ridgeline/Dialect/Graph/IndexMaps.h"
#include "ridgeline/Dialect/Kernel/Kernel.h"
#include "ridgeline/Target/Attention.h"

namespace ridgeline {

inline bool isAttention(std::optional<kernel::RootKind> root) {
  return root == kernel::RootKind::Attention || root == kernel::RootKind::PagedAttention;
}

// Below, `attention` is a `graph.attention` or a `graph.paged_attention`. Both have the queries,
// keys and values as their first operands, and the inputs of their bodies as their last.

inline mlir::Block &getScoreBody(mlir::Operation *attention) {
  return attention->getRegion(0).front();
}
inline mlir::OperandRange getScoreInputs(mlir::Operation *attention) {
  return attention->getOperands().take_back(getScoreBody(attention).getNumArguments() - 1);
}

/// What can be proved about the body of an attention op.
struct ScoreFunction {
  /// The body gives `scale` times `unscaled`. The mainloop applies a positive scale for free.
  mlir::Value unscaled;
  float scale = 1;
  /// Of `unscaled`. Paged attention has none, since its body never sees the later keys.
  std::optional<Diagonal> diagonal;
  /// The comparison that draws the diagonal, and its value up to there.
  mlir::Value comparison;
  bool holdsWhereVisible = false;
  ScoreWork work;
};

ScoreFunction analyzeScores(mlir::Operation *attention);

/// Whether a mainloop can read queries, keys or values that are laid out so.
bool suitsAttention(mlir::Operation *attention, mlir::Value operand,
                    const std::optional<graph::ViewLayout> &layout);

/// The problem that the attention root of `group` solves. Fails, with a diagnostic, if no mainloop
/// can read its operands.
mlir::FailureOr<AttentionProblem> getAttentionProblem(kernel::GroupOp group);

void setSchedule(kernel::GroupOp group, const AttentionSchedule &schedule);

/// The schedule that `group` carries. Fails, with a diagnostic, if it is absent or not legal.
mlir::FailureOr<AttentionSchedule>
getAttentionSchedule(kernel::GroupOp group, const AttentionProblem &problem, const Gpu &gpu);

} // namespace ridgeline
