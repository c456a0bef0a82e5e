// Which GPU the CUDA sources are compiled for.
#pragma once

#include "compile/builder.hpp"
#include "compile/request.hpp"

namespace winnow::compile {

// The candidate's nvcc flags, with its choice of GPUs replaced by the one at hand. BuildMode::Stock keeps a
// choice among the flags, since it shows how the code fares in its user's hands. As in PyTorch, `arch_list`
// (TORCH_CUDA_ARCH_LIST) chooses only if the flags do not. Fails if the choice could not run here.
base::Result<Strings, BadRequest> flags_for_gpu(const Strings& flags, const Target& target,
                                                const std::string& arch_list = {});

// The newest GPU that a TORCH_CUDA_ARCH_LIST names: 90 for "8.0;9.0a", and 0 for none.
int newest_gpu_of(const std::string& arch_list);

}  // namespace winnow::compile
