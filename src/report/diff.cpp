#include "report/diff.hpp"

#include <dtl/dtl.hpp>

#include "base/text.hpp"

namespace winnow::report {
namespace {

using Kind = DiffLine::Kind;
using Lines = std::vector<std::string_view>;
constexpr std::size_t kMaxComparedLines = 2000;

std::vector<Kind> edit_script(const Lines& before, const Lines& after) {
  std::vector<Kind> script;
  if (before.empty() || after.empty() || std::max(before.size(), after.size()) > kMaxComparedLines) {
    script.assign(before.size(), Kind::Removed);
    script.insert(script.end(), after.size(), Kind::Added);
    return script;
  }
  dtl::Diff<std::string_view> diff(before, after);
  diff.compose();
  for (const auto& [line, edit] : diff.getSes().getSequence()) {
    script.push_back(edit.type == dtl::SES_ADD      ? Kind::Added
                     : edit.type == dtl::SES_DELETE ? Kind::Removed
                                                    : Kind::Same);
  }
  // Within one change, people expect the old lines first.
  for (auto change = script.begin(); change != script.end();) {
    const auto end = std::find(change, script.end(), Kind::Same);
    std::sort(change, end);
    change = end == script.end() ? end : end + 1;
  }
  return script;
}

}  // namespace

std::vector<std::string_view> lines_of(std::string_view text) {
  Lines lines = base::split(text, '\n');
  if (lines.back().empty()) lines.pop_back();
  for (std::string_view& line : lines) {
    if (line.ends_with('\r')) line.remove_suffix(1);
  }
  return lines;
}

std::vector<DiffLine> diff_lines(std::string_view before, std::string_view after) {
  const Lines a = lines_of(before);
  const Lines b = lines_of(after);
  const auto head = std::mismatch(a.begin(), a.end(), b.begin(), b.end()).first - a.begin();
  const auto tail =
      std::mismatch(a.rbegin(), a.rend() - head, b.rbegin(), b.rend() - head).first - a.rbegin();
  std::vector<Kind> script =
      edit_script({a.begin() + head, a.end() - tail}, {b.begin() + head, b.end() - tail});
  script.insert(script.begin(), head, Kind::Same);
  script.insert(script.end(), tail, Kind::Same);

  std::vector<DiffLine> lines;
  lines.reserve(script.size());
  std::size_t in_a = 0;
  std::size_t in_b = 0;
  for (const Kind kind : script) {
    in_a += kind != Kind::Added ? 1 : 0;
    in_b += kind != Kind::Removed ? 1 : 0;
    lines.push_back(kind == Kind::Removed ? DiffLine{kind, in_a, a.at(in_a - 1)}
                                          : DiffLine{kind, in_b, b.at(in_b - 1)});
  }
  return lines;
}

}  // namespace winnow::report
