#pragma once

#include <vector>

#include "service/request.hpp"
#include "service/variants.hpp"

namespace winnow::service {

struct TunedVariant {
  Variant variant;
  judge::Evaluation evaluation;
};

struct Tuning {
  std::vector<TunedVariant> variants;  // The right ones first, by time.

  // Null if none is right.
  const TunedVariant* best() const {
    return !variants.empty() && variants.front().evaluation.correct() ? &variants.front() : nullptr;
  }
  // Correct if any variant is. Otherwise a fault of the machine or the problem counts before the kernel's.
  judge::Verdict verdict() const;
};

// Builds the variants side by side, then checks and times one after another, so that no compiler disturbs a
// measurement.
Tuning tune(judge::Judge& judge, const ToolRequest& request, std::vector<Variant> variants,
            const judge::Progress& progress);

Json to_json(const Tuning& tuning);
std::string render(const Tuning& tuning, const judge::RenderOptions& options);

}  // namespace winnow::service
