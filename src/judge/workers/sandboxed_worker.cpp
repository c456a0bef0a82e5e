#include "judge/workers/sandboxed_worker.hpp"

#include "base/text.hpp"
#include "device/lock.hpp"

namespace winnow::judge {
namespace {

constexpr int kMostBuilds = 32;
constexpr int kMostStubs = 512;

}  // namespace

SandboxedWorker::SandboxedWorker(WorkerPool& workers, WorkerSource& source, const device::Specs& device,
                                 const sandbox::Policy& policy, bool use_cupti)
    : workers_(workers), device_(device), link_(source.fork(rank_count(device))) {
  const auto tell_role = [&](std::size_t rank, protocol::Placement placement) {
    sandbox::Policy own = watch_under(*link_, rank, policy);
    const bool traces = use_cupti && base::environment_variable("WINNOW_TIMER") != "events";
    tell(*link_, rank, protocol::StartSandboxed{std::move(placement), std::move(own), traces});
  };
  const device::DeviceLock use(device_, device::DeviceLock::Purpose::Use);
  auto started = start(*link_, device, base::Deadline::after(timeout_), tell_role);
  link_->pause();
  if (!started) throw blame(started.error(), "while starting");
  started_ = std::move(*started);
}

void SandboxedWorker::load_problem(const protocol::ProblemSetup& setup, compile::BuildMode build) {
  source_ = setup.problem.source;
  wanted_ = {setup.problem.entry.candidate, setup.problem.entry.are_functions()};
  build_mode_ = build;
  stage_ = Fault::Stage::Problem;
  ask(protocol::LoadProblem{setup}, "while loading the problem");
  stage_ = Fault::Stage::Forward;
}

void SandboxedWorker::distrust(const base::Source& candidate, double timeout, const Progress& progress) {
  source_ = candidate;
  is_candidate_ = true;
  timeout_ = timeout;
  progress_ = progress;
  build_ = {};
  builds_ = stubs_ = 0;
  seconds_used_ = 0;
  extensions_.clear();
  doubt_.reset();
}

Failure SandboxedWorker::blame(const Trouble& trouble, const std::string& during) {
  const auto* lost = std::get_if<worker::Lost>(&trouble.what);
  const auto* told = std::get_if<Fault>(&trouble.what);
  Fault fault = told != nullptr ? *told : Fault{Fault::Kind::Crash, stage_, "the process asked for a build"};
  if (lost != nullptr && lost->how == worker::Lost::How::TimedOut) {
    // The time of the problem's weights is added to the user's, and has many digits.
    const double parts = timeout_ < 10 ? 100 : 1;
    fault = {Fault::Kind::Timeout, stage_,
             fmt::format("still running after {:g} s", std::round(timeout_ * parts) / parts)};
  } else if (lost != nullptr) {
    const std::string last_words = base::shorten(base::trim(link_->output(trouble.rank)), 1200);
    fault.message =
        fmt::format("the process {}{}{}", lost->description, last_words.empty() ? "" : "\n", last_words);
    fault.doubtful = lost->doubtful;
    if (lost->how == worker::Lost::How::FromOutside) fault.stage = Fault::Stage::Worker;
  }
  Failure result = is_candidate_ ? blame_candidate(fault, link_->place_of(trouble.rank) + during, wanted_)
                                 : blame_problem(fault);
  if (fault.kind == Fault::Kind::Timeout && link_->size() > 1) {
    result.finding.remedy = "make the same collectives, in the same order, on every rank";
  } else if (result.verdict == Verdict::ProblemError) {
    result.finding.remedy =
        "the problem also runs in the sandbox, without a network; --allow-read DIR lets it read more";
  }
  if (result.doubtful) doubt_ = result;
  return result;
}

Answers SandboxedWorker::round_trip(Charge charge) {
  device::DeviceLock use(device_, device::DeviceLock::Purpose::Use);
  const bool charged = is_candidate_ && charge != Charge::Alone;
  const double seconds = charged ? timeout_ - seconds_used_ : timeout_;
  const double start_us = link_->now_us();
  auto deadline = base::Deadline::after(seconds);
  Answers answers =
      charge == Charge::Unbroken ? link_->finish(deadline, {}) : finish_giving_way(*link_, use, deadline);
  link_->pause();
  round_trip_us_ = link_->now_us() - start_us;
  if (charged) seconds_used_ += seconds - deadline.seconds_left();
  return answers;
}

Answers SandboxedWorker::serve_builds_and_wait(Charge charge) {
  while (true) {
    Answers answers = round_trip(charge);
    const auto* wish = answers ? nullptr : std::get_if<BuildWish>(&answers.error().what);
    if (wish == nullptr) return answers;
    const std::size_t rank = answers.error().rank;
    const Json& request = wish->request;
    link_->tell(rank,
                {{"extension", request.contains("stub") ? build_stub(request["stub"], rank)
                                                        : build_extension(request, rank)}},
                {});
  }
}

// Without a library, Triton builds it in the worker, and says what is wrong.
Json SandboxedWorker::build_stub(const Json& request, std::size_t rank) {
  if (++stubs_ > kMostStubs * static_cast<int>(link_->size()))
    throw failure(Verdict::BuildError, Code::CompileError,
                  fmt::format("more than {} launchers are asked for", kMostStubs));
  const auto built =
      workers_.builder().build(request, {.is_stub = true}, source_, link_->process(rank).inbox);
  return built ? compile::to_json(*built) : Json{{"library", nullptr}};
}

Json SandboxedWorker::build_extension(const Json& request, std::size_t rank) {
  const Verdict at_fault = is_candidate_ ? Verdict::BuildError : Verdict::ProblemError;
  if (++builds_ > kMostBuilds * static_cast<int>(link_->size()))
    throw failure(at_fault, Code::CompileError,
                  fmt::format("more than {} extensions are asked for", kMostBuilds));
  if (progress_) progress_("building");
  const int architecture = device_.gpu ? device_.gpu->major * 10 + device_.gpu->minor : 0;
  const auto built =
      workers_.builder().build(request, {architecture, build_mode_}, source_, link_->process(rank).inbox);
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
  if (error.blame == compile::BuildFailure::Blame::Hardware) {
    if (is_candidate_ && rank == 0)
      extensions_.push_back({std::make_shared<const Json>(request), error.library});
    throw failure(at_fault, Code::MissingHardware, error.message);
  }
  const bool lacks_package = error.blame == compile::BuildFailure::Blame::Package;
  Failure result = failure(at_fault, lacks_package ? Code::MissingPackage : Code::CompileError, error.message,
                           error.remedy);
  if (is_candidate_ && error.line > 0) result.finding.line = error.line;
  result.doubtful =
      !lacks_package && error.line == 0;  // A compiler that is refused memory points at no line.
  if (result.doubtful) doubt_ = result;
  throw std::move(result);
}

}  // namespace winnow::judge
