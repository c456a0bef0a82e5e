// The commands that turn a request into a library. They name no temporary path, so they can be hashed.
#pragma once

#include <vector>

#include "compile/builder.hpp"
#include "compile/request.hpp"
#include "compile/toolchain.hpp"

namespace winnow::compile {

// Places in the scratch folder. Commands run in the first.
inline constexpr const char* kSourceFolder = "sources";
inline constexpr const char* kGeneratedFolder = "light";
inline constexpr const char* kLibraryFile = "extension.so";

// The module's name in every build that does not depend on the name. See
// winnow/worker/sandboxed/extensions.py.
inline constexpr const char* kNeutralName = "winnow_extension";

struct Recipe {
  std::vector<Strings> compile;  // One for each source, in order.
  std::vector<Strings> link;     // One after another.
  bool split_nvcc = false;       // See nvcc_stages.hpp. The stock build runs nvcc as its user would.
};

// The flags are PyTorch's own on both paths, so that the candidate's code is compiled alike.
Recipe make_recipe(const Request& request, const Toolchain& toolchain, BuildPath path);
// With the flags that Triton would use. Of the request's own, only -lcuda counts.
Recipe make_stub_recipe(const Request& request, const Toolchain& toolchain);

}  // namespace winnow::compile
