// CSR max aggregation and masked row broadcast, on the CPU and on NVIDIA GPUs. Link winnow::ops.
//
// The caller owns all memory, which must lie on the device that `Place` names. On a GPU the functions queue
// work on the stream and return, so they can be captured in a CUDA graph; only make_plan and screened_csr_max
// wait. Bad arguments throw std::invalid_argument, and a failure of the driver throws std::runtime_error.
#pragma once

#include <cstddef>
#include <cstdint>
#include <limits>

namespace winnow::ops {

struct Place {
  int gpu = -1;            // The CUDA device, whose primary context is used; -1 is the CPU.
  void* stream = nullptr;  // A cudaStream_t or CUstream.
  int threads = 1;         // On the CPU.
};

enum class Dtype : int { Float32, Float64, Float16, BFloat16 };

// Scratch memory, aligned to 16 bytes. One call at a time may use it.
struct Workspace {
  void* data = nullptr;
  std::size_t bytes = 0;
};

struct Indices {
  const void* data = nullptr;
  std::int64_t count = 0;
  bool is_64_bit = false;
};

// The entries of row r are col_idx[row_ptr[r]] up to col_idx[row_ptr[r + 1] - 1], and each names one of
// `sources` rows of features. A malformed graph gives unspecified values, but no access out of bounds.
struct Graph {
  Indices row_ptr;
  Indices col_idx;
  std::int64_t sources = 0;  // At most 2^32.
};

// [sources, width]. The elements of a row are adjacent.
struct Features {
  const void* data = nullptr;
  Dtype dtype = Dtype::Float32;
  std::int64_t width = 0;
  std::int64_t row_stride = 0;  // In elements.
};

// Both are dense [rows, width].
struct Maxima {
  void* values = nullptr;
  // Optional: the position in col_idx of the first edge that has the maximum, or -1 in an empty row.
  std::int64_t* argmax = nullptr;
  double empty_value = -std::numeric_limits<double>::infinity();
};

// How a GPU divides the long rows of one graph. It serves any features and any number of streams at once.
struct Plan {
  const void* memory = nullptr;
  std::int64_t pieces = 0;
  std::int64_t parts = 0;
  std::int64_t merges = 0;
};

std::size_t plan_bytes(const Place& place, const Graph& graph);

// Checks the graph, and throws std::invalid_argument with the first fault. `memory` needs plan_bytes(), and
// must stay unchanged, like the graph, while the plan is in use.
Plan make_plan(const Place& place, const Graph& graph, Workspace memory);

std::size_t csr_max_workspace_bytes(const Place& place, const Graph& graph, const Features& features,
                                    bool with_argmax, const Plan* plan = nullptr);

// out[r, f] is the maximum of features[c, f] over the entries c of row r. NaN counts as the largest value.
void csr_max(const Place& place, const Graph& graph, const Features& features, const Maxima& out,
             Workspace workspace, const Plan* plan = nullptr);

// For a graph that is used once: checks it and computes csr_max, in less time than a plan takes. On a GPU it
// waits for the check, but not for the maxima. False leaves `out` unspecified, and the graph to make_plan: it
// may be malformed or need balancing, or the stream is being captured.
[[nodiscard]] bool screened_csr_max(const Place& place, const Graph& graph, const Features& features,
                                    const Maxima& out);

// All are dense.
struct Gradients {
  const void* of_values = nullptr;       // [rows, width]
  const std::int64_t* argmax = nullptr;  // [rows, width], from csr_max.
  void* of_features = nullptr;           // [sources, width]; every element is written.
  Dtype dtype = Dtype::Float32;
  std::int64_t rows = 0;
  std::int64_t sources = 0;
  std::int64_t width = 0;
};

std::size_t csr_max_backward_workspace_bytes(const Place& place, const Gradients& gradients);

// Sends each gradient to the source of the winning edge. The same inputs always give the same bits.
void csr_max_backward(const Place& place, const Indices& col_idx, const Gradients& gradients,
                      Workspace workspace);

// `x` and `out` are dense [rows, width]. They are the same memory, or else they do not overlap.
struct Broadcast {
  const void* x = nullptr;
  void* out = nullptr;
  const bool* mask = nullptr;  // [width]
  std::int64_t rows = 0;
  std::int64_t width = 0;
  int element_bytes = 0;  // 1, 2, 4, 8 or 16.
  std::int64_t row = 0;
};

// out[b, j] = mask[j] ? x[row, j] : x[b, j]
void masked_row_broadcast(const Place& place, const Broadcast& broadcast);

}  // namespace winnow::ops
