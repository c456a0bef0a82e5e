#pragma once

#include <string>
#include <vector>

namespace winnow::base {

// The null-terminated list that exec and posix_spawn take. It points into `strings`.
inline std::vector<char*> c_strings(std::vector<std::string>& strings) {
  std::vector<char*> pointers;
  pointers.reserve(strings.size() + 1);
  for (std::string& text : strings) pointers.push_back(text.data());
  pointers.push_back(nullptr);
  return pointers;
}

}  // namespace winnow::base
