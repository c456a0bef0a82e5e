// What the candidate's author gets to read about a build.
#pragma once

#include <string>

#include "compile/builder.hpp"
#include "compile/compilation.hpp"

namespace winnow::compile {

// The first few errors, each with the candidate's own line.
BuildFailure explain_failure(const Refused& refused, const Request& request, const base::Source& candidate);

// The lines of the compilers' output that remarks() reads.
std::string lines_worth_keeping(std::string_view output, const Request& request);
// Registers and spills for each kernel, warnings, and which loops were vectorised.
std::string remarks(std::string_view output, const Request& request, const base::Source& candidate);

}  // namespace winnow::compile
