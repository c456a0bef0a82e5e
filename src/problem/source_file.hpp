// Reads a Python file, or the code in a model's reply.
#pragma once

#include "problem/problem.hpp"

namespace winnow::problem {

// Decodes, and checks the size. If the text is a model's reply, keeps only its code: see reply.hpp.
// Throws UsageError. No file is read without a `folder`, which is for read_solution.
base::Source make_source(std::string name, std::string_view bytes, const EntryPoints& entry = {},
                         const std::optional<base::Path>& folder = {});
// Where the entry points are functions, this also takes a solution's JSON or folder: see solution.hpp.
base::Source read_source(const base::Path& path, const EntryPoints& entry = {});

// Whether the candidate's class or function is defined at its top level.
bool defines_candidate(std::string_view code, const EntryPoints& entry);

}  // namespace winnow::problem
