#include "base/text.hpp"

#include <fmt/format.h>
#include <utf8.h>

#include <algorithm>
#include <cmath>
#include <numeric>

namespace winnow::base {
namespace {

bool is_continuation(char byte) { return (static_cast<unsigned char>(byte) & 0xC0) == 0x80; }

std::string three_digits(double value, std::string_view unit) {
  const double size = std::abs(value);
  return fmt::format("{:.{}f} {}", value, size >= 99.95 ? 0 : size >= 9.995 ? 1 : 2, unit);
}

std::size_t edit_distance(std::string_view a, std::string_view b) {
  std::vector<std::size_t> row(b.size() + 1);
  std::iota(row.begin(), row.end(), 0);
  for (const char letter : a) {
    std::size_t diagonal = row[0]++;
    for (std::size_t j = 1; j < row.size(); ++j) {
      const std::size_t substituted = diagonal + (letter == b[j - 1] ? 0 : 1);
      diagonal = row[j];
      row[j] = std::min({substituted, row[j] + 1, row[j - 1] + 1});
    }
  }
  return row.back();
}

}  // namespace

std::vector<std::string_view> split(std::string_view text, char separator) {
  std::vector<std::string_view> parts;
  for (std::size_t end; (end = text.find(separator)) != std::string_view::npos; text.remove_prefix(end + 1)) {
    parts.push_back(text.substr(0, end));
  }
  parts.push_back(text);
  return parts;
}

std::string join(const std::vector<std::string>& parts, std::string_view separator) {
  return fmt::format("{}", fmt::join(parts, separator));
}

std::string_view trim(std::string_view text) {
  constexpr std::string_view kSpace = " \t\r\n";
  const std::size_t start = text.find_first_not_of(kSpace);
  if (start == std::string_view::npos) return {};
  return text.substr(start, text.find_last_not_of(kSpace) + 1 - start);
}

bool is_utf8(std::string_view text) { return utf8::is_valid(text.begin(), text.end()); }

std::string shorten(std::string_view text, std::size_t max_bytes) {
  if (text.size() <= max_bytes) return std::string(text);
  std::size_t head = max_bytes / 2;
  std::size_t tail = text.size() - head;
  while (head > 0 && is_continuation(text[head])) --head;
  while (tail < text.size() && is_continuation(text[tail])) ++tail;
  return fmt::format("{} [... {} bytes left out ...] {}", text.substr(0, head), tail - head,
                     text.substr(tail));
}

std::string one_line(std::string_view text, std::size_t max_bytes) {
  std::string line;
  for (const char byte : trim(text)) {
    const bool is_space = byte == ' ' || (byte >= '\t' && byte <= '\r');
    if (!is_space || !line.ends_with(' ')) line += is_space ? ' ' : byte;
  }
  if (line.size() <= max_bytes) return line;
  while (max_bytes > 0 && is_continuation(line[max_bytes])) --max_bytes;
  return line.substr(0, max_bytes) + "...";
}

std::string format_microseconds(double microseconds) {
  if (std::abs(microseconds) >= 999'500) return three_digits(microseconds / 1e6, "s");
  if (std::abs(microseconds) >= 999.5) return three_digits(microseconds / 1e3, "ms");
  return three_digits(microseconds, "µs");
}

std::string format_bytes(double bytes) {
  if (bytes < 1024) return fmt::format("{:.0f} B", bytes);
  for (const char* unit : {"KiB", "MiB"}) {
    bytes /= 1024;
    if (bytes < 1024) return three_digits(bytes, unit);
  }
  return three_digits(bytes / 1024, "GiB");
}

std::string nearest(std::string_view word, const std::vector<std::string>& choices) {
  constexpr std::size_t kCompared = 200;
  const auto distance = [&](const std::string& choice) {
    return edit_distance(word.substr(0, kCompared), choice);
  };
  return choices.empty() ? "" : *std::ranges::min_element(choices, {}, distance);
}

std::string suggest(std::string_view word, const std::vector<std::string>& choices) {
  if (choices.empty()) return "there are none";
  const std::string choice = nearest(word, choices);
  const bool is_slip = 5 * edit_distance(word, choice) <= 2 * std::max(word.size(), choice.size());
  return is_slip ? "did you mean '" + choice + "'?" : "there are " + join(choices, ", ");
}

}  // namespace winnow::base
