// The forward pass. jobs.hpp explains how the work is divided.
#include "ops/cuda/jobs.hpp"
#include "ops/cuda/vectors.cuh"

namespace winnow::ops::gpu {
namespace {

using std::int64_t;

template <typename T, int N>
struct RunningMax {
  using Element = T;
  using Values = Vector<T, N>;
  static constexpr int kCount = N;
  static constexpr int kLoadsInFlight = 8;

  Values values;

  __device__ void take(const Values& next, int /*position*/) { values = larger(values, next); }
  __device__ void join(const RunningMax& other) { values = larger(values, other.values); }
};

// Positions start at 0: if nothing beats minus infinity, the first edge has won.
template <typename T, int N>
struct RunningArgmax {
  using Element = T;
  using Values = Vector<T, N>;
  static constexpr int kCount = N;
  static constexpr int kLoadsInFlight = 4;

  Values values;
  int positions[N];

  __device__ void take(const Values& next, int position) {
#pragma unroll
    for (int i = 0; i < N; ++i) {
      if (beats(next.at[i], values.at[i])) values.at[i] = next.at[i], positions[i] = position;
    }
  }

  __device__ void join(const RunningArgmax& other) {
#pragma unroll
    for (int i = 0; i < N; ++i) {
      const T theirs = other.values.at[i];
      if (other.positions[i] < positions[i] ? !beats(values.at[i], theirs) : beats(theirs, values.at[i])) {
        values.at[i] = theirs, positions[i] = other.positions[i];
      }
    }
  }
};

// The maximum over edges slot, slot + slots and so on, of the `length` that start at `begin`.
template <typename Running>
__device__ Running scan(const MaxJob& job, int64_t begin, int length, int slot, int slots, int64_t column) {
  using T = typename Running::Element;
  using Values = typename Running::Values;
  constexpr int kLoads = Running::kLoadsInFlight;
  // The low word of a valid index is all of it, so both types of index share this code.
  const int shift = job.graph.col_idx.is_64_bit ? 1 : 0;
  const unsigned* indices = static_cast<const unsigned*>(job.graph.col_idx.data) + ((begin + slot) << shift);
  const unsigned step = slots << shift;
  const auto last_source = static_cast<unsigned>(job.graph.sources - 1);
  const char* features = job.features + column * sizeof(T);
  const Values lowest = filled<T, Running::kCount>(minus_infinity<T>());

  Running best{lowest};
#pragma unroll 1
  for (int first = slot; first < length; first += kLoads * slots, indices += kLoads * step) {
    // A turn past the end repeats the first edge. That load hits in L1, and costs less than a branch.
    unsigned sources[kLoads];
#pragma unroll
    for (int i = 0; i < kLoads; ++i)
      sources[i] = __ldg(indices + (first + i * slots < length ? i * step : 0));
    Values loaded[kLoads];
#pragma unroll
    for (int i = 0; i < kLoads; ++i) {
      loaded[i] = load_read_only<Values>(features + min(sources[i], last_source) * job.stride_bytes);
    }
#pragma unroll
    for (int i = 0; i < kLoads; ++i) best.take(loaded[i], first + i * slots);
  }
  return best;
}

// Leaves each team's result with its first slot. The whole block must call it, with the same `team`.
template <typename Running>
__device__ void join_slots(Running& best, int lanes, int team) {
  __shared__ Running of_thread[1 << kBlockLog2];
#pragma unroll 1
  for (int distance = lanes; distance < min(team, kWarp); distance *= 2)
    best.join(shuffled_down(best, distance));
  if (team <= kWarp) return;
  of_thread[threadIdx.x] = best;
  __syncthreads();
  if (static_cast<int>(threadIdx.x & (team - 1)) < lanes) {
#pragma unroll 1
    for (int other = kWarp; other < team; other += kWarp) best.join(of_thread[threadIdx.x + other]);
  }
  __syncthreads();
}

template <typename Running>
__device__ void write(const MaxJob& job, const Piece& piece, int64_t column, const Running& best) {
  using T = typename Running::Element;
  const bool is_part = piece.part >= 0;
  const bool is_empty = piece.begin == piece.end;
  const int64_t at = (is_part ? piece.part : piece.row) * job.width + column;
  T empty;
  memcpy(&empty, &job.empty_bits, sizeof empty);
  store_streaming(static_cast<T*>(is_part ? job.part_values : job.values) + at,
                  is_empty ? filled<T, Running::kCount>(empty) : best.values);
  if constexpr (requires { best.positions; }) {
    constexpr int kTogether = Running::kCount > 1 ? 2 : 1;
#pragma unroll
    for (int first = 0; first < Running::kCount; first += kTogether) {
      Vector<int64_t, kTogether> edges;
#pragma unroll
      for (int i = 0; i < kTogether; ++i) {
        edges.at[i] = is_empty ? -1 : piece.begin + best.positions[first + i];
        if (job.edges_of_parts != nullptr && !is_empty) {
          edges.at[i] = job.edges_of_parts[edges.at[i] * job.width + column + first + i];
        }
      }
      store_streaming((is_part ? job.part_argmax : job.argmax) + at + first, edges);
    }
  }
}

template <typename Running>
__device__ void reduce_rows(const MaxJob& job) {
  const bool takes_pieces = blockIdx.x < job.piece_blocks;
  const int team_log2 = takes_pieces ? kBlockLog2 : job.team_log2;
  const int lanes = 1 << job.lanes_log2;
  const int team = 1 << team_log2;
  const int slot = (threadIdx.x & (team - 1)) >> job.lanes_log2;
  const int64_t column =
      ((job.first_tile + blockIdx.y) * lanes + (threadIdx.x & (lanes - 1))) * Running::kCount;

  // These bounds are the same for the whole block, so every thread reaches every barrier.
  int64_t turns_end = takes_pieces ? job.piece_count : blockIdx.x + 1;
  if (takes_pieces && job.listed_count != nullptr)
    turns_end = clamped<int64_t>(*job.listed_count, 0, turns_end);
#pragma unroll 1
  for (int64_t turn = blockIdx.x; turn < turns_end; turn += max(job.piece_blocks, 1U)) {
    Piece piece{0, 0, 0, -1};
    bool has_work = column < job.width;
    if (takes_pieces) {
      piece = job.pieces[turn];
    } else {
      piece.row = ((turn - job.piece_blocks) << (kBlockLog2 - team_log2)) + (threadIdx.x >> team_log2);
      const Span edges = edges_of(job.graph, min(piece.row, row_count(job.graph) - 1));
      piece.begin = edges.begin, piece.end = edges.end;
      has_work = has_work && piece.row < row_count(job.graph) && edges.end - edges.begin <= job.short_row;
    }
    const int length = has_work ? static_cast<int>(piece.end - piece.begin) : 0;
    Running best = scan<Running>(job, piece.begin, length, slot, team >> job.lanes_log2, column);
    join_slots(best, lanes, team);
    if (has_work && slot == 0) write(job, piece, column, best);
  }
}

}  // namespace

// The names are KIND_DTYPE_BYTES, with the bytes of one load. The bounds allow 64 registers.
#define WINNOW_KERNEL(name, Running, T, bytes)                     \
  extern "C" __global__ void __launch_bounds__(1 << kBlockLog2, 8) \
      name(const __grid_constant__ MaxJob job) {                   \
    reduce_rows<Running<T, bytes / sizeof(T)>>(job);               \
  }
#define WINNOW_KERNELS(dtype, T, bytes)                          \
  WINNOW_KERNEL(csr_max_##dtype##_##bytes, RunningMax, T, bytes) \
  WINNOW_KERNEL(csr_argmax_##dtype##_##bytes, RunningArgmax, T, bytes)

WINNOW_KERNELS(f32, float, 16)
WINNOW_KERNELS(f32, float, 8)
WINNOW_KERNELS(f32, float, 4)
WINNOW_KERNELS(f64, double, 16)
WINNOW_KERNELS(f64, double, 8)
WINNOW_KERNELS(f16, Half, 16)
WINNOW_KERNELS(f16, Half, 8)
WINNOW_KERNELS(f16, Half, 2)
WINNOW_KERNELS(bf16, BFloat, 16)
WINNOW_KERNELS(bf16, BFloat, 8)
WINNOW_KERNELS(bf16, BFloat, 2)

}  // namespace winnow::ops::gpu
