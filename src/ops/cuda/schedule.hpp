#pragma once

#include "ops/cuda/jobs.hpp"
#include "ops/cuda/queue.hpp"

namespace winnow::ops::gpu {

// Where the lists lie in plan_bytes() of `memory`. It depends only on the graph's sizes.
Schedule lay_out_schedule(const Graph& graph, const void* memory);

void fill_schedule(const Queue& queue, const ScheduleJob& job);

}  // namespace winnow::ops::gpu
