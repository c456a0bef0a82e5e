// How a model did over a set of runs. docs/reference/reports.md defines each score.
#pragma once

#include "report/entry.hpp"

namespace winnow::report {

class Scores {
 public:
  explicit Scores(const Entries& entries);

  std::size_t runs = 0;    // Those that count.
  std::size_t others = 0;  // Unfinished, or ended by a fault that is not the model's.
  Figure built;
  Figure speedup;       // Geometric mean over the correct runs.
  Figure loop_speedup;  // The same, over those of them that have one.
  Figure sol;           // Mean over the correct runs.
  Figure tokens;        // Mean.
  Figure seconds;       // Mean.
  Figure cost_usd;      // Sum, over the other runs too: they were paid for.
  std::map<std::string, std::size_t> rejections;
  Definitions definitions;  // Of the runs that count.

  // The share of runs that are correct and more than `p` times as fast. A tie is not faster.
  Figure fast(double p) const;
  // The chance that any of a model's `k` runs of a problem is correct: the unbiased estimate, averaged over
  // the problems with that many runs.
  Figure pass_at(std::size_t k) const;
  // The median number of runs of a problem.
  std::size_t repeats() const;

 private:
  struct Attempts {
    std::size_t runs = 0;
    std::size_t correct = 0;
  };
  std::vector<Attempts> problems_;
  std::vector<double> speedups_;  // One for each correct run, ascending.
};

Entries without_weak(const Entries& entries);

// One element for each sweep, variant, model and level.
Json scores_json(const Entries& entries);

}  // namespace winnow::report
