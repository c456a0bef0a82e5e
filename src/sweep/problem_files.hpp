#pragma once

#include <string>
#include <vector>

#include "base/files.hpp"

namespace winnow::sweep {

// The files that a shell pattern names, with {a,b} and **/ too, starting from `folder`. 2_B.py comes before
// 10_A.py.
std::vector<base::Path> matching_files(const base::Path& folder, const std::string& pattern);

}  // namespace winnow::sweep
