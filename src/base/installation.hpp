#pragma once

#include <string_view>

#include "base/files.hpp"

namespace winnow::base {

// Where this copy of the program lives.
struct Installation {
  Path python;   // The interpreter that has PyTorch.
  Path package;  // The folder of the Python package, with bin/ and include/ in it.
};

std::string_view version();

// $WINNOW_CACHE_DIR, or else winnow/ in the user's cache folder. It may not exist yet.
Path cache_directory();

}  // namespace winnow::base
