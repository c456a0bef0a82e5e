// A sweep file of PopcornBench. docs/reference/popcornbench.md says what becomes of each key.
#pragma once

#include "sweep/config.hpp"
#include "sweep/toml_tables.hpp"

namespace winnow::sweep {

bool is_popcorn_file(const std::vector<Table>& tables);

// `suite` is the checkout. If it is empty, the one around the file or the current folder is taken. Throws
// UsageError.
Config read_popcorn_file(const base::Path& file, const std::vector<Table>& tables, const std::string& suite);

}  // namespace winnow::sweep
