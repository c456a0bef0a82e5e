#pragma once

#include "base/installation.hpp"
#include "sweep/config.hpp"

namespace winnow::sweep {

// Reads winnow's format or PopcornBench's. `suite` overrules the file's, unless it is empty. Runs nothing and
// contacts nobody. Throws a UsageError that names the line.
Config read_config(const base::Installation& installation, const base::Path& file, const std::string& suite);

}  // namespace winnow::sweep
