#include "judge/result/failure.hpp"

#include "base/text.hpp"
#include "base/words.hpp"

namespace winnow::judge {

namespace {

constexpr const char* kUseLessMemory =
    "shrink the problem with --fit or --fit-mb, choose its sizes with --set, or use a device with more free "
    "memory";

}  // namespace

Failure failure(Verdict verdict, Code code, std::string message, std::string remedy) {
  return {verdict, {code, Severity::Error, std::move(message), std::nullopt, std::move(remedy)}};
}

Finding warning(Code code, std::string message, std::string remedy) {
  return {code, Severity::Warning, std::move(message), std::nullopt, std::move(remedy)};
}

Finding note(Code code, std::string message) { return {code, Severity::Note, std::move(message)}; }

void add_new_findings(const Findings& more, Findings& findings) {
  for (const Finding& finding : more) {
    if (!has_code(findings, finding.code)) findings.push_back(finding);
  }
}

void Fault::check_fields() {
  constexpr std::size_t kLongestMessage = 2500;
  message = base::shorten(message, kLongestMessage);
}

Failure blame_problem(const Fault& fault) {
  if (fault.kind == Fault::Kind::OutOfMemory) {
    return failure(Verdict::InfrastructureError, Code::OutOfMemory,
                   "the reference ran out of memory: " + fault.message, kUseLessMemory);
  }
  const auto broken = [&](Code code, const char* what, std::string remedy = {}) {
    Failure failed = failure(Verdict::ProblemError, code, what + fault.message, std::move(remedy));
    failed.doubtful = fault.doubtful || fault.kind == Fault::Kind::Crash;
    return failed;
  };
  switch (fault.stage) {
    case Fault::Stage::Worker:
      return failure(
          Verdict::InfrastructureError, Code::MachineFailed, fault.message,
          fault.kind == Fault::Kind::Crash ? fmt::format("if memory ran out, {}", kUseLessMemory) : "");
    case Fault::Stage::Inputs:
      return broken(Code::ReferenceFailed, "get_inputs() fails: ");
    case Fault::Stage::Constructor:
      return broken(Code::ReferenceFailed, "constructing Model fails: ");
    case Fault::Stage::Forward:
      return broken(Code::ReferenceFailed, "the reference fails on its own inputs: ");
    default:
      return broken(Code::BrokenProblem, "the problem does not load: ",
                    fault.kind == Fault::Kind::MissingPackage ? "install that package beside winnow" : "");
  }
}

Failure blame_baseline(const std::string& file, const Failure& failed) {
  if (exit_status(failed.verdict) != 1) return failed;
  Failure bad = failure(Verdict::ProblemError, Code::BadBaseline,
                        fmt::format("the baseline {} is not correct: {}{}", file,
                                    failed.finding.line ? fmt::format("line {}: ", *failed.finding.line) : "",
                                    failed.finding.message),
                        "give --baseline a candidate that `winnow eval` accepts");
  bad.doubtful = failed.doubtful;
  return bad;
}

Failure blame_candidate(const Fault& fault, const std::string& during, const WantedEntry& wanted) {
  const Verdict ended = fault.stage == Fault::Stage::Candidate ? Verdict::BuildError : Verdict::Crashed;
  const auto as = [&](Verdict verdict, Code code, std::string remedy = {}) {
    return Failure{
        .verdict = verdict,
        .finding = {code, Severity::Error, during + ": " + fault.message, fault.line, std::move(remedy)},
        .doubtful = fault.doubtful};
  };
  switch (fault.kind) {
    case Fault::Kind::Incomplete:
      return failure(Verdict::BuildError, Code::NoModel, fault.message,
                     fmt::format("define {}, with the same arguments as the reference",
                                 wanted.is_function ? "the function " + wanted.name
                                                    : "class " + wanted.name + "(torch.nn.Module)"));
    case Fault::Kind::Crash:
      return as(Verdict::Crashed, Code::Crash);
    case Fault::Kind::Timeout:
      return as(Verdict::Timeout, Code::Timeout,
                "look for an endless loop, or a barrier that some threads never reach");
    case Fault::Kind::MissingPackage:
      return as(ended, Code::MissingPackage,
                wanted.is_function
                    ? "import only installed packages, this task's own modules and the solution's files. "
                      "FlashInfer's solutions import theirs relatively, as in `from .helper import f`"
                    : "keep the candidate in one file, and import only installed packages");
    case Fault::Kind::DeviceFault:
      return as(ended, Code::DeviceFault,
                "check the bounds and the alignment of every access; --sanitize names the line");
    case Fault::Kind::MissingGradient:
      return as(Verdict::Incorrect, Code::MissingGradient,
                "keep the reference's parameters as they are, and call your kernels from a "
                "torch.autograd.Function that has a backward");
    case Fault::Kind::MissingBuffer:
      return as(Verdict::Incorrect, Code::MissingBuffer,
                "keep the reference's buffers under their names, and update them as it does");
    case Fault::Kind::SyntaxError:
      return as(ended, Code::SyntaxError);
    case Fault::Kind::OutOfMemory:
      return as(ended, Code::OutOfMemory);
    case Fault::Kind::Exception:
      break;
  }
  // Triton's words for having found no GPU.
  if (base::contains(fault.message, "0 active drivers"))
    return as(ended, Code::Exception,
              "Triton needs a GPU: run it with --device cuda on a machine that has one");
  return as(ended, Code::Exception);
}

}  // namespace winnow::judge
