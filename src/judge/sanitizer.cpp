#include "judge/sanitizer.hpp"

#include <fmt/core.h>

#include <algorithm>
#include <array>

#include "base/text.hpp"
#include "compile/cuda_toolkit.hpp"

namespace winnow::judge {
namespace {

struct SanitizerCheck {
  const char* tool;
  const char* code;
  const char* remedy;
  bool every_size;     // Or else the smallest, because the check is slow.
  bool own_code_only;  // Libraries synchronise in ways that racecheck does not know.
};

constexpr std::array<SanitizerCheck, 2> kSanitizerChecks{{
    {"memcheck", "invalid_access",
     "check each index against its tensor's size, also where the value is not used", true, false},
    {"racecheck", "data_race", "put __syncthreads() or __syncwarp() between the two accesses", false, true},
}};

Tool sanitizer_tool(const base::Path& program, const SanitizerCheck& check) {
  return {program,
          {"--tool", check.tool, "--target-processes", "all", "--show-backtrace", "device", "--print-limit",
           "20", "--report-api-errors", "no", "--kernel-name-exclude", "kns=winnow_"},
          // In PyTorch's pool, a tensor's neighbours are valid memory.
          {"PYTORCH_NO_CUDA_MEMORY_CACHING=1"}};
}

std::vector<const Expectation*> sanitized_draws(const Plan& plan, const SanitizerCheck& check) {
  std::vector<const Expectation*> draws{&plan.timed.front()};
  for (const Expectation& own : plan.own) {
    const auto alike = [&](const Expectation* other) { return other->signature == own.signature; };
    if (std::none_of(draws.begin(), draws.end(), alike)) draws.push_back(&own);
  }
  std::sort(draws.begin(), draws.end(),
            [](const Expectation* a, const Expectation* b) { return a->input_bytes < b->input_bytes; });
  if (!check.every_size) draws.resize(1);
  return draws;
}

Failure sanitizer_rejection(const SanitizerCheck& check, const SanitizerError& error,
                            const std::vector<int>& lines) {
  std::string message =
      fmt::format("{} in {}: {} {}", check.tool, bare_kernel_name(error.frames.back().function),
                  error.headline, error.details);
  if (lines.size() > 1) message += fmt::format(" (lines {} and {})", lines[0], lines[1]);
  Failure rejected = failure(Verdict::Incorrect, check.code, base::shorten(message, 800), check.remedy);
  if (!lines.empty()) rejected.finding.line = lines[0];
  return rejected;
}

void reject_sanitizer_errors(const SanitizerCheck& check, const SanitizerLog& log,
                             const std::vector<BuiltExtension>& extensions, const base::Source& candidate) {
  for (const SanitizerError& error : log.errors) {
    std::vector<int> lines;
    for (const SanitizerError::Frame& frame : error.frames) {
      const int line = candidate_line(extensions, candidate, frame.function, frame.file, frame.line);
      if (line > 0 && std::count(lines.begin(), lines.end(), line) == 0) lines.push_back(line);
    }
    if (!lines.empty() || !check.own_code_only) throw sanitizer_rejection(check, error, lines);
  }
}

std::optional<base::Path> sanitizer_program(const Workshop& workshop, const device::Specs& device) {
  return device.gpu ? compile::find_cuda_tool(workshop.installation(), "compute-sanitizer") : std::nullopt;
}

}  // namespace

void prepare_sanitizer(Workshop& workshop, const device::Specs& device, const Options& options) {
  const auto program = options.sanitize ? sanitizer_program(workshop, device) : std::nullopt;
  if (!program) return;
  for (const SanitizerCheck& check : kSanitizerChecks)
    workshop.spare_hosts().prepare(workshop.installation(), sanitizer_tool(*program, check));
}

void sanitize(Workshop& workshop, Session& session, const Plan& plan, const base::Source& candidate,
              const Options& options, Evaluation& evaluation) {
  const device::Specs& device = session.reference().device();
  const auto program = sanitizer_program(workshop, device);
  if (!program) {
    return evaluation.findings.push_back(
        device.gpu
            ? warning("not_sanitized", "compute-sanitizer was not found",
                      "install it with the CUDA toolkit, and put it on PATH")
            : warning("not_sanitized", "compute-sanitizer checks only CUDA kernels, and this is the CPU"));
  }
  std::vector<std::string> passed;
  for (const SanitizerCheck& check : kSanitizerChecks) {
    const auto host = workshop.spare_hosts().take(workshop.installation(), sanitizer_tool(*program, check));
    std::vector<BuiltExtension> extensions;
    std::optional<Examination> examination;
    const auto failed = failure_of([&] {
      examination.emplace(workshop, session, plan, candidate, options, host.get());
      for (const Expectation* draw : sanitized_draws(plan, check)) examination->probe(ProbeKind::Once, *draw);
    });
    if (examination) extensions = examination->runner().extensions();
    examination.reset();
    const SanitizerLog log = parse_sanitizer_log(host->finish());
    reject_sanitizer_errors(check, log, extensions, candidate);
    // The candidate has passed these draws without the tool, so a failure with no error is not its fault.
    if (failed || !log.complaint.empty()) {
      const std::string& reason = log.complaint.empty() ? failed->finding.message : log.complaint;
      evaluation.findings.push_back(
          warning("not_sanitized",
                  fmt::format("{} did not run to its end: {}", check.tool, base::shorten(reason, 600))));
    } else {
      passed.emplace_back(check.tool);
    }
  }
  if (!passed.empty())
    evaluation.findings.push_back(note("sanitized", base::join(passed, " and ") + " found nothing"));
}

}  // namespace winnow::judge
