// Which GPU the CUDA sources are compiled for.
#pragma once

#include "compile/builder.hpp"
#include "compile/request.hpp"

namespace winnow::compile {

// The candidate's nvcc flags, with its choice of GPUs replaced by the one at hand. BuildMode::Stock keeps a
// choice, since it shows how the code fares in its user's hands. Fails if that choice could not run here.
base::Result<Strings, BadRequest> flags_for_gpu(const Strings& flags, const Target& target);

}  // namespace winnow::compile
