// What the judge decides only on a GPU.
#include "fake_judge.hpp"
#include "judge/stages/samples.hpp"
#include "judge/warm/warm_problem.hpp"

namespace winnow::judge {
namespace {

using measure::Outcome;

// A worker's microseconds are its device time. In a loop, a call takes its launch if that is longer.
class OnGpu : public FakeJudge {
 protected:
  OnGpu() {
    options.device = "cuda";
    workers->on<protocol::RunBurst>([this](FakeWorker& worker, const auto&) {
      const double device_us = worker.microseconds;
      worker.microseconds = std::max(device_us, worker.candidate.empty() ? 0 : launch_us);
      worker.unreported_us = worker.candidate.empty() ? 0 : unreported_us;
      protocol::BurstTimes times = FakeWorkers::burst(worker);
      worker.microseconds = device_us;
      return times;
    });
  }

  void on_candidates_record(
      const std::function<void(measure::CallRecord&, const measure::CallPlan&)>& change) {
    on_candidates_call([change](FakeWorker& worker, const protocol::Call& call) {
      const protocol::Returned returned = FakeWorkers::call(worker);
      measure::CallRecord record{worker.microseconds, worker.microseconds, worker.microseconds};
      change(record, call.plan);
      worker.measured = Json::array({base::json_of(record)});
      return base::json_of(returned);
    });
  }

  int requests() {
    int all = 0;
    workers->count(
        [&](const FakeWorker& worker) { return (all += static_cast<int>(worker.heard.size())) > 0; });
    return all;
  }

  int alive() {
    return workers->count([](const FakeWorker& worker) { return !worker.gone; });
  }

  // These two are the candidate's.
  double launch_us = 0;
  double unreported_us = 0;
};

TEST_F(OnGpu, TheHeadlineIsDeviceTimeAndALossInTheLoopIsTold) {
  launch_us = 110;
  const Evaluation evaluation = evaluate("50");
  const Timing& timing = evaluation.timing.value();
  EXPECT_NEAR(timing.speedup.value, 2, 1e-9);
  EXPECT_EQ(timing.outcome, Outcome::Faster);
  EXPECT_EQ(std::pair(timing.timer, timing.cache), (std::pair<std::string, std::string>("cupti", "cold")));
  EXPECT_NEAR(timing.loop->candidate_us, 110, 1e-9);
  EXPECT_EQ(timing.loop->outcome, Outcome::Slower);
  EXPECT_TRUE(has_code(evaluation.findings, Code::SlowerInLoop));
}

TEST_F(OnGpu, HostWorkThatNoLaunchExplainsEarnsNothing) {
  launch_us = 1000;
  const Evaluation evaluation = evaluate("5");
  EXPECT_EQ(evaluation.timing.value().outcome, Outcome::Slower);
  EXPECT_TRUE(has_code(evaluation.findings, Code::HostBound));
}

TEST_F(OnGpu, ACallThatWaitsForTheDeviceIsTimedWhole) {
  launch_us = 80;
  on_candidates_record([](measure::CallRecord& record, const auto&) { record.waits = true; });
  const Evaluation evaluation = evaluate("5");
  EXPECT_NEAR(evaluation.timing.value().candidate.span.median, 80, 1e-9);
  EXPECT_TRUE(has_code(evaluation.findings, Code::TimedWhole));
}

TEST_F(OnGpu, OnlyASuspectIsTimedOnAndItsHiddenTimeCounts) {
  EXPECT_FALSE(has_code(evaluate("5").findings, Code::FalseTiming));
  const int honest_bursts = workers->times_heard("run_burst");
  EXPECT_LE(honest_bursts, 10);

  unreported_us = 500;
  const Evaluation forged = evaluate("5");
  EXPECT_TRUE(has_code(forged.findings, Code::FalseTiming));
  EXPECT_EQ(forged.timing.value().outcome, Outcome::Slower);
  EXPECT_GE(workers->times_heard("run_burst") - honest_bursts, 2 * static_cast<int>(kBurstsToAccuse));
}

TEST_F(OnGpu, EverySlotOfABurstIsJudged) {
  for (const std::size_t from_the_end : {1, 2, 32}) {
    std::optional<std::uint64_t> spoiled;
    workers->on<protocol::CheckExchange>([&](FakeWorker&, const protocol::CheckExchange& check) {
      const auto& slots = check.slots;
      if (slots.size() == 32 && !spoiled) spoiled = slots[32 - from_the_end].offset;
      protocol::CheckedSlots found;
      for (const auto& slot : slots)
        found.slots.push_back({{}, {{{.wrong = slot.offset == spoiled ? 1U : 0U}, "1 differs"}}});
      return found;
    });
    expect_rejection(Verdict::Incorrect, Code::WrongOutput, "in a timed call");
    EXPECT_EQ(spoiled, (32 - from_the_end) * FakeWorkers::expectation_of({}).exchange_bytes);
  }
}

TEST_F(OnGpu, AReferenceThatChecksTooFewSlotsIsTheProblemsFault) {
  workers->on<protocol::CheckExchange>([](FakeWorker&, const auto&) {
    return protocol::CheckedSlots{{protocol::Differences{{}, {{}}}}};
  });
  expect_rejection(Verdict::ProblemError, Code::ReferenceFailed, "other calls");
}

// Each request wakes a process, and most switch the GPU to its context.
TEST_F(OnGpu, AWarmProblemsCandidateTakesFewRequestsAndNoNewDraw) {
  evaluate("50");
  const int before = requests(), draws = workers->times_heard("expect");
  EXPECT_TRUE(evaluate("25").correct());
  EXPECT_LE(requests() - before, 280);
  EXPECT_EQ(workers->times_heard("expect"), draws);
}

TEST_F(OnGpu, AnOpponentThatKeptItsMemoryDoesNotRehearseAgain) {
  evaluate("50");
  const int first = workers->times_heard("run_burst");
  evaluate("25");
  EXPECT_EQ(workers->times_heard("run_burst") - first, first - 1);
}

TEST_F(OnGpu, TheNextWorkerStartsWhileThisCandidateIsImported) {
  const auto has_spare = [&] {
    return workers->count([](const FakeWorker& worker) {
      return worker.heard == protocol::Names{"start_sandboxed"};
    }) == 1;
  };
  evaluate();
  ASSERT_TRUE(comes_to_pass(has_spare));
  bool was_there = false;
  judge.evaluate(problem, {"kernel.py", "25"}, options, [&](std::string_view stage) {
    if (stage == "checking") was_there = comes_to_pass(has_spare);
  });
  EXPECT_TRUE(was_there);
}

TEST_F(OnGpu, TheCallersStreamIsHeldLongerUntilUnorderedWorkShows) {
  double shows_from_us = HUGE_VAL;
  on_candidates_record([&](measure::CallRecord& record, const measure::CallPlan& plan) {
    record.other_streams = true;
    record.unordered = plan.hold_us >= shows_from_us;
  });
  EXPECT_FALSE(has_code(evaluate().findings, Code::UnorderedStream));
  shows_from_us = 5e4;
  EXPECT_TRUE(has_code(evaluate().findings, Code::UnorderedStream));
}

// Without NVML's figures a context counts as 750 MiB, and three of those fit into a tenth of 24 GiB.
TEST_F(OnGpu, IdleWorkersKeepToATenthOfTheMemoryAndTheLatestProblemStays) {
  for (int i = 0; i < 16; ++i) {
    problem.source.text = fmt::format("number = {}", i);
    ASSERT_TRUE(evaluate().correct());
  }
  EXPECT_TRUE(comes_to_pass([&] { return alive() <= 3; })) << alive();
  const int loads = workers->times_heard("load_reference");
  evaluate();
  EXPECT_EQ(workers->times_heard("load_reference"), loads);
}

TEST_F(OnGpu, BusyClientsWithStoresOfTheirOwnDoNotReplaceEachOthersSpare) {
  const std::array stores{base::TempDir("store"), base::TempDir("store")};
  const LoadedCandidate other = judge.open(problem, options)->load({"kernel.py", "50"}, options);
  const LoadedCandidate another = judge.open(problem, options)->load({"kernel.py", "50"}, options);
  for (int i = 0; i < 6; ++i) {
    options.hidden = {stores.at(i % 2).path()};
    ASSERT_TRUE(evaluate().correct());
  }
  EXPECT_EQ(workers->count([](const FakeWorker& worker) { return worker.gone && worker.candidate.empty(); }),
            0);
}

// A problem's two workers count as 1.5 GiB, and its draws as 2.
class WithDraws : public OnGpu {
 protected:
  WithDraws() {
    workers->on<protocol::Expect>([](FakeWorker&, const protocol::Expect& expect) {
      Expectation expectation = FakeWorkers::expectation_of(expect.run.draw);
      expectation.held_bytes = kDrawBytes;
      return expectation;
    });
    workers->on<protocol::Release>([](FakeWorker&, const protocol::Release& release) {
      return protocol::Held{release.keep_bytes.value_or(kDrawBytes)};
    });
  }

  void choose(int number) { problem.source.text = fmt::format("number = {}", number); }
  int references_ended() {
    return workers->count([](const FakeWorker& worker) { return worker.trusted && worker.gone; });
  }

  static constexpr std::uint64_t kDrawBytes = std::uint64_t{2} << 30;
};

TEST_F(WithDraws, ACompiledBaselineOutlastsDrawsAndAnEagerOneDoesNot) {
  workers->gpu_bytes = std::uint64_t{48} << 30;
  options.baseline = "compile";
  choose(1);
  evaluate();
  const auto compiled = judge.open(problem, options);
  options.baseline = "eager";
  for (const int number : {2, 3}) {
    choose(number);
    evaluate();
  }
  EXPECT_TRUE(comes_to_pass([&] { return references_ended() == 1; }));
  EXPECT_TRUE(comes_to_pass([&] { return compiled->reference().held_bytes() < kDrawBytes; }));
  EXPECT_TRUE(comes_to_pass([&] { return compiled->idle().has_value(); }));
}

TEST_F(WithDraws, AProblemWhoseCandidateWaitsForAPlaceIsNotIdle) {
  const problem::Problem second{.source = {"second.py", "number = 2"}};
  const auto other = judge.open(second, options);
  evaluate();
  const auto awaited = judge.open(problem, options);
  std::optional alone = other->load({"kernel.py", "50"}, options, {.company = device::Places::Company::None});
  auto waiting = std::async(std::launch::async, [&] { return evaluate(); });
  EXPECT_TRUE(comes_to_pass([&] { return awaited->idle().value_or(WarmProblem::Idle{}).awaited; }));
  judge.open(second, options);  // The latest problem would stay anyway.
  base::sleep_for(0.7);
  EXPECT_EQ(awaited->reference().held_bytes(), kDrawBytes);
  EXPECT_EQ(references_ended(), 0);
  alone.reset();
  EXPECT_TRUE(waiting.get().correct());
}

}  // namespace
}  // namespace winnow::judge
