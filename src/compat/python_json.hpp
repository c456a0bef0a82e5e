#pragma once

#include <string>
#include <string_view>

#include "base/files.hpp"
#include "base/json_fwd.hpp"

namespace winnow::compat {

// Python's json module writes NaN, Infinity and halves of surrogate pairs, none of which is JSON. The numbers
// become null, and the halves U+FFFD.
std::string strict_json(std::string_view text);

// The object in a file that Python wrote, without the value of its key "turns": that is a whole conversation,
// repeated for each turn. Throws a UsageError that names the file.
Json read_python_json(const base::Path& path);

}  // namespace winnow::compat
