// The store as a static site.
#pragma once

#include <memory>

#include "base/files.hpp"
#include "base/json_fwd.hpp"

namespace winnow::report {

struct Refresh {
  base::Path index;
  std::size_t runs = 0;
  std::size_t files = 0;  // Of the whole site.
  std::size_t written = 0;
  std::size_t removed = 0;
};

// Keep one while a sweep runs: it remembers the runs that it has read, so a refresh loads only those that
// were saved since. It reads through connections of its own and never holds up a save. One thread at a time.
class Site {
 public:
  // The store need not exist yet.
  Site(base::Path store_directory, base::Path out);
  ~Site();

  // Writes the files that changed, each whole or not at all, and removes its own pages that are obsolete.
  // Throws UsageError, MachineError and Cancelled; the next call carries on.
  Refresh refresh();
  // As of the last refresh, for each sweep, variant, model and level.
  Json scores() const;

 private:
  struct State;
  std::unique_ptr<State> state_;
};

}  // namespace winnow::report
