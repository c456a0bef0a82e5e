// Runs a recipe in a sandbox of its own.
#pragma once

#include <string>
#include <vector>

#include "compile/recipe.hpp"

namespace winnow::compile {

struct Built {
  std::string library;
  std::string output;  // Of all the compilers.
};

struct Refused {
  Strings outputs;  // Of each command that failed.
};

// The scratch folder is made in `parent` and removed again. Throws MachineError and Cancelled.
base::Result<Built, Refused> run_recipe(const Recipe& recipe, const Request& request,
                                        const std::vector<File>& generated, const Toolchain& toolchain,
                                        const base::Path& parent);

}  // namespace winnow::compile
