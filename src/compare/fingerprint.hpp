#pragma once

#include "base/fields.hpp"
#include "compare/elements.hpp"

namespace winnow::compare {

// Tells the initial values of two weights apart without moving them between processes. Not cryptographic: a
// candidate that fakes one only goes without the reference's weights.
struct Fingerprint {
  std::uint64_t ordered = 0;
  std::uint64_t unordered = 0;  // The same for a transposed or otherwise permuted copy.
  bool uniform = true;          // All elements are equal.
  WINNOW_FIELDS(ordered, unordered, uniform)
};

// Of an array in host memory.
Fingerprint fingerprint(Array array, std::uint64_t count);

}  // namespace winnow::compare
