#pragma once

#include "ops/elements.hpp"

namespace winnow::ops::cpu {

// One thread's part of csr_max, with the widest vectors that this CPU has.
void row_max(const Graph& graph, const Features& features, const Maxima& out, Span rows, Span columns);

}  // namespace winnow::ops::cpu
