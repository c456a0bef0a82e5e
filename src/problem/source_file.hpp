// Reads a Python file, or the code in a model's reply.
#pragma once

#include "base/source_text.hpp"

namespace winnow::problem {

// Decodes, and checks the size. If the text is a model's reply with code in Markdown fences, keeps only the
// code, on its own line numbers. Throws UsageError.
base::Source make_source(std::string name, std::string_view bytes);
base::Source read_source(const base::Path& path);

}  // namespace winnow::problem
