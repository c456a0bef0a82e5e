// Reads a Python file, or the code in a model's reply.
#pragma once

#include "problem/problem.hpp"

namespace winnow::problem {

// Decodes, and checks the size. If the text is a model's reply with code in Markdown fences, keeps only the
// block with the class that `entry` names, on its own line numbers. Throws UsageError.
base::Source make_source(std::string name, std::string_view bytes, const EntryPoints& entry = {});
base::Source read_source(const base::Path& path, const EntryPoints& entry = {});

}  // namespace winnow::problem
