// A run's samples, each with its problem and, once it has one, its verdict.
#pragma once

#include <vector>

#include "compat/run_folder.hpp"
#include "problem/suite.hpp"
#include "service/request.hpp"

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
  service::ToolRequest request;

  State state = State::Open;
  judge::Evaluation evaluation;  // If Judged.
  std::string obstacle;          // If it could not be.

  bool has_verdict() const { return state == State::Judged || state == State::NoKernel; }
  bool correct() const { return state == State::Judged && evaluation.correct(); }
};

// `variant` may be empty: it then follows from the folders' names. The run's precision holds unless the
// options name one. Throws a UsageError if the suite has the problem of no sample.
std::vector<Case> open_cases(const base::Path& run, std::vector<Sample> samples, const problem::Suite& suite,
                             const std::string& variant, const judge::Options& options);

}  // namespace winnow::compat
