#include <algorithm>
#include <bit>

#include "ops/backends.hpp"
#include "ops/cuda/jobs.hpp"
#include "ops/cuda/queue.hpp"

namespace winnow::ops::gpu {
namespace {

bool fits_small_kernel(const Broadcast& broadcast) {
  return broadcast.rows <= 256 && broadcast.width <= kMaxBlock && broadcast.out != broadcast.x;
}

}  // namespace

void masked_row_broadcast(const Place& place, const Broadcast& broadcast) {
  const std::int64_t row_bytes = broadcast.width * broadcast.element_bytes;
  const std::uintptr_t offsets = reinterpret_cast<std::uintptr_t>(broadcast.x) |
                                 reinterpret_cast<std::uintptr_t>(broadcast.out) | row_bytes;
  const auto* mask = reinterpret_cast<const unsigned char*>(broadcast.mask);
  // An element that is too large or misaligned for one load moves as several units.
  const unsigned unit_bytes = 1U << std::countr_zero(offsets | broadcast.element_bytes | 8);
  if (static_cast<int>(unit_bytes) == broadcast.element_bytes && fits_small_kernel(broadcast)) {
    const void* row = static_cast<const char*>(broadcast.x) + broadcast.row * row_bytes;
    return Queue(place).launch(Image::Broadcast, "masked_row_broadcast_small_" + std::to_string(unit_bytes),
                               {broadcast.rows}, {broadcast.width},
                               SmallBroadcastJob{broadcast.x, row, mask, broadcast.out});
  }

  const unsigned vector_bytes = offsets % 16 == 0 ? 16 : unit_bytes;
  const std::int64_t vectors = row_bytes / vector_bytes;
  const std::int64_t row_groups = divide_up(broadcast.rows, kBroadcastRows);

  Extent block{std::min<std::int64_t>(vectors, kMaxBlock)};
  block.y = std::min(kMaxBlock / block.x, row_groups);
  const BroadcastJob job{.x = broadcast.x,
                         .out = broadcast.out,
                         .mask = mask,
                         .rows = broadcast.rows,
                         .vectors = vectors,
                         .row = broadcast.row,
                         .column_blocks = static_cast<unsigned>(divide_up(vectors, block.x)),
                         .units_log2 = std::countr_zero(broadcast.element_bytes / unit_bytes)};
  Queue(place).launch(
      Image::Broadcast,
      "masked_row_broadcast_" + std::to_string(unit_bytes) + "_" + std::to_string(vector_bytes),
      {job.column_blocks * divide_up(row_groups, block.y)}, block, job);
}

}  // namespace winnow::ops::gpu
