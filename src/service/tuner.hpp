#pragma once

#include <vector>

#include "service/contest.hpp"
#include "service/variants.hpp"

namespace winnow::service {

struct TunedVariant {
  Variant variant;
  judge::Evaluation evaluation;
  std::optional<Margin> contest;  // Of a finalist, against the leader of the time.
};

struct Tuning {
  std::vector<TunedVariant> variants;  // The best first, and then the other right ones by time.
  std::optional<std::size_t> untried;  // If it was interrupted.

  // Null if none is right.
  const TunedVariant* best() const {
    return !variants.empty() && variants.front().evaluation.correct() ? &variants.front() : nullptr;
  }
  // Correct if any variant is. Otherwise a fault of the machine or the problem counts before the kernel's.
  judge::Verdict verdict() const;
};

// Builds the variants side by side, then screens one after another, so that no compiler disturbs a
// measurement. A finalist then takes the lead only by winning a contest, and the winner is judged in full.
Tuning tune(judge::Judge& judge, const ToolRequest& request, const std::vector<Variant>& variants,
            const judge::Progress& progress);

// "BLOCK=64 UNROLL=4"
std::string label_of(const Variant& variant);
Json to_json(const Tuning& tuning);
std::string render(const Tuning& tuning, const judge::RenderOptions& options);

}  // namespace winnow::service
