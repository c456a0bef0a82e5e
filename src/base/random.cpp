#include "base/random.hpp"

#include <sys/random.h>

#include <string>

#include "base/errors.hpp"
#include "base/hash.hpp"

namespace winnow::base {

std::uint64_t random_seed() {
  std::uint64_t seed = 0;
  if (getrandom(&seed, sizeof seed, 0) != sizeof seed) throw_errno("getrandom");
  return seed;
}

std::uint64_t derive_seed(std::uint64_t secret, std::string_view purpose, std::uint64_t index) {
  const std::string digest =
      LabelledHash().add("secret", std::to_string(secret)).add(purpose, std::to_string(index)).hex();
  return std::stoull(digest.substr(0, 12), nullptr, 16);
}

}  // namespace winnow::base
