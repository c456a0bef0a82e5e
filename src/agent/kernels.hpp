// A run's kernels: their ids, edits to them, and which is the best.
#pragma once

#include <optional>
#include <string>
#include <vector>

#include "base/result.hpp"
#include "store/run.hpp"

namespace winnow::agent {

using Kernels = std::vector<store::Kernel>;

// In words that let a model put it right.
struct Mistake {
  std::string message;
};

// The source that `kernel_code`, `kernel_id` and `edits` describe. The arguments must fit the tool's schema.
base::Result<std::string, Mistake> kernel_from_arguments(const Json& arguments, const Kernels& kernels);

// The file that a reply holds in a Markdown fence, or is as a whole.
std::optional<std::string> kernel_in_reply(const std::string& text);

// Finds the kernel with this source, or adds it under the next id.
store::Kernel& remember_kernel(Kernels& kernels, const std::string& code, int turn);

bool is_correct(const Json& evaluation);
// The candidate's median, where it was timed.
std::optional<double> median_us(const Json& evaluation);

// Those that passed, best first: the fastest, but with any that may hang at a barrier last.
std::vector<const store::Kernel*> verified_kernels(const Kernels& kernels);
const store::Kernel* best_kernel(const Kernels& kernels);

}  // namespace winnow::agent
