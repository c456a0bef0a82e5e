#include "sweep/toml_tables.hpp"

// Malformed input trips some of the parser's assertions on its way to a proper error.
#define TOML_ASSERT(condition) static_cast<void>(0)
#define TOML_MAX_NESTED_VALUES 16
#pragma push_macro("NDEBUG")
#undef NDEBUG
#include <toml++/toml.h>
#pragma pop_macro("NDEBUG")

#include <algorithm>
#include <sstream>

#include "base/errors.hpp"
#include "base/source_text.hpp"
#include "base/text.hpp"

namespace winnow::sweep {
namespace {

constexpr std::size_t kMaxSweepFileBytes = std::size_t{1} << 20;
constexpr int kMaxKeyParts = 16;

// toml++ limits the nesting of values, but recurses without limit on a.b.c...
bool has_deep_key(std::string_view line) {
  int parts = 1;
  char quote = 0;
  for (std::size_t i = 0; i < line.size(); ++i) {
    const char letter = line[i];
    if (quote != 0) {
      if (letter == '\\' && quote == '"') ++i;
      if (letter == quote) quote = 0;
    } else if (letter == '"' || letter == '\'') {
      quote = letter;
    } else if (letter == '#') {
      break;
    } else if (letter == ',' || letter == '=') {
      parts = 1;
    } else if (letter == '.' && ++parts > kMaxKeyParts) {
      return true;
    }
  }
  return false;
}

toml::table parse_toml(const base::Path& file) {
  const std::string text = base::decode_text(file.string(), base::read_user_file(file, kMaxSweepFileBytes));
  int number = 0;
  for (const std::string_view line : base::split(text, '\n')) {
    ++number;
    if (has_deep_key(line)) refuse_at(file, number, "a key may have 16 parts at most");
  }
  try {
    return toml::parse(text);
  } catch (const toml::parse_error& error) {
    refuse_at(file, static_cast<int>(error.source().begin.line), std::string(error.description()));
  }
}

Entry entry_of(const toml::key& key, const toml::node& value) {
  std::ostringstream json;
  json << toml::json_formatter(value);
  return {std::string(key.str()), static_cast<int>(key.source().begin.line), json.str()};
}

Table table_of(const toml::key& name, const toml::table& source, bool repeated) {
  Table table{std::string(name.str()), static_cast<int>(source.source().begin.line), repeated};
  for (const auto& item : source) table.entries.push_back(entry_of(item.first, item.second));
  return table;
}

}  // namespace

void refuse_at(const base::Path& file, int line, const std::string& message) {
  throw base::UsageError(file.string() + (line > 0 ? ", line " + std::to_string(line) : "") + ": " + message);
}

std::vector<Table> read_toml_tables(const base::Path& file) {
  const toml::table root = parse_toml(file);
  std::vector<Table> tables(1);
  for (const auto& item : root) {
    const toml::node& value = item.second;
    if (value.is_table()) {
      tables.push_back(table_of(item.first, *value.as_table(), false));
    } else if (value.is_array_of_tables()) {
      for (const toml::node& each : *value.as_array()) {
        tables.push_back(table_of(item.first, *each.as_table(), true));
      }
    } else {
      tables.front().entries.push_back(entry_of(item.first, value));
    }
  }
  std::ranges::stable_sort(tables, {}, &Table::line);
  for (Table& table : tables) std::ranges::stable_sort(table.entries, {}, &Entry::line);
  return tables;
}

}  // namespace winnow::sweep
