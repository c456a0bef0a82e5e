// Checks the arguments and picks the device.

#include <bit>
#include <stdexcept>
#include <string>

#include "base/errors.hpp"
#include "ops/backends.hpp"
#include "ops/elements.hpp"

namespace winnow::ops {
namespace {

// A call under `if constexpr (kHasCuda)` needs no definition in a build without nvcc.
constexpr bool kHasCuda = WINNOW_HAS_CUDA;
// The kernels hold an index in 32 bits.
constexpr std::int64_t kMaxSources = std::int64_t{1} << 32;

void require(bool holds, const char* message) {
  if (!holds) throw std::invalid_argument(message);
}

bool on_gpu(const Place& place) {
  if (place.gpu < 0) return false;
  if (kHasCuda) return true;
  throw base::MachineError(
      "this winnow was built without nvcc, for the CPU alone; reinstall it with nvcc on PATH");
}

bool is_aligned(const void* data, std::size_t bytes) {
  return reinterpret_cast<std::uintptr_t>(data) % bytes == 0;
}

void check_indices(const Indices& indices) {
  require(indices.count == 0 || (indices.count > 0 && indices.data != nullptr), "indices are missing");
  require(is_aligned(indices.data, indices.is_64_bit ? 8 : 4), "indices must be aligned to their own size");
}

void check_graph(const Graph& graph) {
  require(graph.row_ptr.count > 0, "row_ptr needs one entry more than there are rows, so it cannot be empty");
  require(graph.sources >= 0 && graph.sources <= kMaxSources, "the number of sources must be from 0 to 2^32");
  check_indices(graph.row_ptr);
  check_indices(graph.col_idx);
}

void check_workspace(Workspace workspace, std::size_t needed) {
  if (needed == 0) return;
  require(workspace.data != nullptr && workspace.bytes >= needed, "the workspace is too small");
  require(is_aligned(workspace.data, 16), "the workspace must be aligned to 16 bytes");
}

void check_features(const Features& features) {
  require(features.width >= 0 && features.row_stride >= 0, "the width and the row stride cannot be negative");
}

void check_memory(const Graph& graph, const Features& features, const Maxima& out) {
  require(out.values != nullptr && (features.data != nullptr || graph.sources == 0),
          "the features or the output are missing");
  require(
      is_aligned(features.data, size_of(features.dtype)) && is_aligned(out.values, size_of(features.dtype)),
      "the features and the output must be aligned to the size of an element");
}

std::string describe(const Fault& fault, const Graph& graph) {
  using std::to_string;
  const std::string entry = (fault.in_row_ptr ? "row_ptr[" : "col_idx[") + to_string(fault.position) +
                            "] is " + to_string(fault.value);
  if (fault.value < 0) return entry + ", which is negative";
  if (!fault.in_row_ptr)
    return entry + ", but there are only " + to_string(graph.sources) + " rows of features";
  if (fault.value > graph.col_idx.count) {
    return entry + ", but col_idx has only " + to_string(graph.col_idx.count) + " entries";
  }
  return entry + ", less than the entry before it; row_ptr must never fall";
}

// Without sources no index can be clamped into range, so every row counts as empty.
Graph safe_to_read(Graph graph) {
  if (graph.sources == 0) graph.col_idx.count = 0;
  return graph;
}

}  // namespace

std::size_t plan_bytes(const Place& place, const Graph& graph) {
  check_graph(graph);
  if (on_gpu(place)) {
    if constexpr (kHasCuda) return gpu::plan_bytes(graph);
  }
  return 0;
}

Plan make_plan(const Place& place, const Graph& graph, Workspace memory) {
  check_workspace(memory, plan_bytes(place, graph));
  gpu::CheckedPlan checked;
  if (!on_gpu(place)) {
    checked.fault = cpu::find_fault(place, graph);
  } else if constexpr (kHasCuda) {
    checked = gpu::make_plan(place, graph, memory.data);
  }
  if (checked.fault) throw std::invalid_argument(describe(*checked.fault, graph));
  return checked.plan;
}

std::size_t csr_max_workspace_bytes(const Place& place, const Graph& graph, const Features& features,
                                    bool with_argmax, const Plan* plan) {
  check_graph(graph);
  check_features(features);
  if (on_gpu(place)) {
    if constexpr (kHasCuda) return gpu::workspace_bytes(safe_to_read(graph), features, with_argmax, plan);
  }
  return 0;
}

void csr_max(const Place& place, const Graph& graph, const Features& features, const Maxima& out,
             Workspace workspace, const Plan* plan) {
  const std::size_t needed = csr_max_workspace_bytes(place, graph, features, out.argmax != nullptr, plan);
  if (row_count(graph) == 0 || features.width == 0) return;
  check_workspace(workspace, needed);
  check_memory(graph, features, out);
  if (!on_gpu(place)) {
    cpu::csr_max(place, safe_to_read(graph), features, out);
  } else if constexpr (kHasCuda) {
    gpu::csr_max(place, safe_to_read(graph), features, out, workspace.data, plan);
  }
}

bool screened_csr_max(const Place& place, const Graph& graph, const Features& features, const Maxima& out) {
  check_graph(graph);
  check_features(features);
  if (row_count(graph) == 0 || features.width == 0 || graph.sources == 0) return false;
  check_memory(graph, features, out);
  if (on_gpu(place)) {
    if constexpr (kHasCuda) return gpu::screened_csr_max(place, graph, features, out);
  }
  if (cpu::find_fault(place, graph)) return false;
  cpu::csr_max(place, graph, features, out);
  return true;
}

std::size_t csr_max_backward_workspace_bytes(const Place& place, const Gradients& gradients) {
  require(gradients.rows >= 0 && gradients.sources >= 0 && gradients.width >= 0, "sizes cannot be negative");
  if (on_gpu(place)) {
    if constexpr (kHasCuda) return gpu::backward_workspace_bytes(gradients);
  }
  return cpu::backward_workspace_bytes(place, gradients);
}

void csr_max_backward(const Place& place, const Indices& col_idx, const Gradients& gradients,
                      Workspace workspace) {
  check_indices(col_idx);
  check_workspace(workspace, csr_max_backward_workspace_bytes(place, gradients));
  if (gradients.sources == 0 || gradients.width == 0) return;
  require(gradients.of_features != nullptr &&
              (gradients.rows == 0 || (gradients.of_values != nullptr && gradients.argmax != nullptr)),
          "a gradient or the argmax is missing");
  if (!on_gpu(place)) {
    cpu::csr_max_backward(place, col_idx, gradients, workspace.data);
  } else if constexpr (kHasCuda) {
    gpu::csr_max_backward(place, col_idx, gradients, workspace.data);
  }
}

void masked_row_broadcast(const Place& place, const Broadcast& broadcast) {
  require(broadcast.rows >= 0 && broadcast.width >= 0, "sizes cannot be negative");
  require(broadcast.element_bytes <= 16 && broadcast.element_bytes > 0 &&
              std::has_single_bit(static_cast<unsigned>(broadcast.element_bytes)),
          "an element must have 1, 2, 4, 8 or 16 bytes");
  if (broadcast.rows == 0 || broadcast.width == 0) return;
  require(!is_outside(broadcast.row, broadcast.rows), "the row to broadcast is out of range");
  require(broadcast.x != nullptr && broadcast.out != nullptr && broadcast.mask != nullptr,
          "x, the output or the mask is missing");
  if (!on_gpu(place)) {
    cpu::masked_row_broadcast(place, broadcast);
  } else if constexpr (kHasCuda) {
    gpu::masked_row_broadcast(place, broadcast);
  }
}

}  // namespace winnow::ops
