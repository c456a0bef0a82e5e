#include "judge/result/failure.hpp"

#include <fmt/core.h>

#include "base/json.hpp"
#include "base/names.hpp"
#include "base/text.hpp"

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

Fault fault_from_json(const Json& json) {
  constexpr std::size_t kLongestMessage = 2500;
  return {base::from_name<Fault::Kind>(json.at("kind").get<std::string>()).value_or(Fault::Kind::Exception),
          base::from_name<Fault::Stage>(json.at("stage").get<std::string>()).value_or(Fault::Stage::Worker),
          base::shorten(json.at("message").get<std::string>(), kLongestMessage),
          base::optional_field<int>(json, "line"), json.at("fatal")};
}

Failure blame_problem(const Fault& fault) {
  if (fault.kind == Fault::Kind::OutOfMemory) {
    return failure(Verdict::InfrastructureError, Code::OutOfMemory,
                   "the reference ran out of memory: " + fault.message, kUseLessMemory);
  }
  switch (fault.stage) {
    case Fault::Stage::Worker:
      return failure(
          Verdict::InfrastructureError, Code::MachineFailed, fault.message,
          fault.kind == Fault::Kind::Crash ? fmt::format("if memory ran out, {}", kUseLessMemory) : "");
    case Fault::Stage::Inputs:
      return failure(Verdict::ProblemError, Code::ReferenceFailed, "get_inputs() fails: " + fault.message);
    case Fault::Stage::Constructor:
      return failure(Verdict::ProblemError, Code::ReferenceFailed,
                     "constructing Model fails: " + fault.message);
    case Fault::Stage::Forward:
      return failure(Verdict::ProblemError, Code::ReferenceFailed,
                     "the reference fails on its own inputs: " + fault.message);
    default:
      return failure(Verdict::ProblemError, Code::BrokenProblem,
                     "the problem does not load: " + fault.message,
                     fault.kind == Fault::Kind::MissingPackage ? "install that package beside winnow" : "");
  }
}

Failure blame_candidate(const Fault& fault, const std::string& during) {
  const bool importing = fault.stage == Fault::Stage::Candidate;
  Failure result = failure(
      importing ? Verdict::BuildError : Verdict::Crashed,
      *base::from_name<Code>(fault.kind == Fault::Kind::Incomplete ? "no_model" : base::name_of(fault.kind)),
      fmt::format("{}: {}", during, fault.message));
  result.finding.line = fault.line;
  if (fault.kind == Fault::Kind::Incomplete) {
    result = failure(Verdict::BuildError, Code::NoModel, fault.message,
                     "define class ModelNew(torch.nn.Module), with the same arguments as Model");
  } else if (fault.kind == Fault::Kind::Crash) {
    result.verdict = Verdict::Crashed;
  } else if (fault.kind == Fault::Kind::Timeout) {
    result.verdict = Verdict::Timeout;
    result.finding.remedy = "look for an endless loop, or a barrier that some threads never reach";
  } else if (fault.kind == Fault::Kind::MissingPackage) {
    result.finding.remedy = "keep the candidate in one file, and import only installed packages";
  } else if (fault.kind == Fault::Kind::DeviceFault) {
    result.finding.remedy = "check the bounds and the alignment of every access; --sanitize names the line";
  } else if (fault.kind == Fault::Kind::MissingGradient) {
    result.verdict = Verdict::Incorrect;
    result.finding.remedy =
        "keep the reference's parameters as they are, and call your kernels from a "
        "torch.autograd.Function that has a backward";
  } else if (fault.kind == Fault::Kind::MissingBuffer) {
    result.verdict = Verdict::Incorrect;
    result.finding.remedy = "keep the reference's buffers under their names, and update them as it does";
  }
  return result;
}

}  // namespace winnow::judge
