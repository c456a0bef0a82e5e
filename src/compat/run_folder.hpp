// Reads the folders that KernelBench's and PopcornBench's scripts write.
//
//   level_1_problem_7_sample_0_kernel.py, eval_results.json, generation_config.yaml     KernelBench
//   [VARIANT/][MODEL/]level_1_problem_7_{kernel.py,trajectory.json}, sweep_config.json  PopcornBench
#pragma once

#include <optional>
#include <string>
#include <vector>

#include "base/files.hpp"
#include "judge/result/options.hpp"

namespace winnow::compat {

// What the other harness had recorded.
struct EarlierVerdict {
  bool compiled = false;
  bool correct = false;
  std::string reason;  // If it gave one for a rejection.
};

struct Sample {
  base::Path folder;  // Relative to the run's folder. Empty for that folder itself.
  int level = 0;
  int problem_id = 0;
  int sample_id = 0;
  std::string file;       // The kernel's file name, or the one that it would have.
  bool has_file = false;  // Otherwise only the records mention this sample.
  std::optional<EarlierVerdict> earlier;
  std::string problem_name;  // If the run recorded it.
  judge::Precision precision = judge::Precision::AsMade;

  std::string name() const { return (folder / file).string(); }
};

struct RunFolder {
  std::vector<Sample> samples;        // By folder, level, problem and sample.
  std::vector<std::string> warnings;  // About files that were left out.
};

// Throws a UsageError if there is no sample at all.
RunFolder read_run_folder(const base::Path& root);

}  // namespace winnow::compat
