#pragma once

#include <optional>
#include <string>
#include <vector>

#include "compare/rule.hpp"
#include "device/backend.hpp"

namespace winnow::compare {

struct Mismatch {
  Comparison comparison;
  Tally tally;  // With at least one wrong element.
  std::vector<std::uint64_t> shape;
  std::optional<Array> input;  // One of the same shape, whose signs may explain the fault.
  std::uint8_t poison = 0;     // What fresh memory was filled with.
};

// Tells whoever must fix the kernel how many elements are wrong, the first and the worst of them, and the
// pattern where there is one.
std::string explain(device::Backend& backend, const Mismatch& mismatch);

}  // namespace winnow::compare
