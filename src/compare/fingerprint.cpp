#include "compare/fingerprint.hpp"

#include <bit>
#include <mutex>

#include "base/parallel.hpp"

namespace winnow::compare {

Fingerprint fingerprint(Array array, std::uint64_t count) {
  Fingerprint total;
  std::mutex mutex;
  base::parallel_ranges(count, 1 << 18, [&](std::uint64_t begin, std::uint64_t end) {
    Fingerprint part;
    for (std::uint64_t i = begin; i < end; ++i) {
      const double value = array.real(i);
      std::uint64_t mixed = std::bit_cast<std::uint64_t>(value) + 1;
      mixed = (mixed ^ (mixed >> 32)) * 0x9E3779B97F4A7C15ULL;
      mixed ^= mixed >> 29;
      part.unordered += mixed;
      part.ordered += mixed * (2 * i + 1);
      part.uniform = part.uniform && value == array.real(0);
    }
    const std::lock_guard lock(mutex);
    total = {total.ordered + part.ordered, total.unordered + part.unordered, total.uniform && part.uniform};
  });
  return total;
}

}  // namespace winnow::compare
