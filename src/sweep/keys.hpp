#pragma once

#include <fmt/core.h>

#include <functional>

#include "llm/json_fields.hpp"
#include "sweep/toml_tables.hpp"

namespace winnow::sweep {

inline void demand(bool holds, const std::string& message) {
  if (!holds) throw base::UsageError(message);
}

// The keys that a table takes, each with what to do with its value.
class Keys {
 public:
  using Reader = std::function<void(const Json&)>;

  void add(const std::string& key, Reader reader) { readers_.emplace_back(key, std::move(reader)); }

  template <typename T>
  void bind(const std::string& key, T& target, const std::string& kind,
            const std::function<bool()>& sensible = {}) {
    add(key, [key, &target, kind, sensible](const Json& value) {
      demand(llm::field_from_json(value, target) && (!sensible || sensible()),
             fmt::format("'{}' must be {}, not {}", key, kind, base::shorten(base::dump_json(value), 80)));
    });
  }

  template <typename Count>
  void count(const std::string& key, Count& target, int most = 1'000'000) {
    bind(key, target, fmt::format("a whole number from 1 to {}", most),
         [&target, most] { return target >= 1 && target <= most; });
  }

  void numbers(const std::string& key, std::vector<int>& target) {
    add(key, [key, &target](const Json& list) {
      const std::string rule = "'" + key + "' must be a list of whole numbers";
      demand(list.is_array(), rule);
      for (const Json& item : list) demand(llm::field_from_json(item, target.emplace_back()), rule);
    });
  }

  void read(const base::Path& file, const Table& table) const {
    for (const Entry& entry : table.entries) {
      try {
        const auto value = base::parse_json(entry.json);
        demand(value.ok(), "the value of '" + entry.key + "' is too large or too deep");
        reader_of(entry.key, table)(*value);
      } catch (const base::UsageError& error) {
        refuse_at(file, entry.line, error.what());
      }
    }
  }

  std::vector<std::string> names() const {
    std::vector<std::string> known;
    for (const auto& reader : readers_) known.push_back(reader.first);
    return known;
  }

 private:
  const Reader& reader_of(const std::string& key, const Table& table) const {
    for (const auto& reader : readers_) {
      if (reader.first == key) return reader.second;
    }
    const std::string shown = base::shorten(key, 80);
    throw base::UsageError(fmt::format("there is no key '{}' {}; did you mean '{}'?", shown,
                                       table.name.empty() ? "at the top" : "in [" + table.name + "]",
                                       base::nearest(shown, names())));
  }

  std::vector<std::pair<std::string, Reader>> readers_;
};

}  // namespace winnow::sweep
