#include "agent/search.hpp"

#include <fmt/core.h>

#include <deque>

#include "agent/attempt_brief.hpp"
#include "agent/briefing.hpp"
#include "agent/lessons.hpp"
#include "agent/outcome.hpp"
#include "agent/parents.hpp"
#include "base/cancel.hpp"
#include "base/errors.hpp"
#include "base/json_fields.hpp"
#include "base/parallel.hpp"
#include "base/text.hpp"
#include "llm/members.hpp"
#include "store/search_progress.hpp"

namespace winnow::agent {
namespace {

using store::KernelNumber;

constexpr int kMostFailuresInARow = 3;
constexpr std::size_t kMostOverdueContests = 16;
constexpr std::size_t kShownAttempts = 12;

bool says_stop(const Json& profile) {
  const Json::array_t& hints = llm::list_member(profile, "hints");
  return !hints.empty() && llm::text_member(hints.front(), "code") == "stop";
}

bool is_a_failure(Ending ending) { return ending >= Ending::ProblemError; }

// It is the observer and the overseer of all its attempts, which call it from their threads.
class Search final : Observer, Overseer {
 public:
  Search(store::Run& run, const Services& services)
      : run_(run),
        services_(services),
        settings_(settings_from_json(run.settings)),
        prompts_(settings_.agent.prompts),
        tools_(run, services.tools, services.store, *this),
        progress_(store::progress_of(run)),
        seconds_before_(run.seconds) {}

  void run() {
    run_.error.clear();
    run_.ending.clear();
    services_.store.save(run_);
    Ending ending = Ending::Interrupted;
    try {
      ending = explore();
      if (!is_a_failure(ending)) ending = give_final_verdict().value_or(ending);
    } catch (const base::Cancelled&) {
      run_.error.clear();
    }
    const std::scoped_lock lock(mutex_);
    save(ending);
  }

 private:
  Ending explore() {
    if (const auto failed = prepare()) return *failed;
    std::stop_source stop;
    const std::stop_callback outer(base::current_stop_token(), [&stop] { stop.request_stop(); });
    const int agents = settings_.search.agents;
    base::for_each_in_parallel(agents, agents, [&](std::size_t /*agent*/) {
      const base::CancelScope scope(stop.get_token());
      const base::OnUnwind guard([&] { stop.request_stop(); });
      try {
        while (std::optional<store::Run> attempt = next_attempt()) make(*attempt);
      } catch (const base::Cancelled&) {
        return;  // So that another agent's error, which may be the cause, is the one that comes out.
      }
    });
    base::throw_if_cancelled();
    return reason_to_stop().value_or(Ending::Stalled);
  }

  std::optional<Ending> prepare() {
    for (const store::Revision& stored : services_.store.attempts(run_.id)) {
      if (!ledger_.update(services_.store.load_to_show(stored.id).value()).finished)
        unfinished_.push_back(stored.id);
    }
    admitted_ = ledger_.kernels();
    if (const auto failed = brief_run(run_, settings_, prompts_, tools_, services_.observer)) return failed;
    request_ = tools_.request(service::kRunCorrectness);
    pattern_ = run_;
    const std::int64_t earlier_record = std::exchange(progress_.record, record().open(request_));
    if (earlier_record == 0)
      progress_.contests_seen = services_.store.records().contests(progress_.record).size();
    lessons_.emplace(lessons_file(), run_.problem, run_.backend);
    lessons_->choose();  // A file that cannot be read should cost no reply.
    if (!run_.kernels.empty()) {
      start_ = record().number_of(run_.kernels.front().code);
      if (ledger_.next_number() == 1) ask(service::kRunCorrectness, run_.kernels.front().code);
    }
    record().settle(request_, kMostOverdueContests, {});
    const std::scoped_lock lock(mutex_);
    learn_from_contests();
    save(std::nullopt);
    return std::nullopt;
  }

  base::Path lessons_file() const {
    const base::Path store = std::filesystem::absolute(services_.store.directory());
    if (!settings_.search.shared_lessons) return store / "lessons" / fmt::format("search-{}.md", run_.id);
    return settings_.search.lessons.empty() ? store / "lessons.md" : base::Path(settings_.search.lessons);
  }

  service::Record& record() { return tools_.record(); }

  // A call of the search's own, which no attempt's kernels show.
  service::Answer ask(const std::string& tool, const std::string& code) {
    service::ToolRequest request = request_;
    request.tool = tool;
    request.kernel.text = code;
    request.series.clear();
    const KernelNumber kernel = *record().add(request, {});
    service::Answer answer{service::call_with_retries(services_.tools, request, {})};
    record().take(request, kernel, {}, answer, {});
    return answer;
  }

  std::optional<store::Run> next_attempt() {
    // One at a time, so that each sees those before it, and a parent is profiled once.
    const std::scoped_lock starting(starting_);
    base::throw_if_cancelled();
    std::unique_lock lock(mutex_);
    const std::optional<Ending> ending = why_stop();
    if (!unfinished_.empty() && !(ending && is_a_failure(*ending))) {
      const std::int64_t id = unfinished_.front();
      unfinished_.pop_front();
      return services_.store.load(id);
    }
    if (ending) return std::nullopt;
    const service::Listing listing = record().list(request_);
    const int last_gain = progress_.gains.empty() ? 0 : progress_.gains.back().attempts;
    const auto parent = choose_parent(listing, ledger_,
                                      ledger_.finished_after(last_gain) >= settings_.search.patience, start_);
    lock.unlock();

    Brief brief{.best = services_.store.records().best(progress_.record), .lessons = lessons_->choose()};
    if (parent) brief.parent = profiled(*parent);
    lock.lock();
    if (parent && parent == listing.best && settings_.search.stop_at_limit &&
        says_stop(brief.parent.value().profile))
      ending_ = ending_.value_or(Ending::Limit);
    if (why_stop()) return std::nullopt;
    return begin_attempt(std::move(brief), listing);
  }

  store::Tried profiled(KernelNumber kernel) {
    store::Tried tried = record().find(request_, kernel).value();
    const bool may_profile =
        std::ranges::count(service::choose_tools(settings_.agent.tools), service::kProfileKernel) > 0;
    // Another front's text may show the speedup.
    const bool is_usable = !tried.profile_text.empty() && !settings_.agent.hide_speedup;
    if (may_profile && tried.contender && !is_usable && !profiles_.contains(kernel)) {
      const service::Answer answer = ask(service::kProfileKernel, tried.code);
      tried = record().find(request_, kernel).value();
      profiles_[kernel] = answer.ok() ? tried.profile_text : "";
    }
    if (!may_profile || !is_usable) tried.profile_text = profiles_[kernel];
    return tried;
  }

  store::Run begin_attempt(Brief brief, const service::Listing& listing) {
    brief.direction = ledger_.choose_direction(directions_in(prompts_));
    brief.history = ledger_.describe(true, kShownAttempts);
    brief.running = ledger_.describe(false, kShownAttempts);
    brief.gains = describe_gains(listing.kernels);
    store::Run attempt = new_attempt(pattern_, ledger_.next_number(), brief, prompts_);
    services_.store.save(attempt);
    ledger_.update(attempt);
    return attempt;
  }

  void make(store::Run& attempt) {
    // The budgets are the search's. Time alone has to be known there, to end a call that is under way.
    Settings own = settings_;
    own.judge = request_.options;
    own.agent.max_tokens = own.agent.max_tool_calls = std::nullopt;
    if (own.agent.max_seconds) *own.agent.max_seconds += attempt.seconds - seconds();
    attempt.settings.update(to_json(own));
    advance(attempt, {services_.model, services_.tools, services_.store, *this, this});
    base::throw_if_cancelled();
    lessons_->add_failures(attempt);

    const std::scoped_lock lock(mutex_);
    const Ledger::Row& row = ledger_.update(attempt);
    const Ending ending = base::from_name<Ending>(attempt.ending).value();
    if (!attempt.finished) unfinished_.push_back(attempt.id);
    failures_ = attempt.finished ? 0 : failures_ + 1;
    if (attempt.finished) barren_ = row.kernels == 0 ? barren_ + 1 : 0;
    if (!ending_ && (ending == Ending::ProblemError || failures_ >= kMostFailuresInARow)) {
      ending_ = ending;
      run_.error = attempt.error;
    }
    if (attempt.finished || !attempt.error.empty()) {
      services_.observer.notice(
          fmt::format("attempt {}: {}", row.attempt.number,
                      attempt.finished ? row.result : base::one_line(attempt.error, 300)));
    }
    learn_from_contests();
    save(std::nullopt);
  }

  // Submits the best, and the next if that is rejected. Gives an ending only if that fails.
  std::optional<Ending> give_final_verdict() {
    for (;;) {
      record().settle(request_, kMostOverdueContests, {});
      const auto best = record().best(request_);
      if (!best) return std::nullopt;
      const service::Answer answer = ask(service::kSubmitKernel, record().find(request_, *best).value().code);
      if (!answer.has_verdict()) return fail_run(run_, answer);
      if (answer.ok() && record().best(request_) == best) return std::nullopt;
      if (!answer.ok())
        services_.observer.notice(store::kernel_id(*best) + " failed its final verdict: " + answer.text);
    }
  }

  double seconds() const { return seconds_before_ + watch_.seconds(); }

  // These four need the mutex.

  // From the store, so that a win counts whoever held its contest, and whenever the process was killed.
  void learn_from_contests() {
    const store::Records& records = services_.store.records();
    const std::vector<store::Contest> contests = records.contests(progress_.record);
    for (; progress_.contests_seen < contests.size(); ++progress_.contests_seen) {
      const store::Contest& contest = contests[progress_.contests_seen];
      if (contest.outcome != base::name_of(measure::Outcome::Faster)) continue;
      const store::Tried winner = records.load(progress_.record, contest.challenger).value();
      const auto author = services_.store.outline(winner.run.value_or(0));
      const std::string plan = author && author->run.attempt ? author->run.attempt->plan : "";
      if (!winner.note.empty() || !plan.empty())
        lessons_->add_win(contest.speedup.value_or(1), winner.note.empty() ? plan : winner.note);
      if (winner.promoted && std::ranges::count(progress_.gains, winner.kernel, &store::Gain::kernel) == 0)
        note_gain(winner);
    }
  }

  std::optional<Ending> why_stop() const {
    const Policy& policy = settings_.agent;
    const store::Totals totals = ledger_.totals();
    const auto reached = [](const auto& limit, auto used) { return limit && used >= *limit; };
    if (ending_) return ending_;
    if (reached(settings_.kernel_budget(), admitted_)) return Ending::Kernels;
    if (reached(policy.max_seconds, seconds())) return Ending::Time;
    if (reached(policy.max_tokens, totals.tokens.all())) return Ending::Tokens;
    if (reached(policy.max_tool_calls, totals.tool_calls)) return Ending::ToolCalls;
    if (reached(settings_.search.max_cost, totals.cost_usd.value_or(0))) return Ending::Cost;
    if (barren_ >= std::max(8, 2 * settings_.search.agents)) return Ending::Stalled;
    return std::nullopt;
  }

  void save(std::optional<Ending> ending) {
    run_.seconds = seconds();
    run_.of_attempts = ledger_.totals();
    progress_.attempts = ledger_.next_number() - 1;
    progress_.kernels = ledger_.kernels();
    settle_outcome(run_, settings_.agent, ending, std::nullopt);
    const store::Records& records = services_.store.records();
    if (const auto listed = records.best(progress_.record)) {
      const store::Tried best = records.load(progress_.record, listed->kernel).value();
      if (best.code != final_code_) run_.profile = run_.stock_check = nullptr;
      final_code_ = run_.kernel_code = best.code;
      run_.evaluation = best.evaluation;
      run_.outcome = best.verdict;
      if (progress_.gains.empty() || progress_.gains.back().kernel != best.kernel) note_gain(best);
    }
    run_.settings[store::kSearchProgress] = base::json_of(progress_);
    services_.store.save(run_);
    services_.observer.saved(run_);
  }

  void note_gain(const store::Tried& best) {
    const double time_us = best.time_us.value_or(0);
    const store::Totals spent = ledger_.totals();
    progress_.gains.push_back({best.kernel, time_us, ledger_.next_number() - 1, ledger_.kernels(),
                               spent.tokens.all(), spent.cost_usd, seconds()});
    services_.observer.notice(fmt::format("best: {} at {}, after {} kernels", store::kernel_id(best.kernel),
                                          base::format_microseconds(time_us), ledger_.kernels()));
  }

  // As the observer.

  void saved(const store::Run& attempt) override {
    const std::scoped_lock lock(mutex_);
    ledger_.update(attempt);
  }

  void answered(const store::Run& attempt, const store::ToolCall& /*call*/) override {
    lessons_->add_failures(attempt);
    const std::scoped_lock lock(mutex_);
    learn_from_contests();
    save(std::nullopt);
  }

  void notice(std::string_view text) override {
    const std::scoped_lock lock(mutex_);
    services_.observer.notice(text);
  }

  // As the overseer.

  std::optional<Ending> reason_to_stop() override {
    const std::scoped_lock lock(mutex_);
    return why_stop();
  }

  std::string hear_plan(store::Run& run) override {
    store::Attempt& attempt = run.attempt.value();
    const std::string plan = plan_in(run.turns.back());
    const std::scoped_lock lock(mutex_);
    const bool can_change = run.turns.size() == 1 && run.turns.back().calls.empty();
    const auto taken = can_change ? ledger_.plan_like(plan, attempt.number) : std::nullopt;
    if (!taken) attempt.plan = plan;
    ledger_.update(run);
    return answer_to_plan(taken.value_or(""), prompts_);
  }

  bool admit_kernel() override {
    const std::scoped_lock lock(mutex_);
    const std::optional<int> budget = settings_.kernel_budget();
    if (budget && admitted_ >= *budget) return false;
    ++admitted_;
    return true;
  }

  store::Run& run_;
  const Services& services_;
  const Settings settings_;
  const Prompts prompts_;
  RunTools tools_;
  // These four stay as prepare() leaves them.
  service::ToolRequest request_;
  store::Run pattern_;
  std::optional<KernelNumber> start_;
  std::optional<Lessons> lessons_;

  std::mutex starting_;  // Taken before the other.
  std::map<KernelNumber, std::string> profiles_;

  std::mutex mutex_;  // For the run, and all that follows.
  store::SearchProgress progress_;
  Ledger ledger_;
  std::deque<std::int64_t> unfinished_;
  std::optional<Ending> ending_;
  std::string final_code_ = run_.kernel_code;
  int admitted_ = 0;
  int failures_ = 0;  // Attempts in a row that the model's server or the machine let down.
  int barren_ = 0;    // Attempts in a row without a new kernel.
  const double seconds_before_;
  const base::Stopwatch watch_;
};

}  // namespace

bool is_search(const store::Run& run) {
  return !run.attempt && settings_from_json(run.settings).search.is_on();
}

void advance_search(store::Run& run, const Services& services) { Search(run, services).run(); }

}  // namespace winnow::agent
