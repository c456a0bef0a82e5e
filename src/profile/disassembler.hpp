#pragma once

#include "judge/examination.hpp"
#include "profile/machine_code.hpp"

namespace winnow::profile {

// The kernels that a runner's candidate has built so far, Triton's included. The tools run in a sandbox,
// because the candidate wrote what they read. Throws MachineError if a tool is missing.
std::vector<CompiledKernel> compiled_kernels(judge::Workshop& workshop, const device::Specs& device,
                                             const judge::Runner& runner, const base::Source& candidate,
                                             bool with_ptx);

}  // namespace winnow::profile
