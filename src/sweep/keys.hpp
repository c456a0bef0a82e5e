#pragma once

#include <fmt/core.h>

#include <functional>

#include "base/json_fields.hpp"
#include "base/text.hpp"
#include "sweep/config.hpp"
#include "sweep/toml_tables.hpp"

namespace winnow::sweep {

inline void demand(bool holds, const std::string& message) {
  if (!holds) throw base::UsageError(message);
}

template <typename T>
bool among(const std::vector<T>& choices, const T& value) {
  return std::ranges::find(choices, value) != choices.end();
}

// False if the value has another type, or does not fit.
template <typename T>
bool read_value(const Json& value, T& target) {
  try {
    base::read_json(value, target, {base::Reading::Settings, "it"});
    return true;
  } catch (const base::FieldError&) {
    return false;
  }
}

// `rule` is the message if it is anything else.
inline std::vector<int> whole_numbers(const Json& list, const std::string& rule) {
  std::vector<int> numbers;
  demand(read_value(list, numbers), rule);
  return numbers;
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
      demand(read_value(value, target) && (!sensible || sensible()),
             fmt::format("'{}' must be {}, not {}", key, kind, base::shorten(base::dump_json(value), 80)));
    });
  }

  template <typename Count>
  void count(const std::string& key, Count& target, int most = 1'000'000) {
    bind(key, target, fmt::format("a whole number from 1 to {}", most),
         [&target, most] { return target >= 1 && target <= most; });
  }

  template <typename Number>
  void at_least_zero(const std::string& key, Number& target) {
    bind(key, target, std::is_integral_v<Number> ? "a whole number, 0 or more" : "a number, 0 or more",
         [&target] { return target >= 0; });
  }

  template <typename Seconds>
  void seconds(const std::string& key, Seconds& target) {
    bind(key, target, "a number above 0", [&target] { return target > 0.0; });
  }

  void choice(const std::string& key, std::string& target, const std::vector<std::string>& choices) {
    bind(key, target, "one of " + base::join(choices, ", "),
         [&target, choices] { return among(choices, target); });
  }

  void numbers(const std::string& key, std::vector<int>& target) {
    add(key, [key, &target](const Json& list) {
      target = whole_numbers(list, "'" + key + "' must be a list of whole numbers");
    });
  }

  // An unknown key is refused, or else added to `unknown`.
  void read(const base::Path& file, const Table& table, std::vector<Remark>* unknown = nullptr) const {
    for (const Entry& entry : table.entries) {
      const auto known =
          std::ranges::find_if(readers_, [&](const auto& reader) { return reader.first == entry.key; });
      if (known == readers_.end()) {
        if (unknown == nullptr) refuse_at(file, entry.line, no_such_key(entry.key, table));
        unknown->push_back({base::shorten(entry.key, 80), entry.line, no_such_key(entry.key, table)});
        continue;
      }
      try {
        const auto value = base::parse_json(entry.json);
        demand(value.ok(), "the value of '" + entry.key + "' is too large or too deep");
        known->second(*value);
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
  std::string no_such_key(const std::string& key, const Table& table) const {
    const std::string shown = base::shorten(key, 80);
    return fmt::format("there is no key '{}' {}{}", shown,
                       table.name.empty() ? "at the top" : "in [" + base::shorten(table.name, 80) + "]",
                       readers_.empty() ? "" : "; " + base::suggest(shown, names()));
  }

  std::vector<std::pair<std::string, Reader>> readers_;
};

// `prefix` stands before "host" and "port".
inline Keys report_keys(ReportConfig& report, const std::string& prefix) {
  Keys keys;
  keys.bind("enabled", report.enabled, "true or false");
  keys.seconds("refresh_seconds", report.refresh_seconds);
  keys.bind("serve", report.serve, "true or false");
  keys.bind(prefix + "host", report.host, "a string");
  keys.bind(prefix + "port", report.port, "a whole number from 0 to 65535",
            [&report] { return report.port >= 0 && report.port <= 65535; });
  return keys;
}

}  // namespace winnow::sweep
