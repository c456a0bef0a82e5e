// The problems that a sweep file of PopcornBench selects, as its run_sweep.py selects them.
#pragma once

#include <map>

#include "problem/suite.hpp"
#include "sweep/config.hpp"

namespace winnow::sweep {

// The fields have the keys' names.
struct PopcornSelection {
  using IdsByLevel = std::map<int, std::vector<int>>;

  std::vector<int> levels;
  std::vector<std::string> variants;
  std::vector<int> problem_subset;
  IdsByLevel problem_subset_by_level;
  std::map<std::string, IdsByLevel> problem_subset_by_variant_level;
  bool multi_gpu = false;
  std::optional<bool> popcorn_stress_eval;

  bool hardware_translation = false;
  std::string source_kernel_dir;
  std::string source_backend;
  std::string hardware_translation_io_dir;
  std::string hardware_translation_oracle_dir;
};

// Throws UsageError.
std::vector<SweepProblem> popcorn_problems(const problem::Suite& suite, const PopcornSelection& selection);

}  // namespace winnow::sweep
