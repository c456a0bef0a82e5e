#include "compile/messages.hpp"

#include <cxxabi.h>
#include <fmt/core.h>

#include <cstdlib>
#include <map>

#include "base/text.hpp"
#include "compile/diagnostics.hpp"
#include "compile/words.hpp"

namespace winnow::compile {
namespace {

constexpr std::size_t kMaxErrors = 5;
constexpr std::size_t kMaxWarnings = 8;
constexpr std::size_t kMaxRemarks = 30;  // Of each other kind.
constexpr std::size_t kMaxKeptBytes = std::size_t{128} << 10;

std::string demangle(const std::string& symbol) {
  constexpr std::size_t kMaxSymbolBytes = 500;  // The demangler recurses.
  if (symbol.size() > kMaxSymbolBytes) return symbol;
  const std::unique_ptr<char, void (*)(void*)> text(
      abi::__cxa_demangle(symbol.c_str(), nullptr, nullptr, nullptr), std::free);
  return text ? text.get() : symbol;
}

Strings kernel_remarks(std::string_view output) {
  Strings lines;
  std::string kernel, spills;
  for (const std::string_view line : base::split(output, '\n')) {
    const auto quoted = base::split(line, '\'');
    if (contains(line, "Compiling entry function") && quoted.size() > 1) {
      kernel = demangle(std::string(quoted[1]));
      kernel = kernel.substr(0, kernel.rfind('('));
      if (kernel.starts_with("void ")) kernel.erase(0, 5);
    } else if (contains(line, "bytes spill stores")) {
      spills = base::trim(line);
    } else if (line.starts_with("ptxas") && contains(line, ": Used ") && lines.size() < kMaxRemarks) {
      lines.push_back(
          tidy_message(fmt::format("{}: {}, {}", kernel, line.substr(line.find(": Used ") + 7), spills)));
    }
  }
  return lines;
}

// g++ reports on a loop once for each copy that it makes of it, and gives the reason after a miss.
Strings loop_remarks(const std::vector<Diagnostic>& diagnostics, const base::Source& candidate) {
  std::map<std::pair<const File*, int>, std::string> loops;
  for (std::size_t i = 0; i < diagnostics.size(); ++i) {
    const Diagnostic& remark = diagnostics[i];
    if (remark.in_header || remark.place.file == nullptr) continue;
    const std::pair place{remark.place.file, remark.place.line};
    if (remark.kind == Diagnostic::Kind::Optimized && remark.message.starts_with("loop vectorized")) {
      if (!loops[place].starts_with("loop vectorized")) loops[place] = remark.message;
    } else if (remark.kind == Diagnostic::Kind::Missed && remark.message == "couldn't vectorize loop") {
      const bool has_reason =
          i + 1 < diagnostics.size() && diagnostics[i + 1].message.starts_with("not vectorized");
      loops.emplace(place, has_reason ? "loop " + diagnostics[i + 1].message : "loop not vectorized");
    }
  }
  Strings lines;
  for (const auto& [place, text] : loops) {
    if (lines.size() == kMaxRemarks) break;
    lines.push_back(
        fmt::format("{}: {}", describe({place.first, place.second}, candidate), tidy_message(text)));
  }
  return lines;
}

// PyTorch adds neither flag, and both omissions are silent.
Strings flag_remarks(const Request& request) {
  if (request.with_cuda) return {};
  const auto has = [&request](std::string_view start) {
    return std::ranges::any_of(request.cflags,
                               [start](const std::string& flag) { return flag.starts_with(start); });
  };
  Strings lines;
  if (!has("-O")) lines.emplace_back("The code is not optimised: extra_cflags has no -O3.");
  const bool wants_threads = std::ranges::any_of(request.sources, [](const File& file) {
    return contains(file.text, "pragma omp") || contains(file.text, "parallel_for");
  });
  if (wants_threads && !has("-fopenmp"))
    lines.emplace_back("Parallel loops run on one thread: extra_cflags has no -fopenmp.");
  return lines;
}

}  // namespace

BuildFailure explain_failure(const Refused& refused, const Request& request, const base::Source& candidate) {
  BuildFailure failure;
  Strings errors;
  std::size_t seen = 0;
  for (const std::string& output : refused.outputs) {
    for (const Diagnostic& error : parse_diagnostics(output, request)) {
      // The driver's "ld returned 1 exit status" stands for lines that have no label.
      if (error.kind != Diagnostic::Kind::Error || error.message.starts_with("ld returned")) continue;
      if (++seen > kMaxErrors) break;
      if (errors.empty()) failure.line = line_in_candidate(error.place, candidate);
      std::string text =
          fmt::format("{}: error: {}", describe(error.place, candidate), tidy_message(error.message));
      if (!error.place.text().empty()) text += "\n    " + tidy_message(error.place.text());
      if (std::ranges::find(errors, text) == errors.end()) errors.push_back(std::move(text));
    }
  }
  failure.message = errors.empty()
                        ? base::printable(base::shorten(base::trim(base::join(refused.outputs, "\n")), 2000))
                        : base::join(errors, "\n");
  if (failure.message.empty()) failure.message = "the compiler failed and printed nothing";
  return failure;
}

std::string lines_worth_keeping(std::string_view output, const Request& request) {
  std::string kept;
  for (const std::string_view line : base::split(output, '\n')) {
    const bool is_own = request.find(line.substr(0, line.find_first_of(":("))) != nullptr;
    const bool says_something = contains(line, "warning") || contains(line, "vectorize");
    if (line.starts_with("ptxas") || contains(line, "bytes spill stores") || (is_own && says_something)) {
      if (kept.size() + line.size() < kMaxKeptBytes) kept += fmt::format("{}\n", line);
    }
  }
  return kept;
}

std::string remarks(std::string_view output, const Request& request, const base::Source& candidate) {
  const std::vector<Diagnostic> diagnostics = parse_diagnostics(output, request);
  Strings lines;
  std::size_t seen = 0;
  for (const Diagnostic& warning : diagnostics) {
    if (warning.kind != Diagnostic::Kind::Warning || ++seen > kMaxWarnings) continue;
    std::string text =
        fmt::format("{}: warning: {}", describe(warning.place, candidate), tidy_message(warning.message));
    if (std::ranges::find(lines, text) == lines.end()) lines.push_back(std::move(text));
  }
  for (const Strings& more :
       {flag_remarks(request), kernel_remarks(output), loop_remarks(diagnostics, candidate)}) {
    lines.insert(lines.end(), more.begin(), more.end());
  }
  return base::join(lines, "\n");
}

}  // namespace winnow::compile
