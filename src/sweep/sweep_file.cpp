#include "sweep/sweep_file.hpp"

#include <fmt/core.h>

#include <set>

#include "device/device_id.hpp"
#include "problem/suite.hpp"
#include "sweep/keys.hpp"
#include "sweep/popcorn_file.hpp"
#include "sweep/problem_files.hpp"
#include "sweep/toml_tables.hpp"

namespace winnow::sweep {
namespace {

constexpr std::size_t kMaxCells = 1'000'000;

using Words = std::vector<std::string>;

// An empty filter lets everything through.
template <typename T>
bool passes(const std::vector<T>& filter, const std::optional<T>& value) {
  return filter.empty() || (value && among(filter, *value));
}

std::optional<int> leading_number(const std::string& name) {
  const std::size_t digits = name.find_first_not_of("0123456789");
  return digits > 0 && digits < 10 ? std::optional(std::stoi(name)) : std::nullopt;
}

// {N = 512, causal = true} as `--set` takes it.
Json constants_as_list(const Json& table) {
  Json list = Json::array();
  for (const auto& item : table.items()) {
    const Json& value = item.value();
    list.push_back(item.key() + "=" +
                   (!value.is_boolean() ? base::dump_json(value)
                    : value.get<bool>() ? "True"
                                        : "False"));
  }
  return list;
}

// A model while its keys are gathered.
struct Draft {
  SweepModel sweep_model;
  // The check with PyTorch's own headers would take longer than most runs.
  // And a search must not learn from the others that it is compared with.
  Json settings{{"agent", {{"stock_check", false}}},
                {"search", {{"isolated", true}, {"shared_lessons", false}}}};
};

class ConfigReader {
 public:
  ConfigReader(const base::Installation& installation, const base::Path& file)
      : installation_(installation),
        file_(file),
        folder_(std::filesystem::absolute(file).lexically_normal().parent_path()) {
    config_.name = file.stem().string();
  }

  Config read(const std::vector<Table>& tables, const std::string& suite) {
    const Keys top = top_keys();
    top.read(file_, tables.front());
    suite_ = suite.empty() ? located(suite_) : std::filesystem::absolute(suite).lexically_normal().string();
    Draft shared;
    for (const Table& table : tables) {
      if (&table == &tables.front()) continue;
      check_heading(table, top);
      if (table.name == "report") read_report(table);
      if (table.name == "judge") setting_keys(shared.settings, {"judge"}).read(file_, table);
      if (table.name == "search") {
        shared.settings["search"]["agents"] = agent::kUsualAgents;
        setting_keys(shared.settings, {"search"}).read(file_, table);
      }
      if (table.name == "agent") run_keys(shared, {"agent", "judge", "model"}).read(file_, table);
    }
    for (const Table& table : tables) {
      if (table.name == "models") add_model(table, shared);
    }
    if (config_.models.empty()) return config_;
    select_problems();
    for (const Table& table : tables) {
      if (table.name == "overrides") apply_overrides(table);
    }
    config_.store = located(config_.store);
    return config_;
  }

 private:
  std::string located(const std::string& path) const {
    return path.empty() ? path : (folder_ / path).lexically_normal().string();
  }

  void check_heading(const Table& table, const Keys& top) const {
    const Words headings{"agent", "judge", "models", "overrides", "report", "search"};
    const std::string name = base::shorten(table.name, 80);
    if (!among(headings, name)) {
      if (among(top.names(), name)) refuse_at(file_, table.line, "'" + name + "' cannot be a table");
      refuse_at(file_, table.line,
                fmt::format("there is no table '{}'; {}", name, base::suggest(name, headings)));
    }
    if (table.repeated != (name == "models" || name == "overrides")) {
      refuse_at(file_, table.line, table.repeated ? "write [" + name + "]" : "write [[" + name + "]]");
    }
  }

  // Throws for a bare word that names none.
  std::vector<base::Path> shipped_problem(const std::string& name) {
    if (name.find_first_of("*?[{") != std::string::npos) return {};
    const base::Path path = problem::find_problem(installation_, name);
    if (path == name) return {};
    short_keys_[path] = name;
    return {path};
  }

  void add_patterns(Keys& keys, const std::string& key, std::vector<base::Path>& files, bool must_match) {
    keys.add(key, [this, key, &files, must_match](const Json& value) {
      Words patterns;
      demand(read_value(value, patterns), "'" + key + "' must be a list of paths or patterns");
      for (const std::string& pattern : patterns) {
        std::vector<base::Path> found = matching_files(folder_, pattern);
        if (found.empty() && must_match) found = shipped_problem(pattern);
        demand(!found.empty() || !must_match,
               fmt::format("no file matches '{}', starting from {}", pattern, folder_.string()));
        files.insert(files.end(), found.begin(), found.end());
      }
    });
  }

  Keys top_keys() {
    Keys keys;
    keys.bind("name", config_.name, "a string that is not empty", [this] { return !config_.name.empty(); });
    keys.bind("store", config_.store, "a path");
    keys.bind("suite", suite_, "a path");
    add_patterns(keys, "problems", listed_, true);
    add_patterns(keys, "exclude", excluded_, false);
    keys.numbers("levels", levels_);
    keys.numbers("ids", ids_);
    keys.bind("variants", variants_, "a list of strings");
    keys.count("repeats", config_.repeats);
    keys.bind("devices", config_.devices, "a list of devices, each named once", [this] {
      std::set<std::string> names;
      for (const std::string& name : config_.devices) names.insert(device::parse_device(name).name());
      return names.size() == config_.devices.size();
    });
    keys.count("agents_per_device", config_.agents_per_device, kMaxAgentsPerDevice);
    keys.count("max_requests", config_.max_requests);
    keys.count("attempts", config_.attempts, 100);
    keys.bind("final_profile", config_.final_profile, "true or false");
    for (const std::string heading : {"agent", "judge", "search", "report", "models", "overrides"}) {
      keys.add(heading, [heading](const Json&) { demand(false, "'" + heading + "' must be a table"); });
    }
    return keys;
  }

  void read_report(const Table& table) {
    Keys keys = report_keys(config_.report, "");
    keys.bind("out", config_.report.out, "a path");
    keys.read(file_, table);
    config_.report.out = located(config_.report.out);
  }

  // The options of `winnow run`, under the names that its settings have in the store.
  Keys setting_keys(Json& settings, const Words& sections) const {
    Keys keys;
    const Json defaults = agent::to_json(agent::Settings{});
    for (const std::string& section : sections) {
      for (const auto& option : defaults.at(section).items()) {
        if (option.key() == "device") continue;
        keys.add(option.key(), [this, &settings, section, key = option.key()](const Json& value) {
          settings[section][key] = checked_option(section, key, value);
        });
      }
    }
    return keys;
  }

  Keys run_keys(Draft& draft, const Words& sections) const {
    Keys keys = setting_keys(draft.settings, sections);
    SweepModel& sweep_model = draft.sweep_model;
    keys.count("max_requests", sweep_model.max_requests);
    keys.bind("turn_delay", sweep_model.turn_delay, "a number of seconds",
              [&sweep_model] { return sweep_model.turn_delay >= 0; });
    return keys;
  }

  Json checked_option(const std::string& section, const std::string& key, Json value) const {
    if (key == "tools" && value.is_string()) value = Json::array({value});
    if (key == "set" && value.is_object()) value = constants_as_list(value);
    if (key == "allow_read" && value.is_array()) {
      for (Json& path : value) {
        if (path.is_string()) path = located(path.get<std::string>());
      }
    }
    if (key == "baseline" && value.is_string() && judge::Options{.baseline = value}.has_baseline_file())
      value = located(value.get<std::string>());
    agent::Settings alone = agent::settings_from_json({{section, {{key, value}}}});
    if (key == "prompts" || key == "start_from" || key == "lessons") return located(value.get<std::string>());
    // These are valid only together with other keys.
    if (key.starts_with("price_") || key == "thinking_budget") return value;
    if (key != "model") alone.model.model = "chat:any";
    agent::validate(alone);
    return value;
  }

  void add_model(const Table& table, Draft draft) {
    SweepModel& sweep_model = draft.sweep_model;
    Keys keys = run_keys(draft, {"model", "agent", "judge", "search"});
    keys.bind("name", sweep_model.name, "a string");
    keys.read(file_, table);
    try {
      sweep_model.settings = agent::settings_from_json(draft.settings);
      std::string& model = sweep_model.settings.model.model;
      demand(!model.empty(), "this table needs a 'model', such as \"chat:qwen3-coder\"");
      if (sweep_model.name.empty()) sweep_model.name = model;
      const llm::ModelSpec spec = llm::parse_spec(model);
      if (spec.provider == llm::Provider::Replay) model = "replay:" + located(spec.name);
      config_.add_model(sweep_model);
    } catch (const base::UsageError& error) {
      refuse_at(file_, table.line, error.what());
    }
  }

  void list_suite() {
    try {
      const problem::Suite suite(suite_);
      for (const std::string& variant : variants_.empty() ? Words{problem::kDefaultVariant} : variants_) {
        for (const problem::SuiteProblem& problem : suite.all_problems(variant)) {
          listed_.push_back(problem.path);
          short_keys_[problem.path] = problem.path.lexically_relative(suite.root()).string();
        }
      }
    } catch (const base::UsageError& error) {
      refuse_at(file_, 0, error.what());
    }
  }

  void apply_overrides(const Table& table) {
    std::vector<base::Path> files;
    Json settings = Json::object();
    Keys keys = setting_keys(settings, {"agent", "judge", "search"});
    add_patterns(keys, "problems", files, true);
    keys.read(file_, table);
    if (files.empty()) refuse_at(file_, table.line, "this table needs 'problems'");
    const std::set<base::Path> chosen(files.begin(), files.end());
    for (std::size_t i = 0; i < config_.problems.size(); ++i) {
      if (!chosen.contains(config_.problems[i].path)) continue;
      config_.problems[i].settings.merge_patch(settings);
      try {
        for (std::size_t model = 0; model < config_.models.size(); ++model)
          agent::validate(config_.settings_of({model, i}));
      } catch (const base::UsageError& error) {
        refuse_at(file_, table.line, error.what());
      }
    }
  }

  void select_problems() {
    if (!suite_.empty()) list_suite();
    if (listed_.empty()) refuse_at(file_, 0, "'problems' must name at least one file, or 'suite' a checkout");
    std::set<base::Path> seen(excluded_.begin(), excluded_.end());
    for (const base::Path& problem : listed_) {
      const problem::Placement place = problem::placement_of(problem);
      if (passes(levels_, place.level) &&
          passes<std::string>(variants_, place.variant.value_or("original")) &&
          passes(ids_, leading_number(problem.filename().string())) && seen.insert(problem).second) {
        const auto known = short_keys_.find(problem);
        config_.problems.push_back({problem, known != short_keys_.end()
                                                 ? known->second
                                                 : problem.lexically_relative(folder_).string()});
      }
    }
    if (config_.problems.empty())
      refuse_at(file_, 0, "'exclude', 'levels', 'variants' and 'ids' leave no problem");
  }

  const base::Installation& installation_;
  base::Path file_;
  base::Path folder_;
  Config config_;
  std::string suite_;
  // Of problems whose place has nothing to do with the file's.
  std::map<base::Path, std::string> short_keys_;
  std::vector<base::Path> listed_;
  std::vector<base::Path> excluded_;
  std::vector<int> levels_;
  std::vector<int> ids_;
  Words variants_;
};

}  // namespace

Config read_config(const base::Installation& installation, const base::Path& file, const std::string& suite) {
  const std::vector<Table> tables = read_toml_tables(file);
  Config config = is_popcorn_file(tables) ? read_popcorn_file(file, tables, suite)
                                          : ConfigReader(installation, file).read(tables, suite);
  if (config.models.empty()) refuse_at(file, 0, "there is no [[models]] table");
  if (config.problems.size() * config.models.size() * config.repeats > kMaxCells)
    refuse_at(file, 0, fmt::format("a sweep may have {} runs at most", kMaxCells));
  return config;
}

}  // namespace winnow::sweep
