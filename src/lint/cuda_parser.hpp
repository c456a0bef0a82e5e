#pragma once

#include "lint/located_text.hpp"
#include "lint/syntax.hpp"

namespace winnow::lint {

// False in a build that had no access to tree-sitter.
bool can_parse_cuda();

// Parses preprocessed C++ or CUDA. Code that does not parse becomes ERROR nodes. Of the tokens, the tree
// keeps only those with a role, such as operators, and CUDA's own keywords.
Tree parse_cuda(LocatedText code);

}  // namespace winnow::lint
