// Rewrites the named constants of a kernel.
#pragma once

#include <string>
#include <vector>

#include "service/kernels.hpp"

namespace winnow::service {

inline constexpr std::size_t kMaxVariants = 64;

struct Variant {
  Json constants;  // {"BLOCK": 128}
  std::string code;
};

// A number or a boolean if it is spelt as one, and else the text.
Json value_from_text(std::string_view text);

// One variant for each combination of `constants`, which is {"BLOCK": [64, 128], ...}. A constant is defined
// by `#define NAME value`, a `const` or `constexpr` declaration, or `NAME = value` at the start of a line.
// Every definition gets the new value. A string is inserted as it is, so it can name a type. Constants that
// go together share a key, as in {"ROWS/COLUMNS": ["64/128", "128/64"]}.
base::Result<std::vector<Variant>, Mistake> make_variants(const std::string& code, const Json& constants);

}  // namespace winnow::service
