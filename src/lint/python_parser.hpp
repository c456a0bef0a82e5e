#pragma once

#include "base/installation.hpp"
#include "base/result.hpp"
#include "lint/syntax.hpp"

namespace winnow::lint {

struct PythonSyntaxError {
  int line = 1;
  std::string message;
};

// Parses with the interpreter that will run the code, in a process of its own. String literals point into
// `source`. Throws MachineError.
base::Result<Tree, PythonSyntaxError> parse_python(const base::Installation& installation,
                                                   const std::string& source);

}  // namespace winnow::lint
