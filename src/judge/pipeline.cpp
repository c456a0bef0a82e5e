#include "judge/pipeline.hpp"

#include "base/cancel.hpp"
#include "base/text.hpp"
#include "base/waiting.hpp"
#include "base/words.hpp"
#include "judge/hardware.hpp"
#include "judge/measurements.hpp"
#include "judge/stages/correctness.hpp"
#include "judge/stages/hazards.hpp"
#include "judge/stages/sanitizer.hpp"
#include "judge/stages/suite_score.hpp"
#include "judge/stages/timing.hpp"
#include "judge/workers/doubt.hpp"
#include "lint/static_check.hpp"

namespace winnow::judge {
namespace {

using Company = device::Places::Company;

// A guess: the exchange for a burst, as much again for what its calls make, and two instances of the model
// with their snapshots.
std::uint64_t candidate_bytes(const DrawPlan& plan, const device::Specs& device) {
  std::uint64_t bytes = 0;
  for (const Expectation& draw : plan.own) {
    const std::uint64_t burst = std::min(32 * draw.exchange_bytes, most_burst_bytes(device, {}));
    bytes = std::max(bytes, 2 * std::max(draw.exchange_bytes, burst) + 4 * plan.inventories[0].bytes);
  }
  for (const Expectation& draw : plan.ranged)
    bytes = std::max(bytes, 2 * draw.exchange_bytes + 4 * plan.inventories[0].bytes);
  for (const DrawPlan& other : plan.other_shapes) bytes = std::max(bytes, candidate_bytes(other, device));
  return bytes;
}

template <typename Future>
auto awaited(Future& work) {
  for (base::Wait wait; work.wait_for(base::Seconds(0.05)) != std::future_status::ready;)
    wait.go_on("the problem's draws and its baseline");
  return work.get();
}

template <typename Work>
auto in_background(Work work) {
  return std::async(std::launch::async, [work, token = base::current_stop_token()] {
    const base::CancelScope scope(token);
    return work();
  });
}

// One attempt. The steps fill in the evaluation as they go, and throw the Failure that ends it.
class Pipeline {
 public:
  Pipeline(Judge::Parts& parts, Depth depth, const base::Source& source, const Options& options,
           const Progress& progress, Screening::Worker* shared)
      : parts_(parts),
        depth_(depth),
        source_(source),
        options_(options),
        progress_(progress),
        shared_(shared) {}

  Evaluation run(const problem::Problem& problem, Company company) {
    auto failed = failure_of([&] {
      open(problem);
      const auto plan = load(company);
      if (depth_ == Depth::Build) {
        candidate_->model().instance(plan->instance(0));
      } else {
        judge(*plan);
      }
    });
    // A broken problem comes first: it may be why the candidate failed.
    if (auto broken = failure_of([&] { await_opponents(); })) failed = std::move(broken);
    if (!failed && shared_ != nullptr) pass_worker_on();
    baseline_.reset();
    candidate_.reset();
    if (failed) failed = blame_shortage(*failed, options_);
    close(failed && warm_ ? with_hardware_in_mind(*failed, warm_->device(), problem, source_) : failed);
    return std::move(evaluation_);
  }

  // Whether it ran out of memory that others may have held: other candidates, or on a GPU any idle worker.
  bool lacked_room(const Evaluation& evaluation) const {
    return has_code(evaluation.findings, Code::OutOfMemory) && !evaluation.correct() && warm_ &&
           (log_.had_company || warm_->device().gpu);
  }

  bool doubtful() const { return doubtful_; }
  bool failed_in_used_worker(const Evaluation& evaluation) const {
    return in_used_worker_ && !evaluation.correct();
  }

 private:
  void say(std::string_view stage) const {
    if (progress_) progress_(stage);
  }

  void add(const Findings& findings) {
    std::ranges::copy(findings, std::back_inserter(evaluation_.findings));
  }

  void open(const problem::Problem& problem) {
    say("loading");
    warm_ = parts_.problems.open(problem, options_);
    const device::Specs& device = warm_->device();
    if (options_.sanitize) prepare_sanitizer(parts_.tool_hosts, device);
    evaluation_.judged = options_.backward ? Passes::Both : Passes::Forward;
    evaluation_.ranks = options_.ranks;
    evaluation_.sizes = warm_->sizes();
    evaluation_.seed = warm_->seed(options_);
    evaluation_.environment = {device.id.name(), device.name, device.gpu ? device.gpu->driver : ""};
    check_statically();
    remark_on_ranks();
    evaluation_.environment.torch = parts_.workers.source().facts().at("torch");
  }

  void check_statically() {
    Findings& findings = evaluation_.findings;
    const problem::Problem& problem = warm_->reference().problem();
    findings = lint::static_check(parts_.workers.installation(), source_, &problem.source, problem.entry);
    // What really runs decides these.
    std::erase_if(findings, [](const Finding& finding) {
      return finding.code == Code::NoCustomKernel || finding.code == Code::NoModel;
    });
    const auto error = std::ranges::find(findings, Severity::Error, &Finding::severity);
    if (error == findings.end()) return;
    Failure rejected{error->code == Code::SyntaxError ? Verdict::BuildError : Verdict::Incorrect, *error};
    findings.erase(error);
    throw std::move(rejected);
  }

  void remark_on_ranks() {
    const std::string& text = warm_->reference().problem().source.text;
    if (options_.ranks == 1 && (text.find("torch.distributed") != std::string::npos ||
                                text.find("distributed_collectives") != std::string::npos)) {
      add({warning(Code::SingleRank,
                   "the problem uses a process group, and was judged on one rank, where nothing is exchanged",
                   "pass --ranks N")});
    }
    if (ranks_share_a_gpu(warm_->device()))
      add({warning(Code::SharedGpu,
                   "there are fewer GPUs than ranks, so they take turns and talk through sockets: the times "
                   "mean little")});
  }

  void pass_worker_on() {
    add({note(Code::Screened, "it was timed briefly, and may have shared its process with other variants")});
    // A fault that was only warned of may have harmed it.
    if (!unharmed_ || !candidate_->worker().link().usable()) return;
    candidate_->close_log();
    shared_->problem = warm_;
    shared_->candidate.emplace(std::move(*candidate_));
    if (baseline_) shared_->baseline.emplace(std::move(*baseline_));
  }

  void start_candidate(const Purpose& purpose) {
    if (shared_ != nullptr) {
      in_used_worker_ = shared_->candidate && shared_->problem == warm_;
      if (in_used_worker_) candidate_.emplace(std::move(*shared_->candidate));
      if (in_used_worker_ && shared_->baseline) baseline_.emplace(std::move(*shared_->baseline));
      shared_->end();
    }
    if (in_used_worker_) {
      purpose.on_admission();
      candidate_->replace(source_, progress_, &log_);
    } else {
      candidate_.emplace(warm_->load(source_, options_, purpose));
    }
  }

  void prepare_next_worker() const {
    if (!parts_.keeps_spares) return;
    failure_of([&] {
      if (base::contains(source_.text, "triton")) parts_.workers.source().preload_triton();
      LoadedCandidate::prepare_spare(parts_.workers, parts_.candidates, warm_->device(), options_);
    });
  }

  // The draws are made while the candidate builds, and the opponents start while it is checked, at the
  // latest.
  void prepare_problem() {
    planning_ = in_background([this] { return warm_->plan(options_); });
    if (depth_ == Depth::Check || !options_.timed) return;
    opponents_ = in_background([this, planning = planning_] {
      const auto& plan = planning.get();
      if (failed_to_load_) return;
      auto starting = in_background([&] { warm_->prepare_opponents(options_, *plan); });
      // No longer than that, since the candidate may be wrong.
      const auto have_started = [&] {
        return starting.wait_for(base::Seconds(0)) == std::future_status::ready;
      };
      if (shared_ == nullptr) draw_ahead(warm_->reference(), *plan, options_, have_started);
      starting.get();
    });
  }

  void await_opponents() {
    if (opponents_.valid()) awaited(opponents_);
  }

  std::shared_ptr<const DrawPlan> load(Company company) {
    // The driver makes the next candidate's context while this one compiles, unless a new problem needs it.
    const bool is_warm = warm_->reference().known_facts().has_value();
    const auto look_ahead = [&](LoadedCandidate& /*started*/) {
      if (is_warm) prepare_next_worker();
    };
    Purpose purpose{.kind = Purpose::Kind::Verdict,
                    .company = company,
                    .progress = progress_,
                    .log = &log_,
                    .on_admission = [&] { prepare_problem(); }};
    purpose.before_import = look_ahead;
    const auto failed = failure_of([&] { start_candidate(purpose); });
    failed_to_load_ = failed.has_value();
    auto plan = planning_.valid() ? awaited(planning_) : nullptr;
    if (failed) throw Failure(*failed);
    if (!in_used_worker_)
      candidate_->reserve((options_.has_baseline_file() ? 2 : 1) * candidate_bytes(*plan, warm_->device()));
    candidate_->extend_timeout(plan->extra_timeout(options_));
    return plan;
  }

  void judge(const DrawPlan& plan) {
    evaluation_.mode = plan.weights[0].training ? "train" : "eval";
    add(plan.findings);
    evaluation_.work = plan.work(Tolerance(options_));
    evaluation_.precision = evaluation_.work->dtype;
    note_loosenings(plan);

    say("checking");
    const Checked checked = check(*candidate_, plan);
    evaluation_.trials = checked.trials;
    evaluation_.planned_trials = checked.planned_trials;
    evaluation_.errors = checked.errors;
    add(checked.findings);
    if (checked.failure) throw Failure(*checked.failure);
    const std::uint64_t peak_bytes = trace_into(evaluation_, *candidate_, plan);
    if (depth_ == Depth::Check) return;

    if (options_.sanitize) {
      say("sanitizing");
      const Loader again = [&](const Purpose& purpose) { return warm_->load(source_, options_, purpose); };
      add(sanitize(*candidate_, plan, parts_.tool_hosts, again));
    }
    if (options_.timed) measure(plan, peak_bytes);
    const CheckedSpecials specials = check_specials(*candidate_, plan);
    add(specials.findings);
    const bool tries_hazards = options_.robust || options_.warn_of != Hazards::None;
    if (tries_hazards) try_hazards(plan, !specials.harmful);
    unharmed_ = !specials.harmful && !tries_hazards;
  }

  void measure(const DrawPlan& plan, std::uint64_t peak_bytes) {
    await_opponents();
    if (options_.has_baseline_file() && !baseline_) baseline_.emplace(load_baseline(plan));
    say("timing");
    measure_into(evaluation_,
                 {*warm_, parts_.ceilings, baseline_ ? &*baseline_ : nullptr, age_,
                  shared_ != nullptr ? Effort::Brief : Effort::Full},
                 *candidate_, plan, peak_bytes);
    if (shared_ == nullptr) baseline_.reset();
    if (const auto task = problem::task_in(warm_->reference().problem().source))
      evaluation_.suite = suite_times(*task, times_of(evaluation_), options_.has_baseline_file());
  }

  void try_hazards(const DrawPlan& plan, bool unharmed) {
    say("trying hard inputs");
    const auto load_beside = [&](const base::Source& source) {
      LoadedCandidate loaded =
          warm_->load(source, options_, {.kind = Purpose::Kind::Verdict, .beside = &*candidate_});
      loaded.extend_timeout(plan.extra_timeout(options_));
      return loaded;
    };
    FoundHazards found = find_hazards(*candidate_, unharmed, plan, warm_->stood_uses(), load_beside);
    for (Finding& hazard : found.hazards)
      hazard.severity = options_.robust ? Severity::Error : Severity::Warning;
    evaluation_.hazards = found.hazards;
    const bool rejects = options_.robust && !found.hazards.empty();
    add({found.hazards.begin() + (rejects ? 1 : 0), found.hazards.end()});
    add(found.notes);
    if (rejects) throw Failure{Verdict::Incorrect, found.hazards.front()};
  }

  LoadedCandidate load_baseline(const DrawPlan& plan) {
    say("checking the baseline");
    const problem::Problem& problem = warm_->reference().problem();
    const base::Source source = baseline_source(options_, problem.entry);
    try {
      for (const Finding& finding :
           lint::static_check(parts_.workers.installation(), source, &problem.source, problem.entry)) {
        if (finding.severity == Severity::Error) throw Failure{Verdict::Incorrect, finding};
      }
      LoadedCandidate baseline =
          warm_->load(source, options_, {.kind = Purpose::Kind::Verdict, .beside = &*candidate_});
      baseline.extend_timeout(plan.extra_timeout(options_));
      if (const auto failed = check(baseline, plan).failure) throw Failure(*failed);
      return baseline;
    } catch (const Failure& failed) {
      throw blame_baseline(source.name, failed);
    }
  }

  void note_loosenings(const DrawPlan& plan) {
    std::vector<std::string> loosenings;
    if (Tolerance(options_).is_looser_than_default(plan.timed.front()))
      loosenings.emplace_back("the tolerance is wider than the default");
    if (options_.draws == Draws::Own) loosenings.emplace_back("only the problem's own draws were used");
    if (plan.facts.declares_domains) loosenings.emplace_back("the problem limits its inputs' domains");
    if (plan.facts.checks_outputs) loosenings.emplace_back("the problem's own check_outputs decides");
    evaluation_.loosened = !loosenings.empty();
    if (evaluation_.loosened) add({note(Code::Loosened, base::join(loosenings, ", and "))});
  }

  void close(const std::optional<Failure>& failed) {
    evaluation_.build = log_.build;
    evaluation_.output = log_.output;
    for (const sandbox::Layer& layer : log_.missing_layers)
      evaluation_.missing_sandbox_layers.push_back(layer.name);
    if (!log_.missing_layers.empty() && !options_.require_sandbox)
      add({incomplete_sandbox(log_.missing_layers)});
    if (!evaluation_.environment.torch.empty()) prepare_next_worker();
    if (!failed) return;
    doubtful_ = failed->doubtful;
    if (warm_ && exit_status(failed->verdict) != 1) warm_->discard();
    evaluation_.verdict = failed->verdict;
    evaluation_.findings.insert(evaluation_.findings.begin(), failed->finding);
    evaluation_.timing.reset();
    evaluation_.shapes.reset();
    evaluation_.suite.reset();
    evaluation_.sol.reset();
  }

  Judge::Parts& parts_;
  Depth depth_;
  const base::Source& source_;
  const Options& options_;
  const Progress& progress_;
  Screening::Worker* shared_;
  Evaluation evaluation_{.verdict = Verdict::Correct};
  CandidateLog log_;
  base::Stopwatch age_;
  bool doubtful_ = false;
  bool in_used_worker_ = false;
  bool unharmed_ = false;
  std::shared_ptr<WarmProblem> warm_;
  std::optional<LoadedCandidate> candidate_;
  std::optional<LoadedCandidate> baseline_;
  std::atomic<bool> failed_to_load_ = false;
  std::shared_future<std::shared_ptr<const DrawPlan>> planning_;
  std::future<void> opponents_;
};

}  // namespace

Evaluation run_pipeline(Judge::Parts& parts, Depth depth, const problem::Problem& problem,
                        const base::Source& candidate, const Options& options, const Progress& progress,
                        Screening::Worker* shared) {
  validate(options);
  Pipeline first(parts, depth, candidate, options, progress, shared);
  Evaluation evaluation = first.run(problem, Company::Any);
  // What an earlier variant has left behind must not count against this one.
  if (first.failed_in_used_worker(evaluation))
    return run_pipeline(parts, depth, problem, candidate, options, progress, shared);
  if (!first.lacked_room(evaluation) && !first.doubtful()) return evaluation;
  // Neither what others have taken nor a passing shortage must count against this candidate.
  if (first.lacked_room(evaluation))
    failure_of([&] { device::ask_for_memory(parts.workers.specs(options.device)); });
  if (shared != nullptr) shared->end();
  return Pipeline(parts, depth, candidate, options, progress, nullptr).run(problem, Company::None);
}

}  // namespace winnow::judge
