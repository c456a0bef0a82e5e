#pragma once

#include <string>
#include <string_view>

namespace winnow::base {

// From bytes in any encoding to UTF-8 without a byte-order mark. The library for that is Python's, so the
// extension module sets this as it is loaded. Native programs, which read no user's file, keep their bytes.
// Throws a UsageError such as "is not text".
inline std::string (*as_utf8)(std::string_view bytes) = [](std::string_view bytes) {
  return std::string(bytes);
};

}  // namespace winnow::base
