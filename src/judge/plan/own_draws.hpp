#pragma once

#include "judge/plan/draw_plan.hpp"

namespace winnow::judge {

struct OwnDraws {
  std::vector<Expectation> usable;  // Never empty.
  std::vector<Signature> signatures;
  bool graph = false;  // They come from one of popcorn_pri's graph builders.
  Findings findings;
};

// Draws from the problem's own get_inputs(). Where sizes vary, they include the smallest, the largest and an
// odd size among many seeds. Draws on which the reference fails are skipped. Throws Failure if none is left.
OwnDraws choose_own_draws(ReferenceWorker& reference, const Weights& weights, std::uint64_t seed,
                          const Options& options);

}  // namespace winnow::judge
