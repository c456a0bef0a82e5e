#pragma once

#include <array>
#include <optional>
#include <string>
#include <vector>

#include "base/json_fwd.hpp"
#include "base/source_text.hpp"
#include "judge/result/least_time.hpp"
#include "profile/counters.hpp"
#include "profile/language.hpp"
#include "profile/machine_code.hpp"
#include "profile/occupancy.hpp"

namespace winnow::profile {

enum class Bound { Launch, Latency, Memory, Compute };
constexpr auto names(Bound) { return std::array{"launch", "latency", "memory", "compute"}; }

// The launches of a call that have one name and one shape.
struct Kernel {
  measure::Activity launch;  // The first.
  int calls = 0;
  double time_us = 0;  // Of all of them.
  double share = 0;    // Of the device time, from 0 to 1.
  std::optional<Occupancy> occupancy;
  std::optional<Counters> counters;  // Of one launch.
  std::optional<CodeSummary> code;
  std::map<Operation, int> lines;  // Where the candidate has most of each kind of instruction.
  int line = 0;                    // Of its definition. 0 if that is not known.
  Language language = Language::Cuda;

  double blocks() const { return 1.0 * launch.grid[0] * launch.grid[1] * launch.grid[2]; }
  std::string short_name() const;
};

struct Hint {
  std::string code;
  std::string message;
  double saved_us = 0;  // An estimate.
  int line = 0;
  double gain = 1;  // The estimated speedup of the whole call.
};

// All that was measured. The rest of a profile follows from it.
struct Observations {
  device::Specs device;
  measure::Ceilings ceilings;
  judge::Work work;
  judge::Timing timing;
  std::vector<measure::Activity> activities;
  std::string remarks;  // The compiler's.
  std::string ncu_log;
  std::string why_no_counters;
  std::vector<CompiledKernel> code;
  std::optional<double> busy_threads;  // On the CPU.
  bool vectorised_by_hand = false;  // The compiler then says of each such loop that it did not vectorise it.
};

enum class Trend { Better, Worse, Unclear };
constexpr auto names(Trend) { return std::array{"better", "worse", "no clear change"}; }

struct Change {
  struct Figure {
    std::string name;
    double before = 0;
    double after = 0;
    WINNOW_FIELDS(name, before, after)
  };
  Trend trend = Trend::Unclear;
  double before_us = 0;
  double noise_us = 0;
  std::vector<Figure> figures;  // Of the main kernel. They get no judgement.
};

struct Profile {
  Observations seen;
  double time_us = 0;
  double noise_us = 0;
  double gaps_us = 0;  // Between the launches.
  int launches = 0;
  std::vector<Kernel> kernels;  // The longest first.
  judge::LeastTime least;
  Bound bound = Bound::Latency;
  std::string evidence;
  std::vector<Hint> hints;          // The largest gain first.
  std::vector<std::string> guides;  // Topics that bear on the hints, or on the kind of work.
  std::optional<Change> change;
  double seconds = 0;  // That the profile took, beyond the evaluation.

  double sol() const { return least.sol(time_us); }
  // Than the baseline, by either clock.
  bool slower() const;
  bool at_limit() const { return !slower() && time_us - least.us() <= noise_us; }
  bool has_counters() const;
  // Of all kernels, weighted by their time.
  Shares stalls() const;
};

// Needs no device.
Profile diagnose(Observations observations, const base::Source& candidate, const Profile* previous);

Json to_json(const Profile& profile);
// For a person or a model. Safe on a terminal.
std::string render(const Profile& profile, const judge::RenderOptions& options = {});

}  // namespace winnow::profile
