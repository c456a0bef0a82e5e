// The first stage of a tuning, which checks every variant and times it briefly.
#pragma once

#include <vector>

#include "base/clock.hpp"
#include "service/contest.hpp"
#include "service/variants.hpp"

namespace winnow::service {

struct TunedVariant {
  Variant variant;
  judge::Evaluation evaluation;
  std::optional<Margin> contest;  // Of a finalist, against the leader of the time.
};

// "BLOCK=64 UNROLL=4"
std::string label_of(const Variant& variant);
base::Source source_of(const ToolRequest& request, const Variant& variant);

// Adds them to `tried` in their order, until the time is up. If it throws Cancelled, those that
// were judged are there.
void screen_variants(judge::Judge& judge, const ToolRequest& request, const std::vector<Variant>& variants,
                     std::vector<TunedVariant>& tried, const judge::Progress& progress,
                     const base::Deadline& time_up = base::Deadline::never());

}  // namespace winnow::service
