// Hands each question about a schedule to the part of the target that knows the group's root.

#include "Chooser.h"

#include "ridgeline/Target/Roots/NormalizedOperand.h"
#include "ridgeline/Target/Roots/RowStatistics.h"
#include "ridgeline/Target/Roots/Storage.h"

using namespace mlir;
using namespace ridgeline;
using namespace ridgeline::selection;
using kernel::GroupOp;

Chooser::Chooser(GroupOp group, Problem problem, const Gpu &gpu)
    : group(group), problem(std::move(problem)), gpu(&gpu) {
  if (hasMainloop(group.getRoot()))
    if (Value rows = RowStatistics::find(findRoot(group)).rows)
      measuredLength = graph::getShape(rows).back().getTypical();
  if (std::optional<NormalizedOperand> operand = NormalizedOperand::find(findRoot(group)))
    computedRows = operand->describe();
}

FailureOr<Chooser> Chooser::create(GroupOp group, const Gpu &gpu) {
  auto make = [&](auto problem) -> FailureOr<Chooser> {
    if (failed(problem))
      return failure();
    return Chooser(group, std::move(*problem), gpu);
  };
  FailureOr<Domain> domain = Domain::get(group);
  if (failed(domain))
    return failure();
  if (isAttention(group.getRoot()))
    return make(getAttentionProblem(group));
  return hasMainloop(group.getRoot()) ? make(getMatmulProblem(group)) : make(std::move(domain));
}

std::vector<Candidate> Chooser::rank() const {
  std::vector<Candidate> candidates;
  auto add = [&](const auto &schedules) {
    for (const auto &schedule : schedules)
      candidates.push_back({schedule, price(schedule)});
  };
  if (const auto *domain = std::get_if<Domain>(&problem))
    add(listThreadSchedules(group, *domain));
  else if (const auto *matmul = std::get_if<MatmulProblem>(&problem))
    add(computedRows ? legalSchedules(*matmul, *computedRows, *gpu)
                     : legalSchedules(*matmul, *gpu));
  else
    add(legalSchedules(std::get<AttentionProblem>(problem), *gpu));
  llvm::stable_sort(candidates, [](const Candidate &lhs, const Candidate &rhs) {
    return lhs.cost.microseconds < rhs.cost.microseconds;
  });
  return candidates;
}

Cost Chooser::price(const Schedule &schedule) const {
  if (const auto *domain = std::get_if<Domain>(&problem))
    return ridgeline::price(group, *domain, std::get<ThreadSchedule>(schedule), *gpu);
  if (const auto *attention = std::get_if<AttentionProblem>(&problem))
    return ridgeline::price(*attention, std::get<AttentionSchedule>(schedule), *gpu);
  const auto &matmul = std::get<MatmulProblem>(problem);
  const auto &tiles = std::get<MatmulSchedule>(schedule);
  if (computedRows)
    return ridgeline::price(matmul, *computedRows, tiles, *gpu);
  Cost cost = ridgeline::price(matmul, tiles, *gpu);
  if (measuredLength > 0)
    cost.microseconds += getRowStatisticsMicroseconds(matmul, tiles, measuredLength, *gpu);
  return cost;
}

FailureOr<Schedule> Chooser::getForced() const {
  if (const auto *matmul = std::get_if<MatmulProblem>(&problem))
    return getMatmulSchedule(group, *matmul, *gpu);
  if (const auto *attention = std::get_if<AttentionProblem>(&problem))
    return getAttentionSchedule(group, *attention, *gpu);
  return getThreadSchedule(group, std::get<Domain>(problem));
}

DictionaryAttr Chooser::apply(const Schedule &schedule) const {
  std::visit([&](const auto &known) { setSchedule(group, known); }, schedule);
  return GroupOp(group).getScheduleAttr();
}

std::optional<std::string> Chooser::explainSlowness(const Schedule &schedule) const {
  const auto *matmul = std::get_if<MatmulProblem>(&problem);
  if (!matmul || (matmul->type == ElementType::F32 && !matmul->tf32) ||
      std::get<MatmulSchedule>(schedule).family != MatmulFamily::Fma)
    return std::nullopt;
  if (std::optional<std::string> refusal = explainRefusal(MatmulFamily::MmaSync, *matmul, *gpu))
    return "the tensor cores cannot be used: " + *refusal;
  return std::nullopt;
}
