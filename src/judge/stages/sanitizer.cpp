#include "judge/stages/sanitizer.hpp"

#include "base/text.hpp"
#include "base/words.hpp"
#include "compile/cuda_toolkit.hpp"
#include "sandbox/process.hpp"

namespace winnow::judge {
namespace {

struct SanitizerCheck {
  const char* tool;
  Code code;
  const char* remedy;
  bool every_size;     // Or else the smallest, because the check is slow.
  bool own_code_only;  // Libraries synchronise in ways that racecheck does not know.
};

constexpr std::array<SanitizerCheck, 2> kSanitizerChecks{{
    {"memcheck", Code::InvalidAccess,
     "check each index against its tensor's size, also where the value is not used", true, false},
    {"racecheck", Code::DataRace, "put __syncthreads() or __syncwarp() between the two accesses", false,
     true},
}};

Tool sanitizer_tool(const ToolHosts& hosts, const base::Path& program, const SanitizerCheck& check) {
  return {program,
          {"--tool", check.tool, "--target-processes", "all", "--show-backtrace", "device", "--print-limit",
           "20", "--report-api-errors", "no", exclusion_option(hosts.installation(), program), "kns=winnow_"},
          // In PyTorch's pool, a tensor's neighbours are valid memory.
          {"PYTORCH_NO_CUDA_MEMORY_CACHING=1"}};
}

std::vector<const Expectation*> sanitized_draws(const DrawPlan& plan, const SanitizerCheck& check) {
  std::vector<const Expectation*> draws{&plan.timed.front()};
  for (const Expectation& own : plan.own) {
    if (std::ranges::count(draws, own.signature, &Expectation::signature) == 0) draws.push_back(&own);
  }
  std::ranges::sort(draws, {}, &Expectation::input_bytes);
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
      if (line > 0 && std::ranges::count(lines, line) == 0) lines.push_back(line);
    }
    if (!lines.empty() || !check.own_code_only) throw sanitizer_rejection(check, error, lines);
  }
}

std::optional<base::Path> sanitizer_program(const ToolHosts& hosts, const device::Specs& device) {
  return device.gpu ? compile::find_cuda_tool(hosts.installation(), "compute-sanitizer") : std::nullopt;
}

}  // namespace

const char* exclusion_option(const base::Installation& installation, const base::Path& program) {
  constexpr const char* kOld = "--kernel-regex-exclude";
  constexpr const char* kNew = "--kernel-name-exclude";
  const std::string help = sandbox::run(installation, {.arguments = {program, "--help"}}).output;
  return base::contains(help, kOld) && !base::contains(help, kNew) ? kOld : kNew;
}

void prepare_sanitizer(ToolHosts& hosts, const device::Specs& device) {
  const auto program = sanitizer_program(hosts, device);
  if (!program) return;
  for (const SanitizerCheck& check : kSanitizerChecks) hosts.prepare(sanitizer_tool(hosts, *program, check));
}

Findings sanitize(const LoadedCandidate& candidate, const DrawPlan& plan, ToolHosts& hosts,
                  const Loader& load) {
  const device::Specs& device = candidate.reference().device();
  if (!device.gpu)
    return {warning(Code::NotSanitized, "compute-sanitizer checks only CUDA kernels, and this is the CPU")};
  const auto program = sanitizer_program(hosts, device);
  if (!program)
    return {warning(Code::NotSanitized, "compute-sanitizer was not found",
                    "install it with the CUDA toolkit, and put it on PATH")};

  Findings findings;
  std::vector<std::string> passed;
  for (const SanitizerCheck& check : kSanitizerChecks) {
    const auto host = hosts.take(sanitizer_tool(hosts, *program, check));
    const auto failed = failure_of([&] {
      const LoadedCandidate watched = load({.tool = host.get(), .beside = &candidate});
      watched.model().instance(plan.instance(0));
      for (const Expectation* draw : sanitized_draws(plan, check))
        watched.model().probe(protocol::ProbeKind::Once, *draw);
    });
    const SanitizerLog log = parse_sanitizer_log(host->finish());
    reject_sanitizer_errors(check, log, candidate.extensions(), candidate.source());
    // The candidate has passed these draws without the tool, so a failure with no error is not its fault.
    if (failed || !log.complaint.empty()) {
      const std::string& reason = log.complaint.empty() ? failed->finding.message : log.complaint;
      findings.push_back(warning(Code::NotSanitized, fmt::format("{} did not run to its end: {}", check.tool,
                                                                 base::shorten(reason, 600))));
    } else {
      passed.emplace_back(check.tool);
    }
  }
  if (!passed.empty())
    findings.push_back(note(Code::Sanitized, base::join(passed, " and ") + " found nothing"));
  return findings;
}

}  // namespace winnow::judge
