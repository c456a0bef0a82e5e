#include "compat/run_folder.hpp"

#include <fmt/format.h>

#include <map>
#include <regex>
#include <set>

#include "base/errors.hpp"
#include "base/json.hpp"
#include "base/names.hpp"
#include "base/text.hpp"
#include "compat/python_json.hpp"

namespace winnow::compat {
namespace {

constexpr int kFolderDepth = 2;  // VARIANT/MODEL.
constexpr const char* kResultsFile = "eval_results.json";

// Empty unless there is such a string.
std::string text_field(const Json& object, const char* key) {
  const auto found = object.find(key);
  return found != object.end() && found->is_string() ? found->get<std::string>() : "";
}

std::optional<EarlierVerdict> earlier_verdict(const Json& result) {
  if (!result.contains("correctness") || !result["correctness"].is_boolean()) return std::nullopt;
  EarlierVerdict verdict{.correct = result["correctness"]};
  verdict.compiled = verdict.correct || (result.contains("compiled") && result["compiled"] == true);
  if (!result.contains("metadata")) return verdict;
  for (const char* key :
       {"correctness_issue", "runtime_error", "compilation_error", "cuda_error", "other_error", "error"}) {
    if (verdict.reason.empty()) verdict.reason = base::shorten(text_field(result["metadata"], key), 400);
  }
  return verdict;
}

judge::Precision precision_named(std::string_view name) {
  return base::from_name<judge::Precision>(std::string(name)).value_or(judge::Precision::AsMade);
}

// The samples of one folder, without those of the folders in it.
class FolderReader {
 public:
  FolderReader(const base::Path& root, base::Path folder, std::vector<std::string>& warnings)
      : path_(root / folder), folder_(std::move(folder)), warnings_(warnings) {}

  // `names` are sorted.
  std::vector<Sample> read(const std::vector<std::string>& names) {
    for (const std::string& name : names) forgiving([&] { take_file(name); });
    const auto has = [&](const char* name) { return std::ranges::binary_search(names, name); };
    if (samples_.empty()) return {};
    if (has(kResultsFile)) forgiving([&] { take_results(); });
    if (has("generation_config.yaml")) forgiving([&] { take_generation_config(); });
    std::vector<Sample> samples;
    for (auto& [key, sample] : samples_) samples.push_back(std::move(sample));
    return samples;
  }

 private:
  // One damaged record should not cost a whole run.
  template <typename Step>
  void forgiving(const Step& step) {
    try {
      step();
    } catch (const base::UsageError& error) {
      warnings_.push_back(std::string(error.what()) + "; it was left out");
    }
  }

  Sample& sample(int level, int problem_id, int sample_id, const std::string& file) {
    return samples_
        .try_emplace({level, problem_id, sample_id}, Sample{folder_, level, problem_id, sample_id, file})
        .first->second;
  }

  base::Path record(const std::string& name) const {
    std::error_code missing;
    if (std::filesystem::is_regular_file(path_ / name, missing)) return path_ / name;
    throw base::UsageError((path_ / name).string() + " is not a file");
  }

  void take_file(const std::string& name) {
    static const std::regex pattern(
        R"(level_(\d{1,9})_problem_(\d{1,9})(?:_sample_(\d{1,9}))?_(kernel\.py|trajectory\.json))");
    std::smatch match;
    if (!std::regex_match(name, match, pattern)) {
      if (name.starts_with('.') || !name.ends_with(".py")) return;
      throw base::UsageError((path_ / name).string() +
                             " is not named like level_1_problem_7_sample_0_kernel.py");
    }
    const std::string kernel = name.substr(0, match.position(4)) + "kernel.py";
    Sample& found =
        sample(std::stoi(match[1]), std::stoi(match[2]), match[3].matched ? std::stoi(match[3]) : 0, kernel);
    if (name != kernel) return take_trajectory(record(name), found);
    if (found.has_file)
      throw base::UsageError("{} is the same sample as {}", (path_ / name).string(), found.file);
    found.file = name;
    found.has_file = true;
  }

  static void take_trajectory(const base::Path& path, Sample& sample) {
    const Json trajectory = read_python_json(path);
    sample.problem_name = text_field(trajectory, "problem_name");
    sample.precision = precision_named(text_field(trajectory, "precision"));
    if (trajectory.contains("final_result")) sample.earlier = earlier_verdict(trajectory["final_result"]);
  }

  void take_results() {
    const base::Path path = record(kResultsFile);
    const int level = samples_.begin()->second.level;
    if (level != samples_.rbegin()->second.level)
      throw base::UsageError(path.string() + " names no levels, and its folder has kernels of several");
    const Json results = read_python_json(path);
    static const std::regex number(R"(\d{1,9})");
    std::size_t odd = 0;
    for (const auto& [id, value] : results.items()) {
      // Early runs have one result for each problem, in place of a list.
      for (const Json& result : value.is_array() ? value : Json::array({value})) {
        const auto verdict = earlier_verdict(result);
        const std::string sample_id = result.contains("sample_id") ? result["sample_id"].dump() : "0";
        if (!verdict || !std::regex_match(id, number) || !std::regex_match(sample_id, number)) {
          ++odd;
          continue;
        }
        const std::string file = fmt::format("level_{}_problem_{}_sample_{}_kernel.py", level, id, sample_id);
        sample(level, std::stoi(id), std::stoi(sample_id), file).earlier = verdict;
      }
    }
    if (odd > 0)
      warnings_.push_back(fmt::format("{}: {} of its entries hold no verdict", path.string(), odd));
  }

  void take_generation_config() {
    const base::Path path = record("generation_config.yaml");
    const std::string text = base::decode_text(path.string(), base::read_user_file(path, 1 << 20));
    constexpr std::string_view kKey = "precision:";
    for (const std::string_view line : base::split(text, '\n')) {
      if (!line.starts_with(kKey)) continue;
      std::string value(base::trim(line.substr(kKey.size())));
      std::erase_if(value, [](char letter) { return letter == '"' || letter == '\''; });
      for (auto& [key, sample] : samples_) sample.precision = precision_named(value);
    }
  }

  base::Path path_;
  base::Path folder_;
  std::vector<std::string>& warnings_;
  std::map<std::tuple<int, int, int>, Sample> samples_;
};

void read_into(RunFolder& run, const base::Path& root, const base::Path& folder, int depth) {
  std::vector<std::string> names;
  std::set<std::string> folders;
  std::error_code error;
  for (const auto& entry : std::filesystem::directory_iterator(root / folder, error)) {
    names.push_back(entry.path().filename().string());
    std::error_code dangling;
    if (entry.is_directory(dangling) && !names.back().starts_with('.')) folders.insert(names.back());
  }
  if (error) {
    const std::string message = fmt::format("cannot read {}: {}", (root / folder).string(), error.message());
    if (depth == 0) throw base::UsageError(message);
    run.warnings.push_back(message);
  }
  std::ranges::sort(names);
  std::vector<std::string> warnings;
  const auto samples = FolderReader(root, folder, warnings).read(names);
  run.samples.insert(run.samples.end(), samples.begin(), samples.end());
  // A folder without samples holds something else, such as builds or a report.
  if (!samples.empty()) run.warnings.insert(run.warnings.end(), warnings.begin(), warnings.end());
  if (depth == kFolderDepth) return;
  for (const std::string& name : folders) read_into(run, root, folder / name, depth + 1);
}

}  // namespace

RunFolder read_run_folder(const base::Path& root) {
  RunFolder run;
  read_into(run, root, {}, 0);
  if (run.samples.empty()) {
    throw base::UsageError(root.string() +
                           " holds no kernels: a run of KernelBench has files such as "
                           "level_1_problem_7_sample_0_kernel.py, and one of PopcornBench "
                           "VARIANT/MODEL/level_1_problem_7_kernel.py");
  }
  return run;
}

}  // namespace winnow::compat
