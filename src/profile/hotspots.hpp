// Ranks a model's submodules by how far each is from the speed of light. python/winnow/_hotspots.py measures.
#pragma once

#include <string>

#include "base/json_fwd.hpp"
#include "measure/ceilings.hpp"

namespace winnow::profile {

// `modules` has each submodule's "name", "kind" and "calls", and each call its "us" and its work: "bytes",
// "output_bytes", "matrix_flops", "elements" and "dtype". Repeated layers, whose names differ in their
// numbers alone, become one row. The row with the most time to gain comes first.
Json rank_modules(const Json& modules, const measure::Ceilings& ceilings);

// The same as text, from {"modules", "ceilings"}.
std::string rank_hotspots(const std::string& request);

}  // namespace winnow::profile
