#include "sweep/popcorn_file.hpp"

#include <fmt/core.h>

#include <limits>

#include "base/names.hpp"
#include "base/words.hpp"
#include "service/catalogue.hpp"
#include "sweep/keys.hpp"
#include "sweep/popcorn_problems.hpp"

namespace winnow::sweep {
namespace {

struct IgnoredKeys {
  std::string_view table;
  std::vector<std::string> keys;
  const char* reason;
};

const std::vector<IgnoredKeys>& ignored_popcorn_keys() {
  static const std::vector<IgnoredKeys> kAll = {
      {"run", {"dataset_name"}, "problems come from the checkout"},
      {"run", {"gpu_arch", "hardware_gpu_name"}, "it is read from the device"},
      {"run",
       {"stress_refs_root", "stress_tiers", "stress_num_correct_trials_per_tier"},
       "stress files are not read; winnow varies a problem's own sizes"},
      {"run",
       {"source_hardware_gpu_name", "source_node_shape", "target_node_shape"},
       "the prompt shows the kernel to port, and describes the device at hand"},
      {"run", {"hidden_reference_kernel_dir"}, "the problem is the reference"},
      {"run",
       {"dynamic_eval_timeout", "reference_probe_enabled"},
       "as in PopcornBench, it counts only in [agent]"},
      {"agent",
       {"reasoning_context_max_chars", "chat_context_tail_messages"},
       "history is kept whole until the model's server refuses it, and then condensed"},
      {"agent", {"stream_torchrun_stdout"}, "what a candidate prints is kept in its result"},
      {"agent", {"reference_probe_timeout_s"}, "the reference runs in any case, under a limit of its own"},
      {"parallelism",
       {"use_eval_queue", "perf_lock_per_gpu"},
       "a device always measures one candidate at a time"},
      {"parallelism", {"eval_rpc_timeout_s"}, "only a candidate's own running is limited, not its waiting"},
      {"models", {"omit_chat_run_meta"}, "no run metadata is ever sent"},
  };
  return kAll;
}

PopcornSelection::IdsByLevel ids_by_level(const std::string& key, const Json& table) {
  const std::string rule = "'" + key + "' must give lists of ids for levels, such as 1 = [2, 17]";
  demand(table.is_object(), rule);
  PopcornSelection::IdsByLevel ids;
  for (const auto& item : table.items()) {
    const auto level = base::parse_number<int>(item.key());
    demand(level.has_value(), rule);
    ids[*level] = whole_numbers(item.value(), rule);
  }
  return ids;
}

problem::Suite find_checkout(const base::Path& file, const std::string& suite) {
  if (!suite.empty()) return problem::Suite(std::filesystem::absolute(suite).lexically_normal());
  std::error_code missing;
  for (base::Path folder :
       {std::filesystem::absolute(file).lexically_normal().parent_path(), std::filesystem::current_path()}) {
    for (; folder.has_relative_path(); folder = folder.parent_path()) {
      if (std::filesystem::is_directory(folder / "KernelBench", missing))
        return problem::Suite(folder / "KernelBench");
    }
  }
  throw base::UsageError(
      "this is a sweep file of PopcornBench, but neither it nor the current folder lies in a checkout; "
      "name one with --suite DIR");
}

// PopcornBench has one limit for a check and one for a submission. The larger holds for both here.
struct PopcornTimeouts {
  bool dynamic = false;
  bool probe = true;
  std::optional<double> ceiling;
  std::array<double, 4> floors_and_overheads{120, 120, 300, 180};
  std::array<double, 2> factors{10, 10};

  void apply(judge::Options& options) const {
    options.timeout = ceiling.value_or(options.timeout);
    if (!dynamic || !probe) return;
    const double floor = *std::ranges::max_element(floors_and_overheads);
    options.timeout = std::min(floor, ceiling.value_or(floor));
    options.timeout_scale = std::max(factors[0], factors[1]);
  }
};

class PopcornReader {
 public:
  explicit PopcornReader(base::Path file) : file_(std::move(file)) {
    config_.report.serve = true;  // On loopback, unless the file names another host.
    config_.report.port = 8765;
    shared_.agent = {.max_seconds = 1800, .tools = {"basic"}, .hide_speedup = true, .stock_check = false};
  }

  Config read(const std::vector<Table>& tables, const std::string& suite) {
    for (const Table& table : tables) {
      if (table.name != "models") read_table(table, keys_of(table));
    }
    settle_shared_settings();
    for (const Table& table : tables) {
      if (table.name == "models") add_model(table);
    }
    try {
      demand(!selection_.levels.empty(), "[run] needs 'levels'");
      config_.problems = popcorn_problems(find_checkout(file_, suite), selection_);
    } catch (const base::UsageError& error) {
      refuse_at(file_, 0, error.what());
    }
    std::ranges::stable_sort(config_.ignored, {}, &Remark::line);
    return config_;
  }

 private:
  Keys keys_of(const Table& table) {
    if (table.name == "run") return run_keys();
    if (table.name == "agent") return agent_keys();
    if (table.name == "parallelism") return parallelism_keys();
    return table.name == "report" ? report_keys(config_.report, "serve_") : Keys();
  }

  // As in PopcornBench, an unknown key does not stop the sweep.
  void read_table(const Table& table, Keys keys) {
    for (const Entry& entry : table.entries) lines_[entry.key] = entry.line;
    for (const IgnoredKeys& ignored : ignored_popcorn_keys()) {
      if (ignored.table != table.name) continue;
      for (const std::string& key : ignored.keys)
        keys.add(key, [this, &key, &ignored](const Json&) { remark(key, ignored.reason); });
    }
    keys.read(file_, table, &config_.ignored);
  }

  void remark(const std::string& key, std::string reason, bool in_part = false) {
    config_.ignored.push_back({key, lines_[key], std::move(reason), in_part});
  }

  Keys run_keys() {
    Keys keys = selection_keys();
    keys.bind("name", config_.name, "a string that is not empty", [this] { return !config_.name.empty(); });
    keys.bind("runs_dir", runs_dir_, "a path");
    keys.bind("force_rerun", config_.rerun, "true or false");
    keys.choice("dataset_src", dataset_src_, {"local", "huggingface"});
    keys.bind("backend", shared_.agent.backend, "a string");
    keys.choice("precision", precision_, {"fp32", "fp16", "bf16"});
    keys.choice("timing_method", timing_method_,
                {"cuda_event", "do_bench", "do_bench_impl", "host_time", "nsight_python_time"});
    keys.count("num_correct_trials", shared_.judge.trials, 1000);
    keys.count("submit_num_correct_trials", submit_trials_, 1000);
    keys.count("num_perf_trials", shared_.judge.timed_calls, 10'000);
    keys.add("tools", [this](const Json& value) {
      std::vector<std::string>& tools = shared_.agent.tools;
      const Json list = value == "default" ? Json::array({"basic"}) : value;
      demand(read_value(list.is_string() ? Json::array({list}) : list, tools),
             "'tools' must be \"default\", \"all\", or names of tools");
      if (tools.empty()) tools = {"submit_kernel"};
      service::choose_tools(tools);
    });
    return keys;
  }

  Keys selection_keys() {
    Keys keys;
    keys.numbers("levels", selection_.levels);
    keys.bind("variants", selection_.variants, "a list of strings");
    keys.bind("variant", variant_, "a string");
    keys.numbers("problem_subset", selection_.problem_subset);
    keys.add("problem_subset_by_level", [this](const Json& value) {
      selection_.problem_subset_by_level = ids_by_level("problem_subset_by_level", value);
    });
    const std::string by_variant = "problem_subset_by_variant_level";
    keys.add(by_variant, [this, by_variant](const Json& value) {
      demand(value.is_object(), "'" + by_variant + "' must have a table for each variant");
      for (const auto& item : value.items())
        selection_.problem_subset_by_variant_level[item.key()] = ids_by_level(by_variant, item.value());
    });
    keys.bind("popcorn_stress_eval", selection_.popcorn_stress_eval, "true or false");
    keys.bind("prompt_option", prompt_option_, "a string");
    keys.bind("source_kernel_dir", selection_.source_kernel_dir, "a path");
    keys.bind("source_backend", selection_.source_backend, "a string");
    keys.bind("hardware_translation_io_dir", selection_.hardware_translation_io_dir, "a path");
    keys.bind("hardware_translation_oracle_dir", selection_.hardware_translation_oracle_dir, "a path");
    return keys;
  }

  Keys agent_keys() {
    agent::Policy& policy = shared_.agent;
    Keys keys;
    keys.count("max_turns", policy.max_turns);
    keys.count("max_tool_calls", policy.max_tool_calls);
    keys.at_least_zero("warn_turns_remaining", policy.warn_turns);
    keys.at_least_zero("turn_delay_s", turn_delay_);
    keys.at_least_zero("llm_error_retries", shared_.model.retries);
    keys.at_least_zero("tool_output_context_max_chars", policy.max_result_bytes);
    keys.bind("reasoning_effort", shared_.model.reasoning_effort, "a string");
    keys.bind("verbose", config_.verbose, "true or false");
    keys.count("distributed_torchrun_world_size", shared_.judge.ranks, 64);
    keys.seconds("eval_torchrun_timeout_s", timeouts_.ceiling);
    keys.bind("dynamic_eval_timeout", timeouts_.dynamic, "true or false");
    keys.bind("reference_probe_enabled", timeouts_.probe, "true or false");
    for (const std::size_t i : {0, 1}) {
      const std::string tool = i == 0 ? "correctness" : "submit";
      keys.at_least_zero(tool + "_floor_s", timeouts_.floors_and_overheads.at(2 * i));
      keys.at_least_zero(tool + "_overhead_s", timeouts_.floors_and_overheads.at(2 * i + 1));
      keys.at_least_zero(tool + "_timeout_k", timeouts_.factors.at(i));
    }
    return keys;
  }

  Keys parallelism_keys() {
    Keys keys;
    keys.count("num_gpu_devices", gpus_, 1024);
    keys.count("agents_per_gpu", config_.agents_per_device, kMaxAgentsPerDevice);
    keys.bind("multi_gpu", selection_.multi_gpu, "true or false");
    keys.seconds("worker_timeout_s", shared_.agent.max_seconds);
    keys.at_least_zero("llm_global_concurrency", global_concurrency_);
    return keys;
  }

  void settle_shared_settings() {
    if (config_.name.empty()) config_.name = file_.stem().string();
    if (runs_dir_) config_.store = (std::filesystem::absolute(*runs_dir_) / "winnow").lexically_normal();
    if (global_concurrency_ > 0) config_.max_requests = global_concurrency_;
    for (int i = 0; i < (selection_.multi_gpu ? 1 : gpus_); ++i)
      config_.devices.push_back(fmt::format("cuda:{}", i));
    if (shared_.agent.max_result_bytes == 0) shared_.agent.max_result_bytes = std::numeric_limits<int>::max();
    settle_selection();
    settle_judge(shared_.judge);
  }

  void settle_selection() {
    if (selection_.variants.empty()) selection_.variants = {variant_};
    if (dataset_src_ == "huggingface") remark("dataset_src", "problems come from the checkout");
    if (selection_.popcorn_stress_eval.value_or(false)) {
      remark("popcorn_stress_eval",
             "other sizes are tried as by --vary-shapes, and a kernel that fails them is marked as "
             "specialised, not rejected",
             true);
    }
    selection_.hardware_translation = prompt_option_ == "hardware_translation";
    if (selection_.source_backend.empty()) selection_.source_backend = shared_.agent.backend;
    if (!selection_.hardware_translation) {
      if (!prompt_option_.empty()) remark("prompt_option", "winnow has prompts of its own");
    } else if (!selection_.hardware_translation_io_dir.empty()) {
      remark("hardware_translation_io_dir",
             "only the numbers of ranks are read; the model is shown the oracle, not the contract", true);
    }
  }

  void settle_judge(judge::Options& options) {
    // PopcornBench overrules the precision for these two.
    if (shared_.agent.backend == "tilelang") precision_ = "fp16";
    if (shared_.agent.backend == "thunderkittens") precision_ = "bf16";
    options.precision = base::from_name<judge::Precision>(precision_).value_or(judge::Precision::AsMade);
    if (timing_method_ == "host_time" || timing_method_ == "nsight_python_time") {
      remark("timing_method", "the speedup comes from CUPTI's records, and host times stand beside it");
    } else if (!timing_method_.empty()) {
      options.timer = judge::Timer::Events;
    }
    if (submit_trials_ && *submit_trials_ != options.trials) {
      options.trials = std::max(options.trials, *submit_trials_);
      remark("submit_num_correct_trials",
             fmt::format("checks and submissions both get {} trials", options.trials), true);
    }
    timeouts_.apply(options);
  }

  void add_model(const Table& table) {
    SweepModel sweep_model{.settings = shared_, .turn_delay = turn_delay_};
    llm::Settings& model = sweep_model.settings.model;
    std::string kind = "openai";
    std::string deployment;
    bool omit_reasoning = false;
    Keys keys;
    keys.bind("name", sweep_model.name, "a string");
    keys.bind("deployment_name", deployment, "a string");
    keys.choice("api_kind", kind, {"openai", "openai_chat"});
    keys.bind("base_url", model.base_url, "a string");
    keys.bind("api_key_env", model.api_key_env, "a string");
    keys.bind("reasoning_effort", model.reasoning_effort, "a string");
    keys.bind("omit_responses_reasoning", omit_reasoning, "true or false");
    keys.seconds("request_timeout_s", model.request_timeout);
    keys.count("tpm", model.tokens_per_minute, std::numeric_limits<int>::max());
    keys.count("rpm", model.requests_per_minute);
    keys.count("max_concurrency", sweep_model.max_requests);
    lines_.erase("reasoning_effort");
    read_table(table, keys);

    const bool chat = kind == "openai_chat";
    if (chat && lines_.contains("reasoning_effort"))
      remark("reasoning_effort", "as in PopcornBench, it is not sent to Chat Completions");
    if (chat || omit_reasoning) model.reasoning_effort.clear();
    model.model = (chat ? "chat:" : "openai:") + (deployment.empty() ? sweep_model.name : deployment);
    if (!sweep_model.max_requests)
      sweep_model.max_requests = std::clamp(model.tokens_per_minute.value_or(250'000) / 25'000, 2, 10);
    try {
      demand(!sweep_model.name.empty(), "this table needs a 'name'");
      config_.add_model(std::move(sweep_model));
    } catch (const base::UsageError& error) {
      refuse_at(file_, table.line, error.what());
    }
  }

  base::Path file_;
  Config config_;
  agent::Settings shared_;
  PopcornSelection selection_;
  PopcornTimeouts timeouts_;
  std::map<std::string, int> lines_;  // Of the keys that were read last.
  std::optional<std::string> runs_dir_;
  std::string dataset_src_;
  std::string variant_ = problem::kDefaultVariant;
  std::string precision_;
  std::string timing_method_;
  std::string prompt_option_;
  std::optional<int> submit_trials_;
  double turn_delay_ = 0;
  int gpus_ = 0;
  int global_concurrency_ = 0;
};

}  // namespace

bool is_popcorn_file(const std::vector<Table>& tables) {
  return std::ranges::any_of(tables, [](const Table& table) { return table.name == "run"; });
}

Config read_popcorn_file(const base::Path& file, const std::vector<Table>& tables, const std::string& suite) {
  return PopcornReader(file).read(tables, suite);
}

}  // namespace winnow::sweep
