#include "report/diff.hpp"
#include "report/embedded.hpp"
#include "report/run_parts.hpp"

namespace winnow::report {
namespace {

using KernelsById = std::map<std::string_view, const store::Kernel*>;

// Stretches of changed lines with a few unchanged ones around them.
std::vector<View> diff_stretches(const std::vector<DiffLine>& lines) {
  constexpr std::size_t kContext = 3;
  std::vector<bool> shown(lines.size());
  for (std::size_t i = 0; i < lines.size(); ++i) {
    if (lines[i].kind == DiffLine::Kind::Same) continue;
    for (std::size_t j = i - std::min(i, kContext); j <= i + kContext && j < lines.size(); ++j)
      shown[j] = true;
  }
  std::vector<View> stretches;
  for (std::size_t first = 0, end = 0; first < lines.size(); first = end) {
    std::string text;
    for (; end < lines.size() && lines[end].kind == lines[first].kind && shown[end] == shown[first]; ++end) {
      if (shown[first]) text.append(lines[end].text).push_back('\n');
    }
    const DiffLine::Kind kind = lines[first].kind;
    stretches.emplace_back()
        .set("skipped", shown[first] ? "" : show_count(end - first, "unchanged line"))
        .set("tag", kind == DiffLine::Kind::Added     ? "ins"
                    : kind == DiffLine::Kind::Removed ? "del"
                                                      : "span")
        .set("first", std::to_string(lines[first].number))
        .set("text", text);
  }
  return stretches;
}

Html changes(const store::Run& run, const store::Kernel& before, const store::Kernel& after) {
  const std::vector<DiffLine> lines = diff_lines(before.code, after.code);
  return View()
      .set("before", before.id)
      .set("before_anchor", kernel_anchor(run, before))
      .set("after_anchor", kernel_anchor(run, after))
      .set("added", std::to_string(std::ranges::count(lines, DiffLine::Kind::Added, &DiffLine::kind)))
      .set("removed", std::to_string(std::ranges::count(lines, DiffLine::Kind::Removed, &DiffLine::kind)))
      .set("stretches", diff_stretches(lines))
      .render(embedded::report_diff_html());
}

View kernel_view(const store::Run& run, const store::Kernel& kernel) {
  const Standing standing = standing_of(kernel);
  View view;
  view.set("id", kernel.id)
      .set("anchor", kernel_anchor(run, kernel))
      .set("verdict", show_code(standing.verdict))
      .set("tone", standing.verdict_style())
      .set("time", show_micros(standing.candidate_us))
      .set("size", show_count(lines_of(kernel.code).size(), "line"))
      .set("code", kernel.code)
      .set("changes", &kernel == run.kernels.data() ? Html() : changes(run, *(&kernel - 1), kernel));
  return view;
}

// The usual case, seen without the cost of parsing the code: two strings, of which the first is that key.
bool is_only_kernel_code(std::string_view arguments) {
  if (!arguments.starts_with("{\"kernel_code\"") || !arguments.ends_with("\"}")) return false;
  int quotes = 0;
  for (std::size_t i = 0; i < arguments.size(); i += arguments[i] == '\\' ? 2 : 1)
    quotes += arguments[i] == '"' ? 1 : 0;
  return quotes == 4;
}

// The page shows each kernel once, as code, and not again as a JSON string in every call.
std::string other_arguments(const store::ToolCall& call, bool kernel_is_shown) {
  if (!kernel_is_shown) return call.arguments == "{}" ? "" : call.arguments;
  if (is_only_kernel_code(call.arguments)) return "";
  auto arguments = base::parse_json(call.arguments);
  if (!arguments || !arguments->is_object()) return call.arguments;
  arguments->erase("kernel_code");
  arguments->erase("kernel_id");
  return arguments->empty() ? "" : base::dump_json(*arguments);
}

View call_view(const store::Run& run, const store::ToolCall& call, const KernelsById& kernels) {
  const auto kernel = kernels.find(call.kernel_id);
  const bool has_kernel = !call.kernel_id.empty() && kernel != kernels.end();
  View view;
  view.set("tool", call.name)
      .set("status", !call.finished ? "no answer"
                     : call.ok      ? "ok"
                                    : "failed")
      .set("tone", !call.finished ? "plain"
                   : call.ok      ? "good"
                                  : "bad")
      .set("kernel", call.kernel_id)
      .set("anchor", has_kernel ? kernel_anchor(run, *kernel->second) : "")
      .set("took", call.seconds > 0 ? show_seconds(call.seconds) : "")
      .set("arguments", other_arguments(call, has_kernel))
      .set("answer", call.text);
  return view;
}

std::string turn_times(const store::Turn& turn) {
  const auto part = [](const char* label, double seconds) {
    return seconds > 0 ? label + show_seconds(seconds) : "";
  };
  return list_of(
      {part("turn ", turn.seconds), part("model ", turn.model_seconds), part("tools ", turn.tool_seconds)});
}

}  // namespace

Html transcript(const store::Run& run) {
  if (run.turns.empty()) return {};
  KernelsById kernels;
  std::vector<std::vector<View>> new_kernels(run.turns.size());
  for (const store::Kernel& kernel : run.kernels) {
    kernels.emplace(kernel.id, &kernel);
    const int turn = std::clamp(kernel.turn, 0, static_cast<int>(run.turns.size()) - 1);
    new_kernels[turn].push_back(kernel_view(run, kernel));
  }
  Html html;
  for (std::size_t number = 0; number < run.turns.size(); ++number) {
    const store::Turn& turn = run.turns[number];
    std::vector<View> calls;
    for (const store::ToolCall& call : turn.calls) calls.push_back(call_view(run, call, kernels));
    html += View()
                .set("number", std::to_string(number + 1))
                .set("times", turn_times(turn))
                .set("usage",
                     list_of({around("Tokens: ", show_tokens(turn.tokens)), show_dollars(turn.cost_usd)}))
                .set("reasoning", turn.reasoning)
                .set("reply", turn.text)
                .set("kernels", std::move(new_kernels[number]))
                .set("calls", std::move(calls))
                .set("feedback", turn.feedback)
                .render(embedded::report_turn_html());
  }
  return html;
}

}  // namespace winnow::report
