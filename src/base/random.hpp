#pragma once

#include <cstdint>
#include <string_view>

namespace winnow::base {

// From the operating system: nobody can predict it.
std::uint64_t random_seed();

// A seed of 48 bits for one purpose. Whoever learns it cannot work out `secret` or the seeds for other
// purposes.
std::uint64_t derive_seed(std::uint64_t secret, std::string_view purpose, std::uint64_t index = 0);

}  // namespace winnow::base
