#pragma once

#include <deque>
#include <mutex>
#include <optional>
#include <string>
#include <utility>

namespace winnow::service {

// The values that were put in last, by key. Safe from many threads.
template <typename Value>
class Recent {
 public:
  void put(const std::string& key, Value value) {
    const std::scoped_lock lock(mutex_);
    std::erase_if(entries_, [&](const auto& entry) { return entry.first == key; });
    if (entries_.size() == kCapacity) entries_.pop_front();
    entries_.emplace_back(key, std::move(value));
  }

  std::optional<Value> get(const std::string& key) const {
    const std::scoped_lock lock(mutex_);
    for (const auto& entry : entries_) {
      if (entry.first == key) return entry.second;
    }
    return std::nullopt;
  }

 private:
  static constexpr std::size_t kCapacity = 256;
  mutable std::mutex mutex_;
  std::deque<std::pair<std::string, Value>> entries_;
};

}  // namespace winnow::service
