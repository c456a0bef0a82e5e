// What a sweep file asks for. docs/reference/sweeps.md describes the file.
#pragma once

#include <optional>
#include <string>
#include <vector>

#include "agent/settings.hpp"
#include "base/files.hpp"
#include "base/json.hpp"

namespace winnow::sweep {

inline constexpr int kMaxAgentsPerDevice = 1024;

struct SweepProblem {
  base::Path path;
  std::string key;                 // Its part of a cell's key.
  Json settings = Json::object();  // What differs for this problem, in the form of agent::Settings.
};

// On a key of the file that has no effect, or only a part of its effect.
struct Remark {
  std::string key;
  int line = 0;
  std::string reason;
  bool in_part = false;
  WINNOW_FIELDS(key, line, in_part, reason)
};

// One [[models]] table, with all that it inherits.
struct SweepModel {
  std::string name;
  agent::Settings settings;
  std::optional<int> max_requests;  // In flight at once.
  double turn_delay = 0;            // Seconds before each request but a run's first.
};

struct ReportConfig {
  bool enabled = true;
  std::string out;  // Empty: report/ in the store.
  double refresh_seconds = 30;
  bool serve = false;
  std::string host = "127.0.0.1";
  int port = 8700;
};

// One run of the sweep.
struct Cell {
  std::size_t model = 0;
  std::size_t problem = 0;
  int repeat = 1;
};

// Its paths are absolute.
struct Config {
  std::string name;
  std::string store;  // Empty unless the file names one.
  std::vector<SweepProblem> problems;
  std::vector<SweepModel> models;
  int repeats = 1;
  std::vector<std::string> devices;  // Empty: a GPU if there is one.
  int agents_per_device = 8;
  std::optional<int> max_requests;  // In flight at once, to all models together.
  int attempts = 3;                 // At a cell that the machine or the model's server lets down.
  bool final_profile = true;
  bool rerun = false;
  bool verbose = false;
  ReportConfig report;
  Json overruling = Json::object();  // Settings from the command line.
  std::vector<Remark> ignored;

  // Throws UsageError.
  void add_model(SweepModel sweep_model);

  // Problem by problem, so that the runs in flight share warm references.
  std::vector<Cell> cells() const;
  // The same wherever the file's folder is moved, and whatever is added to the file.
  std::string key_of(const Cell& cell) const;
  agent::Settings settings_of(const Cell& cell) const;
};

}  // namespace winnow::sweep
