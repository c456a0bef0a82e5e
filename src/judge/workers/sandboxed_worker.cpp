#include "judge/workers/sandboxed_worker.hpp"

#include <fmt/core.h>

#include "base/names.hpp"
#include "base/text.hpp"
#include "device/lock.hpp"

namespace winnow::judge {
namespace {

constexpr double kTrustedSeconds = 900;  // For the problem's code; torch.compile can take minutes.
constexpr int kMostBuilds = 32;

}  // namespace

SandboxedWorker::SandboxedWorker(WorkerPool& workers, const std::shared_ptr<worker::Parent>& parent,
                                 const device::Specs& device, const sandbox::Policy& policy, bool use_cupti)
    : workers_(workers), device_(device), team_(parent, device) {
  const auto request_for = [&](std::size_t rank) -> Json {
    const sandbox::Policy own = policy_of_rank(policy, rank);
    team_[rank].watch(own);
    return {{"role", "runner"},
            {"policy", sandbox::to_json(own)},
            {"use_cupti", use_cupti && base::environment_variable("WINNOW_TIMER") != "events"}};
  };
  const device::DeviceLock use(device_, device::DeviceLock::Purpose::Use);
  const RankGroup::Outcome started = team_.start(request_for, base::Deadline::after(kTrustedSeconds));
  team_.pause();
  require_answer(started, "while starting");
  timer_ = started.reply->body.at("timer");
  layers_ = sandbox::layers_from_json(started.reply->body.at("layers"));
}

sandbox::Policy SandboxedWorker::policy_of_rank(sandbox::Policy policy, std::size_t rank) {
  policy.scratch = team_[rank].scratch();
  policy.readable.push_back(team_[rank].inbox());
  policy.loopback = team_.size() > 1;
  policy.first_rank = rank > 0 ? team_.first().id() : 0;
  return policy;
}

void SandboxedWorker::load_problem(const base::Source& problem, const Options& options) {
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

void SandboxedWorker::load_candidate(const base::Source& candidate, const Progress& progress) {
  source_ = candidate;
  is_candidate_ = true;
  progress_ = progress;
  build_ = {};
  builds_ = 0;
  ask({{"op", "load_candidate"}, {"candidate", to_json(candidate)}}, "while importing the candidate");
}

Failure SandboxedWorker::blame(const Fault& fault, const std::string& during) const {
  if (is_candidate_) return blame_candidate(fault, during);
  Failure result = blame_problem(fault);
  if (result.verdict == Verdict::ProblemError) {
    result.finding.remedy =
        "the problem also runs in the sandbox, without a network; --allow-read DIR lets it read more";
  }
  return result;
}

RankGroup::Outcome SandboxedWorker::round_trip(const std::string& during, Charge charge, bool may_stop) {
  device::DeviceLock use(device_, device::DeviceLock::Purpose::Use);
  const bool charged = is_candidate_ && charge == Charge::Budget;
  const double seconds = !is_candidate_ ? kTrustedSeconds : charged ? timeout_ - seconds_used_ : timeout_;
  const base::Stopwatch watch;
  auto deadline = base::Deadline::after(seconds);
  RankGroup::Outcome outcome = team_.finish(deadline, [&] {
    const double left = deadline.seconds_left();
    if (!may_stop || !use.give_way([&] { team_.pause(); })) return;
    team_.resume();
    deadline = base::Deadline::after(left);
  });
  team_.pause();
  round_trip_us_ = watch.seconds() * 1e6;
  if (charged) seconds_used_ += seconds - deadline.seconds_left();
  require_answer(outcome, during);
  return outcome;
}

void SandboxedWorker::require_answer(const RankGroup::Outcome& outcome, const std::string& during) {
  const std::string where = team_.on_rank(outcome.rank) + during;
  if (outcome.reply) {
    if (outcome.reply->body.contains("fault"))
      throw blame(fault_from_json(outcome.reply->body["fault"]), where);
    return;
  }
  const worker::Lost& lost = outcome.reply.error();
  if (lost.how == worker::Lost::How::TimedOut) {
    Failure late =
        blame({Fault::Kind::Timeout, stage_,
               fmt::format("still running after {:g} s", is_candidate_ ? timeout_ : kTrustedSeconds)},
              where);
    if (team_.size() > 1) late.finding.remedy = "make the same collectives, in the same order, on every rank";
    throw std::move(late);
  }
  const Fault::Stage stage = lost.how == worker::Lost::How::FromOutside ? Fault::Stage::Worker : stage_;
  const std::string last_words = base::shorten(base::trim(team_[outcome.rank].output()), 1200);
  throw blame(
      {Fault::Kind::Crash, stage,
       fmt::format("the process {}{}{}", lost.description, last_words.empty() ? "" : "\n", last_words)},
      where);
}

worker::Reply SandboxedWorker::ask(const Json& request, const std::string& during, Charge charge,
                                   const std::vector<int>& descriptors) {
  team_.tell_all(request, descriptors);
  // A call that compiles or hangs is stopped while others are measured. A traced one is not, since on the CPU
  // the pause would count as some operator's time.
  const bool may_stop = is_candidate_ && request.value("kind", "") != "traced";
  while (true) {
    RankGroup::Outcome outcome = round_trip(during, charge, may_stop);
    if (!outcome.reply->body.contains("build")) return std::move(*outcome.reply);
    team_.tell(outcome.rank, {{"extension", build_extension(outcome.reply->body["build"], outcome.rank)}});
  }
}

Json SandboxedWorker::build_extension(const Json& request, std::size_t rank) {
  const Verdict at_fault = is_candidate_ ? Verdict::BuildError : Verdict::ProblemError;
  if (++builds_ > kMostBuilds * static_cast<int>(team_.size()))
    throw failure(at_fault, Code::CompileError,
                  fmt::format("more than {} extensions are asked for", kMostBuilds));
  if (progress_) progress_("building");
  const int architecture = device_.gpu ? device_.gpu->major * 10 + device_.gpu->minor : 0;
  const auto built =
      workers_.builder().build(request, {architecture, build_mode_}, source_, team_[rank].inbox());
  build_.path = std::max(build_.path, built ? built->path : built.error().path);
  build_.seconds += built ? built->seconds : built.error().seconds;
  build_.cached = built && built->cached && (builds_ == 1 || build_.cached);
  if (built) {
    if (build_.fallback_reason.empty()) build_.fallback_reason = built->fallback_reason;
    if (rank == 0) build_.remarks += built->remarks;
    if (is_candidate_ && rank == 0)
      extensions_.push_back({std::make_shared<const Json>(request), built->library});
    return compile::to_json(*built);
  }
  const compile::BuildFailure& error = built.error();
  if (error.blame == compile::BuildFailure::Blame::Machine)
    throw failure(Verdict::InfrastructureError, Code::MachineFailed, error.message);
  Failure result = failure(at_fault, Code::CompileError, error.message);
  if (is_candidate_ && error.line > 0) result.finding.line = error.line;
  throw std::move(result);
}

}  // namespace winnow::judge
