#pragma once

#include <memory>

#include "base/files.hpp"
#include "store/run.hpp"

namespace winnow::store {

// The runs in one SQLite file. Safe from many threads and many processes.
// Throws UsageError for a folder that holds no usable store, and MachineError when the disk fails.
class Store {
 public:
  enum class Open { Existing, Create };
  Store(const base::Path& directory, Open mode);
  ~Store();

  // One transaction: after `kill -9` the run is as this call or the one before left it. Sets the id of a new
  // run.
  void save(Run& run);
  std::optional<Run> load(std::int64_t id) const;
  std::optional<Run> find_cell(const std::string& name, const std::string& cell) const;
  // Oldest first.
  std::vector<std::int64_t> ids() const;

 private:
  struct State;
  std::unique_ptr<State> state_;
};

}  // namespace winnow::store
