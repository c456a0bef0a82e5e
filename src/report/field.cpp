#include "report/field.hpp"

#include <cmath>

#include "base/json.hpp"
#include "base/text.hpp"

namespace winnow::report {

Field::operator bool() const { return !value_->is_null(); }

Field Field::operator[](const char* key) const {
  static const Json kAbsent;
  const auto found = value_->find(key);
  return Field(found != value_->end() ? *found : kAbsent);
}

Figure Field::number() const {
  if (!value_->is_number() || !std::isfinite(value_->get<double>())) return std::nullopt;
  return value_->get<double>();
}

std::string Field::text() const {
  if (value_->is_number_unsigned()) return std::to_string(value_->get<std::uint64_t>());
  if (value_->is_number_integer()) return std::to_string(value_->get<std::int64_t>());
  return value_->is_string() ? value_->get<std::string>() : "";
}

bool Field::is_true() const { return value_->is_boolean() && value_->get<bool>(); }

std::vector<Field> Field::items() const {
  if (!value_->is_array()) return {};
  return {value_->begin(), value_->end()};
}

std::vector<std::pair<std::string, Field>> Field::members() const {
  std::vector<std::pair<std::string, Field>> found;
  if (!value_->is_object()) return found;
  for (auto member = value_->begin(); member != value_->end(); ++member) {
    found.emplace_back(member.key(), Field(*member));
  }
  return found;
}

std::string Field::joined(const char* separator) const {
  std::vector<std::string> parts;
  for (const Field item : items()) parts.push_back(item.text());
  return base::join(parts, separator);
}

}  // namespace winnow::report
