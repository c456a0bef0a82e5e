#include "sandbox/captured_output.hpp"

#include <fmt/core.h>

#include <algorithm>

namespace winnow::sandbox {

void CapturedOutput::append(std::string_view bytes) {
  total_bytes_ += bytes.size();
  const std::size_t to_start = std::min(bytes.size(), max_bytes_ / 2 - start_.size());
  start_ += bytes.substr(0, to_start);
  end_ += bytes.substr(to_start);
  if (end_.size() / 2 > max_bytes_) end_.erase(0, end_.size() - max_bytes_);
}

std::string CapturedOutput::text() const {
  if (total_bytes_ <= max_bytes_) return start_ + end_;
  const std::string_view end = std::string_view(end_).substr(end_.size() - (max_bytes_ - start_.size()));
  return fmt::format("{}\n[{} bytes left out]\n{}", start_, total_bytes_ - max_bytes_, end);
}

}  // namespace winnow::sandbox
