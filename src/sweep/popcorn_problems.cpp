#include "sweep/popcorn_problems.hpp"

#include <fmt/format.h>

#include "sweep/keys.hpp"

namespace winnow::sweep {
namespace {

constexpr std::string_view kTranslationVariant = "hardware_translation_stub";

// PopcornBench has this list in its code: the problems that need more than one GPU.
bool needs_several_gpus(const problem::SuiteProblem& problem, const std::string& variant) {
  return problem.level == 2 && variant == "popcorn" && among({2, 11, 18, 27, 34, 38}, problem.id);
}

bool fits_gpu_mode(const problem::SuiteProblem& problem, const std::string& variant, bool multi_gpu) {
  if (problem.level == 5 && variant == kTranslationVariant) return true;
  return needs_several_gpus(problem, variant) == multi_gpu;
}

// Empty for all.
const std::vector<int>& chosen_ids(const PopcornSelection& selection, const std::string& variant, int level) {
  const auto by_variant = selection.problem_subset_by_variant_level.find(variant);
  if (by_variant != selection.problem_subset_by_variant_level.end() && by_variant->second.contains(level))
    return by_variant->second.at(level);
  const auto by_level = selection.problem_subset_by_level.find(level);
  return by_level != selection.problem_subset_by_level.end() ? by_level->second : selection.problem_subset;
}

// The file's paths start at the checkout, whose KernelBench/ is the suite's root under whatever name.
base::Path in_checkout(const problem::Suite& suite, const base::Path& path) {
  const bool in_root = !path.empty() && *path.begin() == "KernelBench";
  return (suite.root() / (in_root ? path.lexically_relative("KernelBench") : ".." / path)).lexically_normal();
}

base::Path namesake(const base::Path& problem, const base::Path& folder, const char* key,
                    const std::vector<std::string>& endings) {
  std::error_code missing;
  const std::string stem = problem.stem().string();
  for (const std::string& ending : endings) {
    if (std::filesystem::is_regular_file(folder / (stem + ending), missing)) return folder / (stem + ending);
  }
  throw base::UsageError(
      "'{}' is {}, which {}", key, folder.string(),
      std::filesystem::is_directory(folder, missing)
          ? fmt::format("has no {}{{{}}}; leave it out of 'problem_subset'", stem, fmt::join(endings, ","))
          : "is not a folder");
}

std::optional<int> declared_ranks(const base::Path& contract) {
  std::error_code missing;
  if (!std::filesystem::is_regular_file(contract, missing)) return std::nullopt;
  std::optional<int> ranks;
  Keys keys;
  keys.count("distributed_world_size", ranks);
  std::vector<Remark> of_no_interest;
  keys.read(contract, read_toml_tables(contract).front(), &of_no_interest);
  return ranks;
}

// The suite's own file is only a stub then. The model, and the kernel to port, have its name elsewhere.
void make_translation(SweepProblem& problem, int level, const problem::Suite& suite,
                      const PopcornSelection& selection) {
  const base::Path stub = problem.path;
  demand(!selection.hardware_translation_oracle_dir.empty(),
         "hardware translation needs 'hardware_translation_oracle_dir'");
  problem.path = namesake(stub, in_checkout(suite, selection.hardware_translation_oracle_dir),
                          "hardware_translation_oracle_dir", {".py", "_oracle.py"});
  const std::string sources =
      !selection.source_kernel_dir.empty()
          ? selection.source_kernel_dir
          : fmt::format("KernelBench/level{}/_translation_sources/{}", level, selection.source_backend);
  problem.settings["agent"]["start_from"] =
      namesake(stub, in_checkout(suite, sources), "source_kernel_dir", {".py", ".cu", ".cuh"}).string();
  // Without multi_gpu, each of PopcornBench's workers sees one GPU.
  if (!selection.multi_gpu || selection.hardware_translation_io_dir.empty()) return;
  const base::Path contracts = in_checkout(suite, selection.hardware_translation_io_dir);
  if (const auto ranks = declared_ranks(contracts / (stub.stem().string() + ".toml")))
    problem.settings["judge"]["ranks"] = *ranks;
}

}  // namespace

std::vector<SweepProblem> popcorn_problems(const problem::Suite& suite, const PopcornSelection& selection) {
  std::vector<SweepProblem> problems;
  for (const std::string& variant : selection.variants) {
    for (const int level : selection.levels) {
      const std::vector<int>& ids = chosen_ids(selection, variant, level);
      for (const problem::SuiteProblem& found : suite.problems(level, variant)) {
        if (!ids.empty() && !among(ids, found.id)) continue;
        if (!fits_gpu_mode(found, variant, selection.multi_gpu)) continue;
        SweepProblem problem{found.path, found.path.lexically_relative(suite.root()).string()};
        // Two variants without a folder of their own fall back to the same files.
        if (std::ranges::count(problems, problem.key, &SweepProblem::key) > 0) continue;
        if (selection.popcorn_stress_eval.value_or(variant == "popcorn2"))
          problem.settings["judge"]["vary_shapes"] = true;
        if (selection.hardware_translation) make_translation(problem, level, suite, selection);
        problems.push_back(std::move(problem));
      }
    }
  }
  demand(!problems.empty(), "'levels', 'variants', 'multi_gpu' and the subsets leave no problem");
  return problems;
}

}  // namespace winnow::sweep
