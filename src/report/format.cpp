#include "report/format.hpp"

#include <fmt/core.h>

#include <algorithm>
#include <cmath>
#include <cstring>

#include "base/text.hpp"

namespace winnow::report {

std::string show_number(Figure value, std::string_view unit) {
  if (!value) return "";
  const double size = std::abs(*value);
  const std::string digits = size == 0                    ? "0"
                             : size < 1e-3 || size >= 1e9 ? fmt::format("{:.2e}", *value)
                             : size >= 99.95              ? show_count(value)
                                                          : fmt::format("{:#.3g}", *value);
  return list_of({digits, unit}, " ");
}

std::string show_count(Figure value) {
  if (!value) return "";
  std::string digits = fmt::format("{:.0f}", std::abs(*value));
  for (std::size_t left = digits.size(); left > 3;) digits.insert(left -= 3, ",");
  return *value < 0 ? "-" + digits : digits;
}

std::string show_count(std::size_t count, std::string_view noun) {
  return fmt::format("{} {}{}", show_count(Figure(count)), noun, count == 1 ? "" : "s");
}

std::string show_micros(Figure microseconds) {
  if (!microseconds) return "";
  return *microseconds < 1 ? show_number(microseconds, "µs") : base::format_microseconds(*microseconds);
}

std::string show_seconds(Figure seconds) {
  if (!seconds) return "";
  const double whole = std::round(*seconds);
  if (whole < 120) return show_micros(*seconds * 1e6);
  if (whole < 3600) return fmt::format("{:.0f} min {:.0f} s", std::floor(whole / 60), std::fmod(whole, 60));
  const double minutes = std::round(whole / 60);
  return fmt::format("{:.0f} h {:.0f} min", std::floor(minutes / 60), std::fmod(minutes, 60));
}

std::string show_bytes(Figure bytes) { return bytes ? base::format_bytes(*bytes) : ""; }

std::string show_share(Figure share) { return share ? show_percent(*share * 100) : ""; }

std::string show_percent(Figure percent) {
  if (!percent) return "";
  if (*percent == 0 || *percent >= 100) return fmt::format("{:.0f}%", *percent);
  if (*percent < 0.1) return "<0.1%";
  return *percent > 99.9 ? ">99.9%" : fmt::format("{:.1f}%", *percent);
}

std::string show_ratio(Figure ratio) { return around("", show_number(ratio), "×"); }

std::string show_dollars(Figure dollars) {
  if (!dollars) return "";
  return fmt::format("${:.{}f}", *dollars,
                     *dollars <= 0 || *dollars >= 0.0995 ? 2
                     : *dollars >= 0.00995               ? 3
                                                         : 4);
}

std::string show_time(std::string_view timestamp) {
  if (timestamp.size() != 20 || timestamp[10] != 'T' || timestamp[19] != 'Z') return std::string(timestamp);
  return fmt::format("{} {} UTC", timestamp.substr(0, 10), timestamp.substr(11, 8));
}

std::string show_code(std::string code) {
  std::ranges::replace(code, '_', ' ');
  return code;
}

std::string around(std::string_view before, std::string_view value, std::string_view after) {
  return value.empty() ? "" : std::string(before).append(value).append(after);
}

std::string list_of(std::initializer_list<std::string_view> parts, std::string_view separator) {
  std::string list;
  for (const std::string_view part : parts) list += around(list.empty() ? "" : separator, part);
  return list;
}

bool natural_less(const std::string& a, const std::string& b) {
  const int order = strverscmp(a.c_str(), b.c_str());
  return order != 0 ? order < 0 : a < b;
}

}  // namespace winnow::report
