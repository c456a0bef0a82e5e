#pragma once

#include <memory>
#include <mutex>
#include <string>
#include <string_view>
#include <vector>

namespace winnow::service {

// Spreads a server's calls over its devices. Safe from many threads.
class ServedDevices {
 public:
  // Such as "cuda:0". There must be one at least.
  explicit ServedDevices(std::vector<std::string> names) : names_(std::move(names)), calls_(names_.size()) {}

  // The name of the least busy one that `wanted` allows: a name, a kind such as "cuda", or empty for any. It
  // counts as busy while the result lives. Throws UsageError.
  std::shared_ptr<const std::string> take(const std::string& wanted, std::string_view problem_text);

 private:
  const std::vector<std::string> names_;
  std::mutex mutex_;
  std::vector<int> calls_;
};

}  // namespace winnow::service
