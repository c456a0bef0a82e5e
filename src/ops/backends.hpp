// The operators on each device. ops.cpp has checked the arguments, and has dealt with empty outputs.
#pragma once

#include <optional>

#include "winnow/ops.hpp"

namespace winnow::ops {

// The first thing that is wrong with a graph.
struct Fault {
  bool in_row_ptr = false;  // Or else in col_idx.
  std::int64_t position = 0;
  std::int64_t value = 0;
};

namespace cpu {

std::optional<Fault> find_fault(const Place& place, const Graph& graph);
void csr_max(const Place& place, const Graph& graph, const Features& features, const Maxima& out);
std::size_t backward_workspace_bytes(const Place& place, const Gradients& gradients);
void csr_max_backward(const Place& place, const Indices& col_idx, const Gradients& gradients,
                      void* workspace);
void masked_row_broadcast(const Place& place, const Broadcast& broadcast);

}  // namespace cpu

// Defined only in a build with nvcc.
namespace gpu {

struct CheckedPlan {
  Plan plan;
  std::optional<Fault> fault;
};

std::size_t plan_bytes(const Graph& graph);
CheckedPlan make_plan(const Place& place, const Graph& graph, void* memory);
std::size_t workspace_bytes(const Graph& graph, const Features& features, bool with_argmax, const Plan* plan);
void csr_max(const Place& place, const Graph& graph, const Features& features, const Maxima& out,
             void* workspace, const Plan* plan);
bool screened_csr_max(const Place& place, const Graph& graph, const Features& features, const Maxima& out);
std::size_t backward_workspace_bytes(const Gradients& gradients);
void csr_max_backward(const Place& place, const Indices& col_idx, const Gradients& gradients,
                      void* workspace);
void masked_row_broadcast(const Place& place, const Broadcast& broadcast);

}  // namespace gpu
}  // namespace winnow::ops
