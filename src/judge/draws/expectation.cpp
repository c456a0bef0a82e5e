#include "judge/draws/expectation.hpp"

#include <fmt/format.h>

namespace winnow::judge {

void Expectation::mark_with_rank(int rank) {
  for (OutputHeader& output : outputs) output.name += on_rank(rank);
  for (Target& target : targets) {
    target.name += on_rank(rank);
    target.rank = rank;
  }
}

std::string describe(const OutputHeader& header) {
  return fmt::format("{}[{}]", header.dtype, fmt::join(header.shape, ", "));
}

}  // namespace winnow::judge
