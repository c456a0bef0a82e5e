#pragma once

#include <string>
#include <string_view>

namespace winnow::base {

std::string sha256_hex(std::string_view bytes);

// SHA-256 over named parts. Each part carries its length, so that neighbours cannot run together.
class LabelledHash {
 public:
  LabelledHash& add(std::string_view label, std::string_view value);
  std::string hex() const { return sha256_hex(parts_); }

 private:
  std::string parts_;
};

}  // namespace winnow::base
