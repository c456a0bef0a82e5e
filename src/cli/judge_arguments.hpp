#pragma once

#include "cli/command.hpp"
#include "judge/result/options.hpp"

namespace winnow::cli {

// The options that say which draws are made, and where.
void declare_problem_arguments(Arguments& arguments, judge::Options& options);
// Those, and all the other options of `winnow eval`. Set other defaults before the call.
void declare_judge_arguments(Arguments& arguments, judge::Options& options);

}  // namespace winnow::cli
