#include "ops/cuda/jobs.hpp"
#include "ops/cuda/vectors.cuh"

namespace winnow::ops::gpu {
namespace {

// A thread keeps one column of vectors through a few rows. No load depends on another, so a small problem
// waits for memory only once.
template <typename Unit, int N>
__device__ void broadcast_row(const BroadcastJob& job) {
  using Units = Vector<Unit, N>;
  using Bits = Word<sizeof(Units)>;
  const std::int64_t column = std::int64_t{blockIdx.x % job.column_blocks} * blockDim.x + threadIdx.x;
  const std::int64_t first =
      (std::int64_t{blockIdx.x / job.column_blocks} * blockDim.y + threadIdx.y) * kBroadcastRows;
  if (column >= job.vectors || first >= job.rows) return;

  const Bits* x = static_cast<const Bits*>(job.x) + column;
  Units rows[kBroadcastRows];
#pragma unroll
  for (int i = 0; i < kBroadcastRows; ++i)
    rows[i] = same_bits<Units>(x[min(first + i, job.rows - 1) * job.vectors]);
  const auto replacement = same_bits<Units>(x[job.row * job.vectors]);
  const unsigned char* mask = job.mask + (column * N >> job.units_log2);
#pragma unroll
  for (int unit = 0; unit < N; ++unit) {
    const bool replaces = __ldg(mask + (unit >> job.units_log2)) != 0;
#pragma unroll
    for (Units& row : rows) row.at[unit] = replaces ? replacement.at[unit] : row.at[unit];
  }
#pragma unroll
  for (int i = 0; i < kBroadcastRows; ++i) {
    // In place, other threads are reading the row that is broadcast.
    if (first + i < job.rows && (first + i != job.row || job.out != job.x)) {
      static_cast<Bits*>(job.out)[(first + i) * job.vectors + column] = same_bits<Bits>(rows[i]);
    }
  }
}

// A block for each row.
template <typename Element>
__device__ void broadcast_small(const SmallBroadcastJob& job) {
  const unsigned at = blockIdx.x * blockDim.x + threadIdx.x;
  const Element own = __ldg(static_cast<const Element*>(job.x) + at);
  const Element replacement = __ldg(static_cast<const Element*>(job.row) + threadIdx.x);
  // Given a condition instead, the compiler waits for the mask before it loads the replacement.
  const auto kept = static_cast<Element>((__ldg(job.mask + threadIdx.x) - 1) >> 8);
  static_cast<Element*>(job.out)[at] = (own & kept) | (replacement & ~kept);
}

}  // namespace

// The names end in the bytes of a unit and the bytes of one load.
#define WINNOW_KERNEL(Unit, unit_bytes, bytes)                                                     \
  extern "C" __global__ void masked_row_broadcast_##unit_bytes##_##bytes(const BroadcastJob job) { \
    broadcast_row<Unit, bytes / unit_bytes>(job);                                                  \
  }

#define WINNOW_KERNELS(Unit, bytes)                                                            \
  WINNOW_KERNEL(Unit, bytes, bytes)                                                            \
  WINNOW_KERNEL(Unit, bytes, 16)                                                               \
  extern "C" __global__ void masked_row_broadcast_small_##bytes(const SmallBroadcastJob job) { \
    broadcast_small<Unit>(job);                                                                \
  }

WINNOW_KERNELS(std::uint8_t, 1)
WINNOW_KERNELS(std::uint16_t, 2)
WINNOW_KERNELS(std::uint32_t, 4)
WINNOW_KERNELS(std::uint64_t, 8)

}  // namespace winnow::ops::gpu
