#pragma once

#include <mutex>
#include <optional>
#include <set>

#include "judge/result/codes.hpp"

namespace winnow::judge {

// The hard uses that a problem's own model is known to stand. Finding one out takes a worker. They hold for
// every seed, which matters since each submission has its own. Safe from many threads.
class StoodUses {
 public:
  using Key = std::pair<Code, std::optional<double>>;  // With the option `tolerance`.

  bool has(const Key& use) const {
    const std::lock_guard lock(mutex_);
    return uses_.contains(use);
  }
  void add(const Key& use) {
    const std::lock_guard lock(mutex_);
    uses_.insert(use);
  }

 private:
  mutable std::mutex mutex_;
  std::set<Key> uses_;
};

}  // namespace winnow::judge
