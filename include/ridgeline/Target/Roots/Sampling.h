// The schedules of a sample root, and their price.

#pragma once

#include "ridgeline/Dialect/Graph/Generation.h"
#include "ridgeline/Target/Roots/Schedules.h"

namespace ridgeline {

/// The longest row that has a schedule.
inline constexpr int64_t maxSampleLength = 1 << 19;

/// `threadsPerRow` are those of all the blocks of a row, at the typical number of rows. `lanes`
/// depends on the length of the rows alone, so every schedule gives the same result.
llvm::SmallVector<ThreadSchedule> listSampleSchedules(graph::SampleOp op);

Expr getSampleGrid(graph::SampleOp op, const ThreadSchedule &schedule);

Cost priceSample(kernel::GroupOp group, const Domain &domain, const ThreadSchedule &schedule,
                 const Gpu &gpu);

} // namespace ridgeline
