#include "judge/runner.hpp"

#include <fmt/core.h>

#include "base/names.hpp"
#include "base/text.hpp"
#include "device/lock.hpp"

namespace winnow::judge {
namespace {

constexpr double kTrustedSeconds = 900;  // For the problem's code; torch.compile can take minutes.
constexpr int kMostBuilds = 32;

}  // namespace

Runner::Runner(Workshop& workshop, std::shared_ptr<worker::Parent> parent, const device::Specs& device,
               sandbox::Policy policy, bool use_cupti)
    : workshop_(workshop), device_(device), worker_(std::move(parent)) {
  policy.scratch = worker_.scratch();
  policy.readable.push_back(worker_.inbox());
  const Json start{{"role", "runner"},
                   {"device", device.id.name()},
                   {"scratch", worker_.scratch()},
                   {"policy", sandbox::to_json(policy)},
                   {"use_cupti", use_cupti && base::environment_variable("WINNOW_TIMER") != "events"}};
  worker_.watch(std::move(policy));
  const Json answer = ask(start, "while starting").body;
  timer_ = answer.at("timer");
  layers_ = sandbox::layers_from_json(answer.at("layers"));
}

void Runner::load_problem(const base::Source& problem, const Options& options) {
  source_ = problem;
  build_mode_ = options.build;
  timeout_ = options.timeout;
  stage_ = Fault::Stage::Problem;
  ask({{"op", "load_problem"},
       {"problem", to_json(problem)},
       {"precision", base::name_of(options.precision)},
       {"mode", base::name_of(options.mode)}},
      "while loading the problem");
  stage_ = Fault::Stage::Forward;
}

void Runner::load_candidate(const base::Source& candidate, const Progress& progress) {
  source_ = candidate;
  is_candidate_ = true;
  progress_ = progress;
  build_ = {};
  builds_ = 0;
  ask({{"op", "load_candidate"}, {"candidate", to_json(candidate)}}, "while importing the candidate");
}

Failure Runner::blame(const Fault& fault, const std::string& during) const {
  if (is_candidate_) return blame_candidate(fault, during);
  Failure result = blame_problem(fault);
  if (result.verdict == Verdict::ProblemError) {
    result.finding.remedy =
        "the problem also runs in the sandbox, without a network; --allow-read DIR lets it read more";
  }
  return result;
}

worker::Reply Runner::round_trip(const Json& request, const std::string& during, Charge charge,
                                 const std::vector<int>& descriptors) {
  const device::DeviceLock use(device_, device::DeviceLock::Purpose::Use);
  const bool charged = is_candidate_ && charge == Charge::Budget;
  const double seconds = !is_candidate_ ? kTrustedSeconds : charged ? timeout_ - seconds_used_ : timeout_;
  const base::Stopwatch watch;
  auto reply = worker_.ask(request, base::Deadline::after(seconds), descriptors);
  worker_.pause();
  round_trip_us_ = watch.seconds() * 1e6;
  if (charged) seconds_used_ += watch.seconds();
  if (reply) return std::move(*reply);

  const worker::Lost& lost = reply.error();
  if (lost.how == worker::Lost::How::TimedOut) {
    throw blame({Fault::Kind::Timeout, stage_,
                 fmt::format("still running after {:g} s", is_candidate_ ? timeout_ : seconds)},
                during);
  }
  const Fault::Stage stage = lost.how == worker::Lost::How::FromOutside ? Fault::Stage::Worker : stage_;
  const std::string last_words = base::shorten(base::trim(worker_.output()), 1200);
  throw blame(
      {Fault::Kind::Crash, stage,
       fmt::format("the process {}{}{}", lost.description, last_words.empty() ? "" : "\n", last_words)},
      during);
}

worker::Reply Runner::ask(const Json& request, const std::string& during, Charge charge,
                          const std::vector<int>& descriptors) {
  worker::Reply reply = round_trip(request, during, charge, descriptors);
  while (reply.body.contains("build")) {
    reply = round_trip({{"extension", build_extension(reply.body["build"])}}, during, charge, {});
  }
  if (reply.body.contains("fault")) throw blame(fault_from_json(reply.body["fault"]), during);
  return reply;
}

Json Runner::build_extension(const Json& request) {
  const Verdict at_fault = is_candidate_ ? Verdict::BuildError : Verdict::ProblemError;
  if (++builds_ > kMostBuilds)
    throw failure(at_fault, "compile_error",
                  fmt::format("more than {} extensions are asked for", kMostBuilds));
  if (progress_) progress_("building");
  const int architecture = device_.gpu ? device_.gpu->major * 10 + device_.gpu->minor : 0;
  const auto built =
      workshop_.builder().build(request, {architecture, build_mode_}, source_, worker_.inbox());
  build_.path = std::max(build_.path, built ? built->path : built.error().path);
  build_.seconds += built ? built->seconds : built.error().seconds;
  build_.cached = built && built->cached && (builds_ == 1 || build_.cached);
  if (built) {
    if (build_.fallback_reason.empty()) build_.fallback_reason = built->fallback_reason;
    build_.remarks += built->remarks;
    if (is_candidate_) extensions_.push_back({std::make_shared<const Json>(request), built->library});
    return compile::to_json(*built);
  }
  const compile::BuildFailure& error = built.error();
  if (error.blame == compile::BuildFailure::Blame::Machine)
    throw failure(Verdict::InfrastructureError, "machine_failed", error.message);
  Failure result = failure(at_fault, "compile_error", error.message);
  if (is_candidate_ && error.line > 0) result.finding.line = error.line;
  throw std::move(result);
}

}  // namespace winnow::judge
