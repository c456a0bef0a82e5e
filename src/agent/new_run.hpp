#pragma once

#include "agent/settings.hpp"
#include "base/source_text.hpp"
#include "store/run.hpp"

namespace winnow::agent {

// A run that has not begun. Reads the files and checks the settings and the prompts, but runs and stores
// nothing. The caller gives it a name and a cell. Throws UsageError.
store::Run new_run(const base::Path& problem, Settings settings);

// As it was when the run began, with the folder that holds its data.
base::Source problem_of(const store::Run& run);

// Changes the settings with which a run goes on. Throws UsageError.
void set_settings(store::Run& run, Settings settings);

struct Placement {
  std::optional<int> level;
  std::optional<std::string> variant;
};

// From the last folders of a path such as level1/popcorn/17_X.py or level2/5_Y.py.
Placement placement_of(const base::Path& problem);

}  // namespace winnow::agent
