#include <bit>

#include "ops/backends.hpp"
#include "ops/cuda/jobs.hpp"
#include "ops/cuda/queue.hpp"

namespace winnow::ops::gpu {
namespace {

int sums_per_element(const Gradients& gradients) { return gradients.dtype == Dtype::Float64 ? 2 : 1; }

}  // namespace

std::size_t backward_workspace_bytes(const Gradients& gradients) {
  return gradients.sources * gradients.width *
         (sums_per_element(gradients) * sizeof(std::int64_t) + sizeof(int));
}

void csr_max_backward(const Place& place, const Indices& col_idx, const Gradients& gradients,
                      void* workspace) {
  const std::int64_t elements = gradients.sources * gradients.width;
  const std::int64_t terms = gradients.rows * gradients.width;
  auto* sums = static_cast<unsigned long long*>(workspace);
  const BackwardJob job{
      .col_idx = col_idx,
      .gradients = gradients,
      .exponents = reinterpret_cast<int*>(sums + sums_per_element(gradients) * elements),
      .sums = sums,
      .low_sums = sums_per_element(gradients) == 2 ? sums + elements : nullptr,
      .precision = 63 - static_cast<int>(std::bit_width(static_cast<std::uint64_t>(gradients.rows)))};
  const Queue queue(place);
  queue.clear(workspace, backward_workspace_bytes(gradients));
  queue.launch_over(Image::Graph, "csr_max_backward_scale", terms, job);
  queue.launch_over(Image::Graph, "csr_max_backward_add", terms, job);
  queue.launch_over(Image::Graph, "csr_max_backward_round", elements, job);
}

}  // namespace winnow::ops::gpu
