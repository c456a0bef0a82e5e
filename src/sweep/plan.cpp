#include "sweep/plan.hpp"

#include <fmt/core.h>

#include <set>

#include "agent/briefing.hpp"
#include "agent/new_run.hpp"
#include "device/device_id.hpp"
#include "sweep/keys.hpp"
#include "sweep/problem_files.hpp"
#include "sweep/toml_tables.hpp"

namespace winnow::sweep {
namespace {

constexpr std::size_t kMaxCells = 1'000'000;
constexpr int kMaxAgentsPerDevice = 1024;

using Words = std::vector<std::string>;

template <typename T>
bool among(const std::vector<T>& choices, const T& value) {
  return std::find(choices.begin(), choices.end(), value) != choices.end();
}

// An empty filter lets everything through.
template <typename T>
bool passes(const std::vector<T>& filter, const std::optional<T>& value) {
  return filter.empty() || (value && among(filter, *value));
}

std::optional<int> leading_number(const std::string& name) {
  const std::size_t digits = name.find_first_not_of("0123456789");
  return digits > 0 && digits < 10 ? std::optional(std::stoi(name)) : std::nullopt;
}

// A contestant while its keys are gathered.
struct Draft {
  Contestant contestant;
  // The check with PyTorch's own headers would take longer than most runs.
  Json settings{{"agent", {{"stock_check", false}}}};
};

class PlanReader {
 public:
  explicit PlanReader(const base::Path& file) : file_(file), tables_(read_toml_tables(file)) {
    plan_.folder = std::filesystem::absolute(file).lexically_normal().parent_path();
    plan_.name = file.stem().string();
  }

  Plan read() {
    const Keys top = top_keys();
    top.read(file_, tables_.front());
    Draft shared;
    for (const Table& table : tables_) {
      if (&table == &tables_.front()) continue;
      check_heading(table, top);
      if (table.name == "report") report_keys().read(file_, table);
      if (table.name == "judge") run_keys(shared, {"judge"}).read(file_, table);
      if (table.name == "agent") run_keys(shared, {"agent", "judge", "model"}).read(file_, table);
    }
    for (const Table& table : tables_) {
      if (table.name == "models") add_contestant(table, shared);
    }
    if (plan_.contestants.empty()) refuse_at(file_, 0, "there is no [[models]] table");
    select_problems();
    if (plan_.problems.size() * plan_.contestants.size() * plan_.repeats > kMaxCells) {
      refuse_at(file_, 0, fmt::format("a sweep may have {} runs at most", kMaxCells));
    }
    plan_.store = located(plan_.store);
    plan_.report.out = located(plan_.report.out);
    return plan_;
  }

 private:
  std::string located(const std::string& path) const {
    return path.empty() ? path : (plan_.folder / path).lexically_normal().string();
  }

  void check_heading(const Table& table, const Keys& top) const {
    const Words headings{"agent", "judge", "models", "report"};
    const std::string name = base::shorten(table.name, 80);
    if (!among(headings, name)) {
      if (among(top.names(), name)) refuse_at(file_, table.line, "'" + name + "' cannot be a table");
      refuse_at(
          file_, table.line,
          fmt::format("there is no table '{}'; did you mean '{}'?", name, base::nearest(name, headings)));
    }
    if (table.repeated != (name == "models")) {
      refuse_at(file_, table.line, table.repeated ? "write [" + name + "]" : "write [[" + name + "]]");
    }
  }

  void add_patterns(Keys& keys, const std::string& key, std::vector<base::Path>& files, bool must_match) {
    keys.add(key, [this, key, &files, must_match](const Json& value) {
      Words patterns;
      demand(llm::field_from_json(value, patterns), "'" + key + "' must be a list of paths or patterns");
      for (const std::string& pattern : patterns) {
        const std::vector<base::Path> found = matching_files(plan_.folder, pattern);
        demand(!found.empty() || !must_match,
               fmt::format("no file matches '{}', starting from {}", pattern, plan_.folder.string()));
        files.insert(files.end(), found.begin(), found.end());
      }
    });
  }

  Keys top_keys() {
    Keys keys;
    keys.bind("name", plan_.name, "a string that is not empty", [this] { return !plan_.name.empty(); });
    keys.bind("store", plan_.store, "a path");
    add_patterns(keys, "problems", listed_, true);
    add_patterns(keys, "exclude", excluded_, false);
    keys.numbers("levels", levels_);
    keys.numbers("ids", ids_);
    keys.bind("variants", variants_, "a list of strings");
    keys.count("repeats", plan_.repeats);
    keys.bind("devices", plan_.devices, "a list of devices, each named once", [this] {
      std::set<std::string> names;
      for (const std::string& name : plan_.devices) names.insert(device::parse_device(name).name());
      return names.size() == plan_.devices.size();
    });
    keys.count("agents_per_device", plan_.agents_per_device, kMaxAgentsPerDevice);
    keys.count("max_requests", plan_.max_requests);
    keys.count("attempts", plan_.attempts, 100);
    keys.bind("final_profile", plan_.final_profile, "true or false");
    for (const std::string heading : {"agent", "judge", "report", "models"}) {
      keys.add(heading, [heading](const Json&) { demand(false, "'" + heading + "' must be a table"); });
    }
    return keys;
  }

  Keys report_keys() {
    ReportPlan& report = plan_.report;
    Keys keys;
    keys.bind("enabled", report.enabled, "true or false");
    keys.bind("out", report.out, "a path");
    keys.bind("refresh_seconds", report.refresh_seconds, "a number above 0",
              [&report] { return report.refresh_seconds > 0; });
    keys.bind("serve", report.serve, "true or false");
    keys.bind("host", report.host, "a string");
    keys.bind("port", report.port, "a whole number from 0 to 65535",
              [&report] { return report.port >= 0 && report.port <= 65535; });
    return keys;
  }

  // The options of `winnow run`, under the names that its settings have in the store.
  Keys run_keys(Draft& draft, const Words& sections) const {
    Keys keys;
    const Json defaults = agent::to_json(agent::Settings{});
    for (const std::string& section : sections) {
      for (const auto& option : defaults.at(section).items()) {
        if (option.key() == "device") continue;
        keys.add(option.key(), [this, &draft, section, key = option.key()](const Json& value) {
          draft.settings[section][key] = checked_option(section, key, value);
        });
      }
    }
    if (!among<std::string>(sections, "model")) return keys;
    Contestant& contestant = draft.contestant;
    keys.count("max_requests", contestant.max_requests);
    keys.bind("turn_delay", contestant.turn_delay, "a number of seconds",
              [&contestant] { return contestant.turn_delay >= 0; });
    return keys;
  }

  Json checked_option(const std::string& section, const std::string& key, Json value) const {
    if (key == "tools" && value.is_string()) value = Json::array({value});
    if (key == "allow_read" && value.is_array()) {
      for (Json& path : value) {
        if (path.is_string()) path = located(path.get<std::string>());
      }
    }
    agent::Settings alone = agent::settings_from_json({{section, {{key, value}}}});
    if (key == "prompts" || key == "start_from") return located(value.get<std::string>());
    // These are valid only together with other keys.
    if (key.starts_with("price_") || key == "thinking_budget") return value;
    if (key != "model") alone.model.model = "chat:any";
    agent::validate(alone);
    return value;
  }

  void add_contestant(const Table& table, Draft draft) {
    Contestant& contestant = draft.contestant;
    Keys keys = run_keys(draft, {"model", "agent", "judge"});
    keys.bind("name", contestant.name, "a string");
    keys.read(file_, table);
    try {
      contestant.settings = agent::settings_from_json(draft.settings);
      std::string& model = contestant.settings.model.model;
      demand(!model.empty(), "this table needs a 'model', such as \"chat:qwen3-coder\"");
      if (contestant.name.empty()) contestant.name = model;
      const llm::ModelSpec spec = llm::parse_spec(model);
      if (spec.provider == llm::Provider::Replay) model = "replay:" + located(spec.name);
      agent::validate(contestant.settings);
      agent::check_prompts(contestant.settings);
      for (const Contestant& other : plan_.contestants) {
        demand(other.name != contestant.name,
               "'" + other.name + "' is there twice; give each its own 'name'");
      }
    } catch (const base::UsageError& error) {
      refuse_at(file_, table.line, error.what());
    }
    plan_.contestants.push_back(contestant);
  }

  void select_problems() {
    if (listed_.empty()) refuse_at(file_, 0, "'problems' must name at least one file");
    std::set<base::Path> seen(excluded_.begin(), excluded_.end());
    for (const base::Path& problem : listed_) {
      const agent::Placement place = agent::placement_of(problem);
      if (passes(levels_, place.level) &&
          passes<std::string>(variants_, place.variant.value_or("original")) &&
          passes(ids_, leading_number(problem.filename().string())) && seen.insert(problem).second) {
        plan_.problems.push_back(problem);
      }
    }
    if (plan_.problems.empty())
      refuse_at(file_, 0, "'exclude', 'levels', 'variants' and 'ids' leave no problem");
  }

  base::Path file_;
  std::vector<Table> tables_;
  Plan plan_;
  std::vector<base::Path> listed_;
  std::vector<base::Path> excluded_;
  std::vector<int> levels_;
  std::vector<int> ids_;
  Words variants_;
};

}  // namespace

std::vector<Cell> Plan::cells() const {
  std::vector<Cell> all;
  for (std::size_t problem = 0; problem < problems.size(); ++problem) {
    for (int repeat = 1; repeat <= repeats; ++repeat) {
      for (std::size_t model = 0; model < contestants.size(); ++model)
        all.push_back({model, problem, repeat});
    }
  }
  return all;
}

std::string Plan::key_of(const Cell& cell) const {
  return fmt::format("{} | {} | {}", contestants[cell.contestant].name,
                     problems[cell.problem].lexically_relative(folder).string(), cell.repeat);
}

agent::Settings Plan::settings_of(const Cell& cell) const {
  constexpr std::string_view kPlaceholder = "{problem}";
  agent::Settings settings = contestants[cell.contestant].settings;
  std::string& start = settings.agent.start_from;
  if (const std::size_t at = start.find(kPlaceholder); at != std::string::npos) {
    start.replace(at, kPlaceholder.size(), problems[cell.problem].stem().string());
  }
  return settings;
}

Plan read_plan(const base::Path& file) { return PlanReader(file).read(); }

}  // namespace winnow::sweep
