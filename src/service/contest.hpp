// One paired timing of two right kernels, on draws that neither has seen.
#pragma once

#include "service/request.hpp"

namespace winnow::service {

// `request` gives the problem and the options. The result's baseline is the holder.
ToolRequest contest_request(ToolRequest request, base::Source challenger, base::Source holder);
// The holder alone on a contest's draws, which says what it did wrong there.
ToolRequest holder_alone(ToolRequest contest);
bool holder_failed(const judge::Evaluation& contest);

struct Margin {
  measure::Outcome outcome = measure::Outcome::Tie;
  measure::Ratio speedup;
  // A tie only for what two processes may differ by on a GPU. Other processes can settle that.
  bool leads = false;
};
// Of a contest that was timed. Over several shapes a challenger must win on one. It must also gain over all
// calls if they have weights, and else lose on none.
Margin margin_of(const judge::Evaluation& contest);
// Whether its interval is so wide that the timing must have been disturbed.
inline bool is_vague(const measure::Ratio& speedup) {
  constexpr double kWidest = 1.3;  // Its upper end over its lower one.
  return speedup.high > kWidest * speedup.low;
}
// "1.32x, 1.28 to 1.35"
std::string render(const measure::Ratio& speedup);

// Times of separate evaluations differ by chance. A kernel that took this many times the best's has none.
double hopeless_factor(bool gpu);
// By which kernels are put in order before any contest. Infinite if it was not timed.
double ranking_time(const judge::Evaluation& evaluation);

}  // namespace winnow::service
