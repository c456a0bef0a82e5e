// How a kernel becomes the best of a record: only by beating the best so far in a contest.
#pragma once

#include "service/contest.hpp"
#include "store/records.hpp"

namespace winnow::service {

// What came of a challenge.
struct Standing {
  enum class Kind {
    Best,  // Already, or since there was none.
    Won,
    Tied,
    Lost,
    Hopeless,   // Too slow to need a contest.
    Rejected,   // Wrong on the contest's draws.
    Unfit,      // It may hang.
    Undecided,  // The machine failed, or the holder did.
  };
  Kind kind = Kind::Undecided;
  std::optional<store::Tried> holder;  // Whom it met.
  measure::Ratio speedup;
  std::string cause;                           // For Rejected and Undecided.
  std::optional<judge::Evaluation> rejection;  // For Rejected.
  bool leads = false;                          // For Tied: as in Margin.

  std::optional<store::KernelNumber> best_after(store::KernelNumber challenger) const {
    if (kind == Kind::Best || kind == Kind::Won) return challenger;
    return holder ? std::optional(holder->kernel) : std::nullopt;
  }
};

// `name` is what the reader calls the challenger. One with ids of its own is not told the holder's.
std::string render(const Standing& standing, const std::string& name, bool with_ids);

// For one call, on one thread. Any number may work on a record at once.
class Succession {
 public:
  Succession(store::Records& records, std::int64_t record, Tools& tools, const ToolRequest& request, bool gpu,
             judge::Progress progress);

  // Stores a verdict. False if the kernel was wrong on other draws, which passing the familiar ones does not
  // clear.
  bool judged(store::KernelNumber kernel, const judge::Evaluation& evaluation);
  // Runs nothing.
  void fill_vacancy(store::KernelNumber kernel);
  // Afterwards it holds up to `more` contests that are overdue, such as one that a killed process left.
  Standing challenge(store::KernelNumber kernel, std::size_t more);
  void settle(std::size_t most);

 private:
  std::optional<store::Tried> under_todays_rules(store::KernelNumber kernel);
  std::optional<store::Tried> holder();
  Standing meet_the_best(store::KernelNumber kernel, bool again);
  // Nothing if the holder has fallen, so that the challenger has to meet the next.
  std::optional<Standing> hold_contest(const store::Tried& challenger, const store::Tried& holder,
                                       bool a_lead_wins);
  void settle_unlocked(std::size_t most);

  store::Records& records_;
  const std::int64_t record_;
  Tools& tools_;
  const ToolRequest& request_;
  const double hopeless_;
  const judge::Progress progress_;
  const std::string rules_;
};

}  // namespace winnow::service
