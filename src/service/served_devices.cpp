#include "service/served_devices.hpp"

#include <optional>

#include "base/errors.hpp"
#include "base/text.hpp"

namespace winnow::service {

std::shared_ptr<const std::string> ServedDevices::take(const std::string& wanted,
                                                       std::string_view problem_text) {
  // Ties go to the same device for the same problem, where it is warm.
  const std::size_t home = std::hash<std::string_view>()(problem_text) % names_.size();
  std::optional<std::size_t> chosen;
  std::unique_lock lock(mutex_);
  for (std::size_t step = 0; step < names_.size(); ++step) {
    const std::size_t index = (home + step) % names_.size();
    const bool fits = wanted.empty() || names_[index] == wanted || names_[index].starts_with(wanted + ':');
    if (fits && (!chosen || calls_[index] < calls_[*chosen])) chosen = index;
  }
  if (!chosen)
    throw base::UsageError("this server has no device {}; it has {}", wanted, base::join(names_, ", "));
  ++calls_[*chosen];
  lock.unlock();
  return {&names_[*chosen], [this, index = *chosen](const std::string* /*name*/) {
            const std::scoped_lock released(mutex_);
            --calls_[index];
          }};
}

}  // namespace winnow::service
