#include "judge/sizes/fit.hpp"

#include <limits>
#include <numeric>

namespace winnow::judge {
namespace {

// No size is made tiny while another is still large, and none is touched for a gain that hardly helps.
struct FitStage {
  SizeKind kind;
  std::int64_t floor;
  double least_gain;
};
constexpr std::array kFitStages{
    FitStage{SizeKind::Batch, 8, 0.1},   FitStage{SizeKind::Extent, 256, 0.1},
    FitStage{SizeKind::Width, 512, 0.1}, FitStage{SizeKind::Batch, 4, 0.1},
    FitStage{SizeKind::Extent, 32, 0.1}, FitStage{SizeKind::Width, 64, 0.1},
    FitStage{SizeKind::Batch, 2, 0.1},   FitStage{SizeKind::Extent, 16, 0.1},
    FitStage{SizeKind::Width, 16, 0.1},  FitStage{SizeKind::Count, 2, 0.1},
    FitStage{SizeKind::Batch, 2, 0.02},  FitStage{SizeKind::Extent, 8, 0.02},
    FitStage{SizeKind::Width, 8, 0.02},  FitStage{SizeKind::Batch, 1, 0.02},
};

// Sizes that have to change anyway are no longer comparable. So on the CPU they are also brought down to
// where the reference's forty or so calls take seconds, not hours.
constexpr double kMostCpuWork = 4e9;

// An odd size stays odd, since the problem may be about just that.
std::vector<std::int64_t> smaller_values(std::int64_t value) {
  constexpr std::int64_t kUsualMultiple = 16;
  std::vector<std::int64_t> values{value % 2 == 0 || value < 8 ? value / 2 : (value / 2) | 1};
  for (const std::int64_t other :
       {value % 3 == 0 ? value / 3 : 0, value / 2 / kUsualMultiple * kUsualMultiple}) {
    if (other > 0 && std::ranges::find(values, other) == values.end()) values.push_back(other);
  }
  return values;
}

class Shrinker {
 public:
  Shrinker(const std::vector<Knob>& knobs, const MemoryModel& memory, const MeasureKnobs& measure)
      : memory_(memory), measure_(measure), now_{knobs, measure(knobs)}, gains_(knobs.size()) {}

  Fitting run() {
    if (memory_.need(now_.footprint) > memory_.budget()) {
      while (!small_enough() && step()) {
      }
    }
    now_.fits = memory_.need(now_.footprint) <= memory_.budget();
    return now_;
  }

 private:
  // What the last try of a knob brought, and when. It may bring more once the others have shrunk.
  struct Gain {
    double share = 1;
    double at_cost = std::numeric_limits<double>::infinity();
  };

  bool has_room() const {
    return memory_.need(now_.footprint) <= memory_.budget() && memory_.affords_float64(now_.footprint);
  }
  bool small_enough() const { return has_room() && (memory_.gpu() || now_.footprint.work <= kMostCpuWork); }
  double cost(const Footprint& footprint) const {
    return for_work_ ? footprint.work : memory_.bulk(footprint);
  }

  bool step() {
    if (std::exchange(for_work_, has_room()) != has_room()) gains_.assign(gains_.size(), {});
    std::vector<std::size_t> largest_first(now_.knobs.size());
    std::iota(largest_first.begin(), largest_first.end(), 0);
    std::ranges::stable_sort(largest_first, std::greater(),
                             [&](std::size_t i) { return now_.knobs[i].value; });
    for (const FitStage& stage : kFitStages) {
      for (const std::size_t index : largest_first) {
        if (is_worth_a_try(index, stage) && shrink(index, stage)) return true;
      }
    }
    return false;
  }

  bool is_worth_a_try(std::size_t index, const FitStage& stage) const {
    const Gain& gain = gains_[index];
    const Knob& knob = now_.knobs[index];
    if (knob.kind != stage.kind || knob.value / 2 < stage.floor) return false;
    return gain.share >= stage.least_gain || cost(now_.footprint) < gain.at_cost / 2;
  }

  bool shrink(std::size_t index, const FitStage& stage) {
    const double before = cost(now_.footprint);
    gains_[index] = {0, before};
    for (const std::int64_t value : smaller_values(now_.knobs[index].value)) {
      for (std::vector<Knob>& knobs : turnings(now_.knobs, index, value)) {
        Footprint footprint = measure_(knobs);
        if (!footprint.as_sound_as(now_.footprint)) continue;
        gains_[index].share = 1 - cost(footprint) / before;
        if (gains_[index].share < stage.least_gain) return false;
        now_ = {std::move(knobs), std::move(footprint)};
        return true;
      }
    }
    return false;
  }

  const MemoryModel& memory_;
  const MeasureKnobs& measure_;
  Fitting now_;
  std::vector<Gain> gains_;
  bool for_work_ = false;
};

}  // namespace

Fitting fit_knobs(const std::vector<Knob>& knobs, const MemoryModel& memory, const MeasureKnobs& measure) {
  return Shrinker(knobs, memory, measure).run();
}

}  // namespace winnow::judge
