#include "cli/run_display.hpp"

#include <fmt/core.h>
#include <sys/ioctl.h>
#include <unistd.h>

#include <cstdio>

#include "base/text.hpp"
#include "base/waiting.hpp"
#include "cli/command.hpp"
#include "llm/members.hpp"
#include "service/kernels.hpp"
#include "store/search_progress.hpp"

namespace winnow::cli {
namespace {

std::string tokens_text(const store::Totals& totals) {
  if (!totals.tokens.input) return "";
  std::string text =
      fmt::format("{} tokens in, {} out", *totals.tokens.input, totals.tokens.output.value_or(0));
  if (totals.cost_usd) text += fmt::format(", ${:.4f}", *totals.cost_usd);
  return text;
}

std::string verdict_text(const store::ToolCall& call) {
  const Json& verdict = llm::member(call.result, "verdict");
  std::string text = verdict.is_string() ? verdict.get<std::string>() : call.ok ? "ok" : "failed";
  const Json& times = llm::member(llm::member(call.result, "timing"), "candidate_us");
  if (times.contains("median")) text += ", " + base::format_microseconds(times["median"]);
  return text;
}

// Of a shape's times or a loop's.
std::string comparison_text(const auto& times) {
  return fmt::format("{} against {}: {:.2f}x, {}", base::format_microseconds(times.candidate_us),
                     base::format_microseconds(times.reference_us), times.speedup.value,
                     base::name_of(times.outcome));
}

std::string timing_text(const std::optional<judge::Evaluation>& evaluation) {
  if (!evaluation || !evaluation->timing) return "";
  const judge::Timing& timing = *evaluation->timing;
  const bool is_file = timing.baseline != "eager" && timing.baseline != "compile";
  std::string text = fmt::format(
      ", {} against {} for {}: {:.2f}x, {}", base::format_microseconds(timing.candidate.span.median),
      base::format_microseconds(timing.reference.span.median), is_file ? timing.baseline : "the reference",
      timing.speedup.value, base::name_of(timing.outcome));
  if (timing.definition == judge::Definition::Span) text += "\ntimed as a span, with the host's gaps";
  if (timing.loop) text += "\nin a loop: " + comparison_text(*timing.loop);
  for (const judge::ShapeTiming& shape : evaluation->shapes.value_or(judge::Shapes{}).each) {
    text += fmt::format("\non {}: {}", shape.inputs, comparison_text(shape));
    if (shape.loop) text += "; in a loop " + comparison_text(*shape.loop);
  }
  return text;
}

}  // namespace

RunDisplay::RunDisplay()
    : terminal_(isatty(STDERR_FILENO) != 0 && base::environment_variable("TERM") != "dumb") {}
RunDisplay::~RunDisplay() { clear_status(); }

void RunDisplay::clear_status() const {
  if (terminal_) std::fputs("\r\x1b[K", stderr);
}

void RunDisplay::asking(const store::Run& run) {
  turn_ = fmt::format("turn {}/{}  ", run.turns.size() + 1, run.max_turns);
  stage("waiting for the model");
}

void RunDisplay::answered(const store::Run& run, const store::ToolCall& call) {
  std::vector<std::string> totals;
  if (const auto best = service::best_kernel(run.kernels))
    totals.push_back(
        fmt::format("best {} at {}", best->kernel->id, base::format_microseconds(best->median_us)));
  if (std::string tokens = tokens_text(store::totals_of(run)); !tokens.empty())
    totals.push_back(std::move(tokens));
  notice(base::trim(fmt::format("turn {}/{}  {:<18} {:<3} {:<18} {}", run.turns.size(), run.max_turns,
                                call.name, call.kernel_id, verdict_text(call), base::join(totals, "; "))));
}

void RunDisplay::stage(std::string_view text) {
  // Those of a tool, whose name comes first.
  const bool is_long_wait = text.find(fmt::format(": {}", base::kWaitingFor)) != std::string_view::npos;
  if (!terminal_ && is_long_wait) notice(turn_ + std::string(text));
  if (!terminal_) return;
  // A line that wrapped could not be erased again.
  winsize window{};
  const std::size_t width =
      ioctl(STDERR_FILENO, TIOCGWINSZ, &window) == 0 && window.ws_col > 0 ? window.ws_col : 80;
  std::string line =
      base::printable(turn_ + std::string(text.substr(0, text.find('\n')))).substr(0, width - 1);
  while (!base::is_utf8(line)) line.pop_back();
  clear_status();
  std::fputs(line.c_str(), stderr);
}

void RunDisplay::notice(std::string_view text) {
  clear_status();
  Context::progress(text);
}

std::string render_result(const store::Run& run) {
  const store::Totals totals = store::totals_of(run);
  std::string text = fmt::format("run {}, {}: {}{}\n", run.id, run.problem, run.outcome,
                                 timing_text(service::stored_evaluation(run.evaluation)));
  const store::SearchProgress search = store::progress_of(run);
  const std::string effort = search.record == 0 ? fmt::format("{} of {} turns", totals.turns, run.max_turns)
                                                : fmt::format("{} attempts, {} kernels, {} turns",
                                                              search.attempts, search.kernels, totals.turns);
  text += fmt::format("ending: {}, after {}, {} tool calls and {:.0f} s\n", run.ending, effort,
                      totals.tool_calls, run.seconds);
  if (const std::string tokens = tokens_text(totals); !tokens.empty()) text += tokens + "\n";
  if (run.scripted) text += "The model was a script; the tools and their figures were real.\n";
  if (run.auto_submitted) text += "The model had no kernel accepted, so its best verified one was taken.\n";
  if (run.truncated) text += "Earlier turns were condensed to fit the context.\n";
  if (const auto check = service::stored_evaluation(run.stock_check))
    text += fmt::format("With PyTorch's own headers: {}\n", base::name_of(check->verdict));
  return text;
}

}  // namespace winnow::cli
