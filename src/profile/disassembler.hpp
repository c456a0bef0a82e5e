#pragma once

#include "judge/loaded_candidate.hpp"
#include "profile/machine_code.hpp"

namespace winnow::profile {

// The kernels that a candidate has built so far, Triton's included. The tools run in a sandbox,
// because the candidate wrote what they read. Throws MachineError if a tool is missing.
std::vector<CompiledKernel> compiled_kernels(const base::Installation& installation,
                                             const judge::LoadedCandidate& candidate, bool with_ptx);
// The same for CUDA that was only compiled, on a machine without a GPU.
std::vector<CompiledKernel> gpu_kernels_of(const base::Installation& installation,
                                           const judge::LoadedCandidate& candidate, bool with_ptx);

}  // namespace winnow::profile
