#pragma once

#include <optional>
#include <string>
#include <utility>
#include <vector>

#include "base/json_fwd.hpp"

namespace winnow::report {

using Figure = std::optional<double>;

// Reads stored JSON, which any version of winnow may have written. A part that is missing, null or of another
// type is simply absent.
class Field {
 public:
  explicit Field(const Json& value) : value_(&value) {}

  explicit operator bool() const;
  Field operator[](const char* key) const;
  Figure number() const;
  // An integer comes as its digits, none lost.
  std::string text() const;
  bool is_true() const;
  std::vector<Field> items() const;
  std::vector<std::pair<std::string, Field>> members() const;
  std::string joined(const char* separator) const;

 private:
  const Json* value_;
};

}  // namespace winnow::report
