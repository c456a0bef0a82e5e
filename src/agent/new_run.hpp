#pragma once

#include "agent/settings.hpp"
#include "problem/problem.hpp"
#include "store/run.hpp"

namespace winnow::agent {

// A run that has not begun. Reads the files and checks the settings and the prompts, but runs and stores
// nothing. The caller gives it a name and a cell. Throws UsageError.
store::Run new_run(const base::Path& problem, Settings settings);

// As it was when the run began, with the folder that holds its data.
problem::Problem problem_of(const store::Run& run);

// Changes the settings with which a run goes on. Throws UsageError.
void set_settings(store::Run& run, Settings settings);

}  // namespace winnow::agent
