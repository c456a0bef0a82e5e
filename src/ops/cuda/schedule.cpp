#include "ops/cuda/schedule.hpp"

#include <algorithm>
#include <stdexcept>

#include "ops/backends.hpp"

namespace winnow::ops::gpu {
namespace {

// A block's teams wait for the slowest, so a short row is near the mean. And the larger the graph, the longer
// one row or piece may take without being the last to finish.
Schedule size_schedule(const Graph& graph) {
  const std::int64_t edges = graph.col_idx.count;
  Schedule schedule{};
  const std::int64_t twice_the_mean = 2 * edges / std::max<std::int64_t>(row_count(graph), 1);
  schedule.short_row = std::clamp<std::int64_t>(std::min(twice_the_mean, edges / 32768), 32, 1024);
  schedule.piece_edges = std::max<std::int64_t>(edges / 8192, 512);
  // A row that is split has more than half of piece_edges for each of its parts.
  schedule.part_capacity = 2 * divide_up(edges, schedule.piece_edges);
  schedule.piece_capacity = std::min(row_count(graph), edges / schedule.short_row) + schedule.part_capacity;
  return schedule;
}

Fault read_fault(const Queue& queue, const Indices& indices, bool in_row_ptr, unsigned long long complement) {
  const auto position = static_cast<std::int64_t>(~complement);
  std::int64_t wide = 0;
  std::int32_t narrow = 0;
  if (indices.is_64_bit) {
    queue.read(&wide, static_cast<const std::int64_t*>(indices.data) + position, sizeof wide);
  } else {
    queue.read(&narrow, static_cast<const std::int32_t*>(indices.data) + position, sizeof narrow);
  }
  return {in_row_ptr, position, indices.is_64_bit ? wide : narrow};
}

}  // namespace

std::size_t plan_bytes(const Graph& graph) {
  const Schedule sizes = size_schedule(graph);
  return sizeof(Tally) + (sizes.piece_capacity + sizes.part_capacity) * sizeof(Piece) +
         sizes.part_capacity * sizeof(std::int64_t);
}

Schedule lay_out_schedule(const Graph& graph, const void* memory) {
  Schedule schedule = size_schedule(graph);
  if (memory == nullptr) return schedule;
  schedule.tally = static_cast<Tally*>(const_cast<void*>(memory));
  schedule.pieces = reinterpret_cast<Piece*>(schedule.tally + 1);
  schedule.merges = schedule.pieces + schedule.piece_capacity;
  schedule.part_numbers = reinterpret_cast<std::int64_t*>(schedule.merges + schedule.part_capacity);
  return schedule;
}

void fill_schedule(const Queue& queue, const ScheduleJob& job) {
  queue.clear(job.schedule.tally, sizeof(Tally));
  const std::int64_t items = std::max(job.graph.row_ptr.count, job.validates ? job.graph.col_idx.count : 0);
  queue.launch_over(Image::Graph, "csr_schedule", items, job);
}

CheckedPlan make_plan(const Place& place, const Graph& graph, void* memory) {
  const Queue queue(place);
  if (queue.is_capturing()) {
    throw std::invalid_argument(
        "a graph cannot be validated during CUDA graph capture; make a plan beforehand");
  }
  const Schedule schedule = lay_out_schedule(graph, memory);
  fill_schedule(queue, {graph, schedule, true});
  Tally tally{};
  queue.read(&tally, schedule.tally, sizeof tally);
  if (tally.bad_offset != 0) return {{}, read_fault(queue, graph.row_ptr, true, tally.bad_offset)};
  if (tally.bad_edge != 0) return {{}, read_fault(queue, graph.col_idx, false, tally.bad_edge)};
  return {{memory, static_cast<std::int64_t>(tally.pieces), static_cast<std::int64_t>(tally.parts),
           static_cast<std::int64_t>(tally.merges)}};
}

}  // namespace winnow::ops::gpu
