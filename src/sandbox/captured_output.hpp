#pragma once

#include <cstddef>
#include <string>
#include <string_view>

namespace winnow::sandbox {

// The start and the end of a stream of any length, in bounded memory.
class CapturedOutput {
 public:
  explicit CapturedOutput(std::size_t max_bytes) : max_bytes_(max_bytes) {}

  void append(std::string_view bytes);
  // All of it if it fits, or else `max_bytes` of it around a note of how much is left out.
  std::string text() const;

 private:
  std::size_t max_bytes_;
  std::size_t total_bytes_ = 0;
  std::string start_;
  std::string end_;
};

}  // namespace winnow::sandbox
