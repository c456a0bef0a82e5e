#include "compile/diagnostics.hpp"

#include <fmt/core.h>

#include <array>

#include "base/text.hpp"
#include "compile/words.hpp"

namespace winnow::compile {
namespace {

using Kind = Diagnostic::Kind;

constexpr std::size_t kMaxMessageBytes = 400;
constexpr std::size_t kMaxDetailBytes = 4096;
constexpr std::size_t kComparedBytes = 120;
constexpr int kNeighbours = 6;

struct Label {
  std::string_view text;
  Kind kind;
};

// "error #20011-D: " and ptxas's "error   : " end at their colon too.
constexpr std::array<Label, 8> kLabels{{{"error", Kind::Error},
                                        {"fatal error", Kind::Error},
                                        {"catastrophic error", Kind::Error},
                                        {"fatal", Kind::Error},
                                        {"warning", Kind::Warning},
                                        {"note", Kind::Note},
                                        {"optimized", Kind::Optimized},
                                        {"missed", Kind::Missed}}};

struct Headline {
  std::string_view origin;  // "main.cpp:3:1:", "cuda.cu(3):" or "ptxas"
  Kind kind;
  std::string_view message;
};

std::optional<Headline> parse_headline(std::string_view line) {
  if (line.starts_with(' ')) return std::nullopt;
  for (std::size_t at = 0; at < std::min<std::size_t>(line.size(), 1000); ++at) {
    if (at > 0 && line[at - 1] != ' ') continue;
    for (const Label& label : kLabels) {
      if (!line.substr(at).starts_with(label.text)) continue;
      const std::size_t colon = line.find_first_not_of(" #-D0123456789", at + label.text.size());
      if (colon == std::string_view::npos || line[colon] != ':') continue;
      return Headline{base::trim(line.substr(0, at)), label.kind, base::trim(line.substr(colon + 1))};
    }
  }
  return std::nullopt;
}

// From "main.cpp:3:..." or "cuda.cu(3)...".
Place place_at_start(std::string_view text, const Request& request) {
  const std::size_t end = text.find_first_of(":(");
  if (end == std::string_view::npos) return {};
  const Place place{request.find(text.substr(0, end)), leading_number(text.substr(end + 1))};
  return place.file != nullptr && place.line > 0 ? place : Place{};
}

// g++ says where a template or a header was used before the error, and nvcc after it.
Place place_of_use(std::string_view line, const Request& request) {
  for (const std::string_view lead : {"In file included from ", "from "}) {
    if (base::trim(line).starts_with(lead))
      return place_at_start(base::trim(line).substr(lead.size()), request);
  }
  const std::size_t at = line.rfind("at line "), of = line.rfind(" of ");
  if (at == std::string_view::npos || of == std::string_view::npos || of < at)
    return place_at_start(line, request);
  const Place place{request.find(base::trim(line.substr(of + 4))), leading_number(line.substr(at + 8))};
  return place.file != nullptr ? place : Place{};
}

// Without what Python's string literals escape or double.
std::string essence(std::string_view line) {
  std::string kept;
  std::ranges::copy_if(line, std::back_inserter(kept),
                       [](char c) { return !contains(" \t\r\\{}", std::string_view(&c, 1)); });
  return kept;
}

}  // namespace

std::string Place::statement() const {
  if (file == nullptr) return {};
  const auto lines = base::split(file->text, '\n');
  std::string joined(text());
  for (int above = std::min<int>(line, lines.size()) - 2; above >= std::max(0, line - 2 * kNeighbours);
       --above) {
    const std::string_view earlier = base::trim(lines[above].substr(0, lines[above].find("//")));
    if (earlier.ends_with(';') || earlier.ends_with('}') || earlier.ends_with(") {") ||
        earlier.starts_with('#'))
      break;
    joined.insert(0, fmt::format("{} ", earlier));
  }
  return joined;
}

std::string_view Place::text() const {
  if (file == nullptr) return {};
  const auto lines = base::split(file->text, '\n');
  return line >= 1 && static_cast<std::size_t>(line) <= lines.size() ? base::trim(lines[line - 1]) : "";
}

std::vector<Diagnostic> parse_diagnostics(std::string_view output, const Request& request) {
  std::vector<Diagnostic> diagnostics;
  Place last_use;
  for (const std::string_view line : base::split(output, '\n')) {
    const auto headline = parse_headline(line);
    if (headline && headline->kind != Kind::Note) {
      const Place own = place_at_start(headline->origin, request);
      const std::size_t number = headline->origin.find_first_of(":(") + 1;
      const bool in_header =
          own.file == nullptr && number > 0 && leading_number(headline->origin.substr(number)) > 0;
      diagnostics.push_back(
          {headline->kind, std::string(headline->message), in_header ? last_use : own, in_header});
      continue;
    }
    const Place use = headline ? Place{} : place_of_use(line, request);
    if (use.file != nullptr) last_use = use;
    if (diagnostics.empty()) continue;
    Diagnostic& last = diagnostics.back();
    if (last.in_header && last.place.file == nullptr)
      last.place = headline ? place_at_start(line, request) : use;
    if (last.details.size() < kMaxDetailBytes && (headline || line.starts_with(' '))) {
      last.details += fmt::format("{}\n", line.substr(0, kMaxDetailBytes));
    }
  }
  return diagnostics;
}

int line_in_candidate(const Place& place, const base::Source& candidate) {
  if (place.file == nullptr) return 0;
  const auto source = base::split(place.file->text, '\n');
  Strings python;
  for (const std::string_view line : base::split(candidate.text, '\n')) python.push_back(essence(line));
  // The line itself may be a bare brace, occur many times or be filled in by an f-string, so its neighbours
  // vote.
  std::vector<int> votes(python.size(), 0);
  for (int offset = -kNeighbours; offset <= kNeighbours; ++offset) {
    const auto index = static_cast<std::size_t>(place.line) - 1 + offset;
    const std::string wanted = index < source.size() ? essence(source[index].substr(0, kComparedBytes)) : "";
    for (std::size_t i = 0; i < python.size() && !wanted.empty(); ++i) {
      if (i - offset >= votes.size() || !contains(python[i], wanted)) continue;
      votes[i - offset] += offset == 0 ? 4 * kNeighbours : 2;
    }
  }
  const auto best = std::ranges::max_element(votes);
  return best != votes.end() && *best > 2 ? static_cast<int>(best - votes.begin()) + 1 : 0;
}

std::string describe(const Place& place, const base::Source& candidate) {
  if (place.file == nullptr) return candidate.name;
  const int line = line_in_candidate(place, candidate);
  return line > 0 ? fmt::format("{}:{}", candidate.name, line)
                  : fmt::format("{}:{}", place.file->name, place.line);
}

std::string tidy_message(std::string_view message) {
  return base::printable(base::replace_all(base::shorten(message, kMaxMessageBytes), "::light::", "::"));
}

}  // namespace winnow::compile
