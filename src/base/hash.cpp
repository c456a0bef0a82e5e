#include "base/hash.hpp"

#include <fmt/format.h>
#include <openssl/sha.h>

#include <array>

namespace winnow::base {

std::string sha256_hex(std::string_view bytes) {
  std::array<unsigned char, SHA256_DIGEST_LENGTH> digest{};
  SHA256(reinterpret_cast<const unsigned char*>(bytes.data()), bytes.size(), digest.data());
  return fmt::format("{:02x}", fmt::join(digest, ""));
}

LabelledHash& LabelledHash::add(std::string_view label, std::string_view value) {
  parts_ += fmt::format("{}:{}={}:", label.size(), label, value.size());
  parts_ += value;
  return *this;
}

}  // namespace winnow::base
