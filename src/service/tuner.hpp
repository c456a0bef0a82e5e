#pragma once

#include <vector>

#include "service/screening.hpp"

namespace winnow::service {

struct Tuning {
  std::vector<TunedVariant> variants;  // The best first, and then the other right ones by time.
  std::vector<std::string> untried;    // Their labels.
  bool interrupted = false;

  // Null if none is right.
  const TunedVariant* best() const {
    return !variants.empty() && variants.front().evaluation.correct() ? &variants.front() : nullptr;
  }
  // Correct if any variant is. Otherwise a fault of the machine or the problem counts before the kernel's.
  judge::Verdict verdict() const;
};

// Screens the variants. A finalist then takes the lead only by winning a contest, and the winner is judged in
// full.
Tuning tune(judge::Judge& judge, const ToolRequest& request, const std::vector<Variant>& variants,
            const judge::Progress& progress);

Json to_json(const Tuning& tuning);
std::string render(const Tuning& tuning, const judge::RenderOptions& options);
// Into both forms of a tuning's result, once its variants have been stored.
void add_ids(ToolResult& result, const std::vector<std::string>& ids);

}  // namespace winnow::service
