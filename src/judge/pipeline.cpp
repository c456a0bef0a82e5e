#include "judge/pipeline.hpp"

#include <future>

#include "base/cancel.hpp"
#include "base/text.hpp"
#include "judge/stages/measurements.hpp"
#include "judge/stages/sanitizer.hpp"
#include "lint/static_check.hpp"

namespace winnow::judge {
namespace {

// Only a candidate's process can send an answer of the wrong shape.
template <typename Stage>
void distrusting_answers(const Stage& stage) {
  const auto garbled = [](const char* what) {
    return failure(Verdict::Crashed, Code::Crash,
                   std::string("the process sent the judge a malformed answer: ") + what);
  };
  try {
    stage();
  } catch (const Json::exception& error) {
    throw garbled(error.what());
  } catch (const std::domain_error& error) {
    throw garbled(error.what());
  }
}

// A guess: the exchange, which a rehearsal doubles, as much again for what a call makes, and two instances of
// the model with their snapshots.
std::uint64_t candidate_bytes(const DrawPlan& plan) {
  std::uint64_t bytes = 0;
  for (const Expectation& draw : plan.own)
    bytes = std::max(bytes, 3 * draw.exchange_bytes + 4 * plan.inventories[0].bytes);
  for (const DrawPlan& other : plan.other_shapes) bytes = std::max(bytes, candidate_bytes(other));
  return bytes;
}

}  // namespace

void Pipeline::build() {
  const auto plan = load();
  distrusting_answers([&] { station_->instance(*plan, 0); });
}

void Pipeline::check() {
  timed_ = false;
  evaluate();
}

void Pipeline::evaluate() {
  const auto plan = load();
  const Findings before = evaluation_.findings;
  try {
    return hear(*plan);
  } catch (const Failure& failed) {
    if (!failed.against_random) throw;
    if (options_.mode == Mode::Train) {
      evaluation_.findings.push_back(
          note(Code::RandomReference,
               "the reference draws random numbers in training mode, so a candidate "
               "has to draw the same ones through PyTorch"));
      throw;
    }
    // A fused dropout cannot draw the same numbers as PyTorch's. Without dropout, the two can be compared.
    eval_plan_ = session_->plan(options_, false);
    if (eval_plan_->own.front().random) {
      evaluation_.findings.push_back(note(Code::RandomReference,
                                          "the reference draws random numbers, also in eval mode, so a "
                                          "candidate has to draw the same ones through PyTorch"));
      throw;
    }
  }
  evaluation_.findings = before;
  evaluation_.findings.push_back(
      note(Code::EvalMode,
           "the candidate does not match the reference's random numbers, so both were judged in eval mode"));
  evaluation_.trials.clear();
  evaluation_.errors.reset();
  hear(*eval_plan_);
}

void Pipeline::close() {
  if (!station_) return;
  evaluation_.build = station_->runner().build();
  evaluation_.output = base::printable(station_->runner().output());
  station_.reset();
  if (options_.ranks == 1) shared_.runners.prepare_spare(session_->reference().device(), options_);
}

void Pipeline::say(std::string_view stage) const {
  if (progress_) progress_(stage);
}

void Pipeline::check_statically() {
  evaluation_.findings =
      lint::static_check(shared_.workers.installation(), candidate_, &session_->reference().problem());
  // What really runs decides these.
  std::erase_if(evaluation_.findings, [](const Finding& finding) {
    return finding.code == Code::NoCustomKernel || finding.code == Code::NoModel;
  });
  const auto error = std::find_if(evaluation_.findings.begin(), evaluation_.findings.end(),
                                  [](const Finding& finding) { return finding.severity == Severity::Error; });
  if (error == evaluation_.findings.end()) return;
  Failure rejected{error->code == Code::SyntaxError ? Verdict::BuildError : Verdict::Incorrect, *error};
  evaluation_.findings.erase(error);
  throw std::move(rejected);
}

void Pipeline::check_sandbox() {
  std::vector<std::string> details;
  for (const sandbox::Layer& layer : station_->runner().layers()) {
    if (layer.active) continue;
    evaluation_.missing_sandbox_layers.push_back(layer.name);
    details.push_back(layer.name + " (" + layer.detail + ")");
  }
  if (details.empty()) return;
  const std::string message = "this machine lacks parts of the sandbox: " + base::join(details, "; ");
  if (options_.require_sandbox) throw failure(Verdict::InfrastructureError, Code::SandboxIncomplete, message);
  evaluation_.findings.push_back(note(Code::SandboxIncomplete, message));
}

void Pipeline::remark_on_ranks() {
  const std::string& text = session_->reference().problem().text;
  if (options_.ranks == 1 && (text.find("torch.distributed") != std::string::npos ||
                              text.find("distributed_collectives") != std::string::npos)) {
    evaluation_.findings.push_back(
        warning(Code::SingleRank,
                "the problem uses a process group, and was judged on one rank, where nothing is exchanged",
                "pass --ranks N"));
  }
  if (ranks_share_a_gpu(session_->reference().device())) {
    evaluation_.findings.push_back(warning(Code::SharedGpu,
                                           "there are fewer GPUs than ranks, so they take turns and talk "
                                           "through sockets: the times mean little"));
  }
}

std::unique_ptr<SandboxedWorker> Pipeline::new_runner(const Options& options) {
  const device::Specs& device = session_->reference().device();
  if (options.ranks == 1) return shared_.runners.take(device, options);
  WorkerPool& workers = shared_.workers;
  return std::make_unique<SandboxedWorker>(workers, workers.parent(), device,
                                           workers.policy(device, options));
}

void Pipeline::wait_for_place(const device::Specs& device) {
  session_.reset();  // A problem that nobody holds may be dropped, to make room for those that are at work.
  place_.emplace(shared_.runners.places(device), shared_.company);
  session_ = shared_.sessions.open(problem_, options_);
  evaluation_.seed = session_->seed(options_);
}

void Pipeline::start_candidate() {
  // Few problems have files, so the worker starts while a new problem is still loading.
  std::unique_ptr<SandboxedWorker> runner;
  if (!session_->reference().known_facts()) runner = new_runner(options_);
  const Options granted = session_->with_problem_files(options_);
  if (!runner || granted.allow_read != options_.allow_read) runner = new_runner(granted);
  station_.emplace(session_->reference(), std::move(runner));
  check_sandbox();
  station_->runner().load_problem(session_->reference().problem(), options_);
  distrusting_answers([&] { station_->runner().load_candidate(candidate_, progress_); });
}

std::shared_ptr<const DrawPlan> Pipeline::load() {
  say("loading");
  session_ = shared_.sessions.open(problem_, options_);
  const device::Specs& device = session_->reference().device();
  prepare_sanitizer(shared_.workers, device, options_);
  evaluation_.judged = options_.backward ? Passes::Both : Passes::Forward;
  evaluation_.ranks = options_.ranks;
  evaluation_.sizes = session_->sizes();
  evaluation_.seed = session_->seed(options_);
  evaluation_.environment = {device.id.name(), device.name, device.gpu ? device.gpu->driver : ""};
  check_statically();
  remark_on_ranks();
  evaluation_.environment.torch = shared_.workers.parent()->facts().at("torch");
  wait_for_place(device);

  std::atomic<bool> candidate_failed = false;
  auto planning = std::async(std::launch::async, [&, token = base::current_stop_token()] {
    const base::CancelScope scope(token);
    auto plan = session_->plan(options_);
    if (timed_ && !candidate_failed) session_->opponents(options_, *plan);
    return plan;
  });
  const auto failed = failure_of([&] { start_candidate(); });
  candidate_failed = failed.has_value();
  auto plan = planning.get();  // A broken problem comes first: it may be why the candidate failed.
  if (failed) throw Failure(*failed);
  place_->reserve(candidate_bytes(*plan));
  station_->runner().extend_timeout(options_.timeout_scale * plan->reference_seconds());
  return plan;
}

void Pipeline::note_loosenings(const DrawPlan& plan) {
  const Tolerance tolerance(options_);
  const Expectation& timed = plan.timed.front();
  std::vector<std::string> loosenings;
  if (tolerance.is_looser_than_default(timed))
    loosenings.emplace_back("the tolerance is wider than the default");
  if (options_.draws == Draws::Own) loosenings.emplace_back("only the problem's own draws were used");
  if (plan.facts.declares_domains) loosenings.emplace_back("the problem limits its inputs' domains");
  evaluation_.loosened = !loosenings.empty();
  if (evaluation_.loosened)
    evaluation_.findings.push_back(note(Code::Loosened, base::join(loosenings, ", and ")));
}

void Pipeline::hear(const DrawPlan& plan) {
  Hearing hearing{session_->reference(), plan, *station_, options_, evaluation_};
  evaluation_.mode = plan.weights[0].training ? "train" : "eval";
  evaluation_.findings.insert(evaluation_.findings.end(), plan.findings.begin(), plan.findings.end());
  describe_work(hearing);
  note_loosenings(plan);
  distrusting_answers([&] {
    say("checking");
    check_draws(hearing);
    const std::uint64_t peak_bytes = trace_call(hearing);
    if (!timed_) return;
    if (options_.sanitize) {
      say("sanitizing");
      sanitize(shared_.workers, *session_, plan, candidate_, options_, evaluation_);
    }
    say("timing");
    take_measurements(shared_.workers, *session_, hearing, peak_bytes);
    measure_other_shapes(shared_.workers, *session_, hearing);
    check_specials(hearing);
  });
}

}  // namespace winnow::judge
