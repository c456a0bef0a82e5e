// What a rejudging has to tell. docs/reference/kernelbench.md describes the JSON.
#pragma once

#include "compat/cases.hpp"

namespace winnow::compat {

// "counts", "changed" and "not_judged".
Json list_changes(const std::vector<Case>& cases);
// Also needs "warnings", "results" and the count of those "restored". Safe on a terminal.
std::string render_changes(const Json& document);

}  // namespace winnow::compat
