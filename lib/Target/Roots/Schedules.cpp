// Converts schedules to and from attributes.

#include "ridgeline/Target/Roots/Schedules.h"

#include "ridgeline/Target/Roots/NormalizedOperand.h"

using namespace mlir;
using namespace ridgeline;
using kernel::GroupOp;
using kernel::RootKind;

namespace {
struct ThreadField {
  StringRef name;
  int64_t ThreadSchedule::*member;
  /// Whether the attribute leaves the field out when it has its default value.
  bool isOptional = false;
};
} // namespace

static SmallVector<ThreadField> getFields(GroupOp group) {
  if (group.getRoot() == RootKind::Custom)
    return {{"threads", &ThreadSchedule::threads}};
  SmallVector<ThreadField> fields = {{"lanes", &ThreadSchedule::lanes},
                                     {"threads", &ThreadSchedule::threads}};
  if (group.getRoot() == RootKind::Row)
    fields.append(
        {{"threads_per_row", &ThreadSchedule::threadsPerRow}, {"chunks", &ThreadSchedule::chunks}});
  else if (ordersRows(group.getRoot()))
    fields.append({{"threads_per_row", &ThreadSchedule::threadsPerRow, /*isOptional=*/true},
                   {"threads_per_column", &ThreadSchedule::threadsPerColumn, /*isOptional=*/true}});
  else if (group.getRoot() == RootKind::Sample)
    fields.push_back({"threads_per_row", &ThreadSchedule::threadsPerRow});
  else if (group.getRoot() == RootKind::Column)
    fields.push_back({"threads_per_column", &ThreadSchedule::threadsPerColumn});
  else
    fields.append({{"pixels", &ThreadSchedule::pixels, /*isOptional=*/true},
                   {"tile_read", &ThreadSchedule::tileRead, /*isOptional=*/true},
                   {"tile_written", &ThreadSchedule::tileWritten, /*isOptional=*/true}});
  return fields;
}

void ridgeline::setSchedule(GroupOp group, const ThreadSchedule &schedule) {
  Builder builder(group);
  NamedAttrList attributes;
  for (auto [name, field, isOptional] : getFields(group))
    if (!isOptional || schedule.*field != ThreadSchedule().*field)
      attributes.set(name, builder.getI64IntegerAttr(schedule.*field));
  group.setScheduleAttr(attributes.getDictionary(group.getContext()));
}

DictionaryAttr ridgeline::toAttribute(ArrayRef<ScheduleField> fields, MLIRContext *context) {
  Builder builder(context);
  NamedAttrList attributes;
  for (const ScheduleField &field : fields) {
    if (const auto *text = std::get_if<std::string>(&field.value))
      attributes.set(field.name, builder.getStringAttr(*text));
    else
      attributes.set(field.name, builder.getI64IntegerAttr(std::get<int64_t>(field.value)));
  }
  return attributes.getDictionary(context);
}

void ridgeline::setSchedule(GroupOp group, const MatmulSchedule &schedule) {
  group.setScheduleAttr(toAttribute(schedule.toFields(), group.getContext()));
}

FailureOr<ThreadSchedule> ridgeline::getThreadSchedule(GroupOp group, const Domain &domain) {
  ThreadSchedule schedule;
  for (auto [name, field, isOptional] : getFields(group)) {
    auto value = group.getSchedule() ? group.getScheduleAttr().getAs<IntegerAttr>(name) : nullptr;
    if (value)
      schedule.*field = value.getInt();
    else if (!isOptional)
      return group.emitOpError("needs a schedule with the field ") << name;
  }
  if (!llvm::is_contained(listThreadSchedules(group, domain), schedule))
    return group.emitOpError("has a schedule that is not legal for its root");
  return schedule;
}

FailureOr<MatmulSchedule> ridgeline::getMatmulSchedule(GroupOp group, const MatmulProblem &problem,
                                                       const Gpu &gpu) {
  std::vector<ScheduleField> fields;
  for (NamedAttribute field :
       group.getSchedule().value_or(DictionaryAttr::get(group.getContext()))) {
    if (auto text = dyn_cast<StringAttr>(field.getValue()))
      fields.push_back({field.getName().str(), text.str()});
    else if (auto number = dyn_cast<IntegerAttr>(field.getValue()))
      fields.push_back({field.getName().str(), number.getInt()});
  }
  llvm::Expected<MatmulSchedule> schedule = MatmulSchedule::fromFields(fields);
  if (!schedule)
    return group.emitOpError("needs a schedule: ") << llvm::toString(schedule.takeError());
  if (!isLegal(problem, *schedule, gpu))
    return group.emitOpError("has a schedule that is not legal for its root: ")
           << explainRefusal(schedule->family, problem, gpu).value_or(schedule->toString());
  if (std::optional<NormalizedOperand> operand = NormalizedOperand::find(findRoot(group));
      operand && !llvm::is_contained(legalSchedules(problem, operand->describe(), gpu), *schedule))
    return group.emitOpError("has a schedule that cannot compute its left operand: ")
           << schedule->toString();
  return *schedule;
}

const Gpu *ridgeline::findGpu(StringRef name, Operation *op) {
  llvm::Expected<const Gpu &> gpu = findGpu(name);
  if (gpu)
    return &*gpu;
  emitError(op->getLoc()) << llvm::toString(gpu.takeError());
  return nullptr;
}
