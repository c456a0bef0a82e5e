#pragma once

#include "lint/located_text.hpp"
#include "lint/python_module.hpp"

namespace winnow::lint {

struct EmbeddedSources {
  std::vector<LocatedText> texts;
  std::optional<int> cut_at_line;  // Where the strings first grew too large to follow.
};

// The C++ and CUDA in a Python file. Follows strings through names, attributes, lists, `+`, f-strings and
// templates, and gives those that are not just part of a larger one, whatever compiles them. What is known
// only at run time becomes an identifier.
EmbeddedSources find_embedded_sources(const PythonModule& module);

}  // namespace winnow::lint
