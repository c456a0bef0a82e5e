// A TOML file as flat tables. Only toml_tables.cpp sees toml++, which is slow to compile.
#pragma once

#include <string>
#include <vector>

#include "base/files.hpp"

namespace winnow::sweep {

struct Entry {
  std::string key;
  int line = 0;
  std::string json;  // The value.
};

struct Table {
  std::string name;  // Empty for the keys at the top.
  int line = 0;
  bool repeated = false;  // Written as [[name]].
  std::vector<Entry> entries;
};

// The top first, and then in the file's order. Throws UsageError.
std::vector<Table> read_toml_tables(const base::Path& file);

// Throws a UsageError that starts with the file and the line.
[[noreturn]] void refuse_at(const base::Path& file, int line, const std::string& message);

}  // namespace winnow::sweep
