// A run's samples, each with its problem and, once it has one, its verdict.
#pragma once

#include <vector>

#include "base/json.hpp"
#include "base/source_text.hpp"
#include "compat/run_folder.hpp"
#include "problem/suite.hpp"

namespace winnow::compat {

struct Case {
  enum class State {
    Open,
    Judged,
    NoKernel,  // The model gave none.
    BadInput,  // The kernel's file or its problem cannot be used.
    MachineFailed,
  };

  Sample sample;
  std::string variant;
  base::Source problem;
  base::Source kernel;
  judge::Options options;

  State state = State::Open;
  Json evaluation;       // If Judged.
  std::string obstacle;  // If it could not be.

  bool has_verdict() const { return state == State::Judged || state == State::NoKernel; }
  bool correct() const { return state == State::Judged && evaluation.at("verdict") == "correct"; }
};

// `variant` may be empty: it then follows from the folders' names. The run's precision holds unless the
// options name one. Throws a UsageError if the suite has the problem of no sample.
std::vector<Case> open_cases(const base::Path& run, std::vector<Sample> samples, const problem::Suite& suite,
                             const std::string& variant, const judge::Options& options);

}  // namespace winnow::compat
