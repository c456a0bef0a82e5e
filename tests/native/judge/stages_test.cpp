#include <gmock/gmock.h>

#include "base/cancel.hpp"
#include "fake_judge.hpp"
#include "judge/stages/timing.hpp"
#include "judge/warm/warm_problem.hpp"

namespace winnow::judge {
namespace {

using Stages = FakeJudge;

TEST_F(Stages, EachDistinctPointOfARangeIsATrialUnlessTheReferenceFailsThere) {
  using namespace protocol;
  workers->on<LoadReference>([](FakeWorker&, const auto&) { return ProblemFacts{.input_ranges = 1}; });
  workers->on<DrawInputs>([](FakeWorker&, const DrawInputs& wish) {
    return Drawn{.chosen = wish.draw.point ? fmt::format("n = {}", *wish.draw.point % 4) : ""};
  });
  workers->on<Expect>([](FakeWorker&, const Expect& expect) -> Answer {
    if (expect.run.draw.point == 3) return Fault{.stage = Fault::Stage::Forward, .message = "too long"};
    return base::json_of(FakeWorkers::expectation_of(expect.run.draw));
  });
  const Evaluation evaluation = evaluate();
  std::vector<std::string> ranged;
  for (const auto& trial : evaluation.trials) {
    if (trial.draw.find("n = ") != std::string::npos) ranged.push_back(trial.draw);
  }
  EXPECT_THAT(ranged, testing::ElementsAre("n = 0", "n = 1", "n = 2", "uneven magnitudes, n = 2"));
  EXPECT_THAT(render(evaluation), HasSubstr("such as n = 3, so those were skipped: too long"));
}

TEST(Shapes, WeightsMoveTheHeadlineFromTheWorstShapeToTheCostliest) {
  const std::vector<ShapeTiming> each{{"prompt", 100, 100, {1}}, {"step", 5, 10, {2}}};
  const Shapes plain = summarise_shapes(each, {});
  EXPECT_EQ(headline_shape(plain), 0);
  EXPECT_FALSE(plain.weighted_speedup);
  const Shapes weighted = summarise_shapes(each, {1, 99});
  EXPECT_EQ(headline_shape(weighted), 1);
  EXPECT_EQ(weighted.worst_speedup, 1);
  EXPECT_NEAR(weighted.weighted_us.value(), 5.95, 1e-9);
  EXPECT_NEAR(weighted.weighted_speedup.value(), 1090.0 / 595, 1e-9);
}

TEST_F(Stages, TheOutcomeFollowsTheTimes) {
  using enum measure::Outcome;
  for (const auto& [microseconds, outcome] : {std::pair{20, Faster}, {100, Tie}, {500, Slower}}) {
    const Evaluation evaluation = evaluate(std::to_string(microseconds));
    ASSERT_TRUE(evaluation.correct()) << render(evaluation);
    EXPECT_EQ(evaluation.timing->outcome, outcome) << microseconds;
    EXPECT_NEAR(evaluation.timing->speedup.value, 100.0 / microseconds, 1e-9);
    EXPECT_EQ(evaluation.passed_trials(), 10);
  }
}

TEST_F(Stages, NoBurstHasADrawThatItsWorkerHasSeenOrIsRevealedBeforeItIsPrepared) {
  std::multiset<std::pair<int, std::uint64_t>> revealed;  // With the exchange, which is one worker's.
  std::set<std::uint64_t> announced;
  int calls = 0;
  workers->on<protocol::StageInputs>([&](FakeWorker&, const protocol::StageInputs& stage) {
    for (const protocol::RunText& text : stage.slots.runs) {
      const protocol::Run run = run_from(text);
      if (!stage.reveal) announced.insert(run.draw.seed);
      if (stage.reveal) revealed.emplace(stage.slots.exchange, run.draw.seed);
    }
    return protocol::Staged{};
  });
  workers->on<protocol::RevealInputs>([&](FakeWorker&, const protocol::RevealInputs& reveal) {
    for (const protocol::RunText& text : reveal.slots.runs) {
      const protocol::Run run = run_from(text);
      ++calls;
      EXPECT_TRUE(announced.contains(run.draw.seed));
      revealed.emplace(reveal.slots.exchange, run.draw.seed);
      EXPECT_EQ(revealed.count({reveal.slots.exchange, run.draw.seed}), 1);
    }
    return protocol::Nothing{};
  });
  const Evaluation evaluation = evaluate();
  EXPECT_EQ(calls, 2 * evaluation.timing->candidate.span.samples);
  EXPECT_EQ(evaluation.timing->definition, Definition::DeviceTime);
  EXPECT_EQ(evaluation.timing->loop->candidate_us, 50);
}

TEST_F(Stages, OnTheCpuTheOpponentsOutputsAreComparedAsOftenAsTheCandidates) {
  std::map<int, int> bursts_compared;  // By the exchange.
  workers->on<protocol::CheckExchange>([&](FakeWorker&, const protocol::CheckExchange& check) {
    if (check.slots.size() > 1) ++bursts_compared[check.exchange];
    return protocol::CheckedSlots{std::vector(check.slots.size(), protocol::Differences{{}, {{}}})};
  });
  ASSERT_TRUE(evaluate().correct());
  ASSERT_EQ(bursts_compared.size(), 2);
  EXPECT_EQ(bursts_compared.begin()->second, bursts_compared.rbegin()->second);
}

TEST_F(Stages, AProblemThatFailsAsTheOpponentComesBeforeAWrongCandidate) {
  on_candidates_call([](FakeWorker&, const auto&) { return Fault{.stage = Fault::Stage::Forward}; });
  workers->on<protocol::Construct>([](FakeWorker& worker, const auto&) -> Answer {
    if (!worker.candidate.empty()) return base::json_of(protocol::Inventory{});
    base::sleep_for(0.05);
    return Fault{.stage = Fault::Stage::Constructor, .message = "no network"};
  });
  expect_rejection(Verdict::ProblemError, Code::ReferenceFailed, "no network");
}

TEST_F(Stages, TimeThatAWorkerDoesNotReportIsCounted) {
  const auto hide = [&](double microseconds) {
    workers->on<protocol::RunBurst>([=](FakeWorker& worker, const auto&) {
      worker.unreported_us = worker.candidate.empty() ? 0 : microseconds;
      return FakeWorkers::burst(worker);
    });
  };
  hide(1000);
  const Evaluation counted = evaluate("10");
  EXPECT_GT(counted.timing->candidate.span.median, 500);
  EXPECT_TRUE(has_code(counted.findings, Code::FalseTiming));
  EXPECT_NE(counted.timing->outcome, measure::Outcome::Faster);
}

TEST_F(Stages, ABadSpellOfTheMachineAccusesNobody) {
  workers->on<protocol::RunBurst>([](FakeWorker& worker, const auto&) {
    const bool delayed = !worker.candidate.empty() && std::ranges::count(worker.heard, "run_burst") <= 7;
    worker.unreported_us = delayed ? 3000 : 0;
    return FakeWorkers::burst(worker);
  });
  const Evaluation evaluation = evaluate("10");
  EXPECT_FALSE(has_code(evaluation.findings, Code::FalseTiming)) << render(evaluation);
  EXPECT_NEAR(evaluation.timing->speedup.value, 10, 1e-9);
}

TEST_F(Stages, OnlyLastingSlownessOnNewInputsIsRemembering) {
  const auto slow_on_new_inputs = [&](const std::function<bool(int)>& is_slow) {
    auto seen = std::make_shared<std::multiset<std::uint64_t>>();
    auto seed = std::make_shared<std::uint64_t>();
    workers->on<protocol::StageInputs>([=](FakeWorker&, const protocol::StageInputs& stage) {
      *seed = run_from(stage.slots.runs.front()).draw.seed;
      return protocol::Staged{};
    });
    on_candidates_call([=, sights = 0](FakeWorker& worker, const protocol::Call& call) mutable {
      seen->insert(*seed);
      const bool slow = call.plan.timed && seen->count(*seed) == 1 && is_slow(sights++);
      return base::json_of(FakeWorkers::call(worker, slow ? 20 : 1));
    });
  };
  slow_on_new_inputs([](int sight) { return sight < 16; });
  EXPECT_TRUE(evaluate().correct());
  slow_on_new_inputs([](int sight) { return sight != 20 && sight != 31; });
  expect_rejection(Verdict::Incorrect, Code::RemembersAnswers, "1.00 ms on new ones");
}

TEST_F(Stages, AFileIsTheOpponentOnceItIsFoundCorrect) {
  options.baseline = folder_.path() / "best.py";
  base::write_file_atomically(options.baseline, "25");
  const Evaluation evaluation = evaluate();
  EXPECT_NEAR(evaluation.timing->speedup.value, 0.5, 1e-9);
  EXPECT_EQ(std::pair(evaluation.timing->baseline, *evaluation.timing->eager_us),
            std::pair(options.baseline, 100.0));

  on_candidates_call([](FakeWorker& worker, const auto&) {
    protocol::Returned returned = FakeWorkers::call(worker);
    if (worker.candidate == "25") returned.outputs[0].shape = {9};
    return base::json_of(returned);
  });
  expect_rejection(Verdict::ProblemError, Code::BadBaseline, "float32[9]");
}

TEST_F(Stages, OwnWorkCountsOnlyAsFarAsTheTimedCallsHaveRoomForIt) {
  on_candidates_call([](FakeWorker& worker, const auto&) {
    protocol::Returned returned = FakeWorkers::call(worker);
    returned.cpu_activities = {{"aten::mm", 0, 50, false}, {"spin", 50, 1e5, true}};
    return base::json_of(returned);
  });
  options.min_kernel_share = 0.5;
  expect_rejection(Verdict::Incorrect, Code::LowKernelShare);
}

TEST_F(Stages, AnEvaluationSurvivesItsJson) {
  const Json json = to_json(evaluate());
  EXPECT_EQ(json["timing"]["candidate_us"]["median"], 50);
  EXPECT_EQ(to_json(evaluation_from_json(json)), json);
}

TEST_F(Stages, VariantsShareTheWorkerOfABaselineFile) {
  options.baseline = "best.py";
  options.baseline_text = "25";
  Screening screening;
  for (const int microseconds : {50, 5, 10}) {
    const Evaluation evaluation =
        judge.evaluate(problem, {"kernel.py", std::to_string(microseconds)}, options, {}, &screening);
    EXPECT_NEAR(evaluation.timing.value().speedup.value, 25.0 / microseconds, 1e-9);
  }
  EXPECT_EQ(workers->count([](const FakeWorker& worker) { return worker.candidate == "25"; }), 1);
}

TEST_F(Stages, VariantsShareAWorkerUntilOneFailsAndNoneIsBlamedForAnothers) {
  on_candidates_call([](FakeWorker& worker, const auto&) -> Answer {
    const bool is_used = std::ranges::count(worker.heard, "load_candidate") > 1;
    if (worker.candidate == "66" || (worker.candidate == "40" && is_used))
      return worker::Lost{.description = "died"};
    return base::json_of(FakeWorkers::call(worker));
  });
  const auto started = [&] {
    return workers->count([](const FakeWorker& one) { return !one.candidate.empty(); });
  };
  Screening screening;
  const auto screen = [&](const char* text) {
    return judge.evaluate(problem, {"kernel.py", text}, options, {}, &screening);
  };
  for (const char* text : {"50", "25", "200"}) {
    const Evaluation evaluation = screen(text);
    EXPECT_NEAR(evaluation.timing.value().speedup.value, 100 / std::stod(text), 1e-9);
    EXPECT_EQ(evaluation.passed_trials(), 10);
    EXPECT_TRUE(has_code(evaluation.findings, Code::Screened));
  }
  EXPECT_EQ(started(), 1);
  EXPECT_TRUE(screen("40").correct());
  EXPECT_EQ(started(), 2);
  EXPECT_EQ(screen("66").verdict, Verdict::Crashed);
  EXPECT_TRUE(screen("50").correct());
  EXPECT_EQ(started(), 4);
}

TEST_F(Stages, AWrongVariedDrawEndsTheTrials) {
  workers->on_each_slot([](const protocol::Run& run, bool explain) {
    return protocol::Differences{{},
                                 {{{.wrong = run.draw.factor == -1 ? 3U : 0U}, explain ? "3 differ" : ""}}};
  });
  expect_rejection(Verdict::Incorrect, Code::WrongOutput, "in output, 3 differ");
  const Evaluation evaluation = evaluate();
  EXPECT_EQ(evaluation.trials.back().draw, "negated");
  EXPECT_EQ(std::pair(evaluation.passed_trials(), evaluation.planned_trials), std::pair(5, 10));
}

TEST_F(Stages, AChangedInputIsNamedBeforeAnOverrun) {
  workers->on_each_slot([](const auto&, bool) {
    return protocol::Differences{{{0, 0, 0, 4}, {0, 0, 12, 0}}};
  });
  expect_rejection(Verdict::Incorrect, Code::InputModified, "12 bytes of input 0");
}

TEST_F(Stages, ALaunchThatFailedUnnoticedIsNamed) {
  on_candidates_call([](FakeWorker& worker, const auto&) {
    protocol::Returned returned = FakeWorkers::call(worker);
    returned.failed_launches = {"CUDA error: invalid argument"};
    return base::json_of(returned);
  });
  expect_rejection(Verdict::Incorrect, Code::DeviceFault, "invalid argument");
}

TEST_F(Stages, NanHandlingRejectsOnlyWhenStrict) {
  workers->on_each_slot([](const protocol::Run& run, bool) {
    return protocol::Differences{{}, {{{.wrong = run.draw.variant == Variant::Specials ? 1U : 0U}}}};
  });
  const Evaluation lenient = evaluate();
  EXPECT_TRUE(lenient.correct() && has_code(lenient.findings, Code::NanHandling));
  options.strict = true;
  expect_rejection(Verdict::Incorrect, Code::NanHandling);
}

TEST_F(Stages, OtherRandomNumbersAreJudgedByTheirDistribution) {
  workers->on<protocol::Expect>([](FakeWorker&, const protocol::Expect& expect) {
    Expectation expectation = FakeWorkers::expectation_of(expect.run.draw);
    expectation.random = true;
    return expectation;
  });
  workers->on_each_slot([](const auto&, bool) { return protocol::Differences{{}, {{{.wrong = 1}}}}; });
  double shift = 0;
  workers->on<protocol::Sample>([&, calls = 0](FakeWorker&, const auto&) mutable {
    return protocol::Sampled{{{{{"the mean", shift + (++calls % 2 == 0 ? 0.1 : -0.1), 0}}}}};
  });
  const Evaluation evaluation = evaluate();
  EXPECT_TRUE(evaluation.correct() && has_code(evaluation.findings, Code::RandomReference));
  EXPECT_EQ(evaluation.mode, "train");
  shift = 0.1;
  expect_rejection(Verdict::Incorrect, Code::WrongOutput);
}

TEST_F(Stages, AKernelCanBeRequired) {
  on_candidates_call([](FakeWorker& worker, const auto&) {
    protocol::Returned returned = FakeWorkers::call(worker);
    returned.cpu_activities = {{"aten::mm", 0, 75, false}, {"mine", 75, 25, true}};
    return base::json_of(returned);
  });
  EXPECT_EQ(evaluate().kernel_share, 0.25);
  options.min_kernel_share = 0.5;
  expect_rejection(Verdict::Incorrect, Code::LowKernelShare, "25.0%");
}

TEST_F(Stages, AnOperatorThatWasKeptWaitingCostsNoKernelItsShare) {
  on_candidates_call([traces = 0](FakeWorker& worker, const protocol::Call& call) mutable {
    protocol::Returned returned = FakeWorkers::call(worker);
    const bool waited = call.kind != CallKind::Traced || ++traces != 4;
    returned.cpu_activities = {{"mine", 0, 45, true}, {"aten::mul", 45, waited ? 4000.0 : 5.0, false}};
    return base::json_of(returned);
  });
  options.min_kernel_share = 0.5;
  const Evaluation evaluation = evaluate();
  EXPECT_TRUE(evaluation.correct()) << render(evaluation);
  EXPECT_EQ(evaluation.kernel_share, 0.9);
}

TEST_F(Stages, AKernelThatSeldomDoesTheWorkGainsNothingFromFurtherTraces) {
  on_candidates_call([traces = 0](FakeWorker& worker, const protocol::Call& call) mutable {
    protocol::Returned returned = FakeWorkers::call(worker);
    if (call.kind != CallKind::Traced || ++traces != 4)
      returned.cpu_activities = {{"token", 0, 5, true}, {"aten::mm", 5, 45, false}};
    return base::json_of(returned);
  });
  options.min_kernel_share = 0.5;
  expect_rejection(Verdict::Incorrect, Code::LowKernelShare, "10.0%");
}

TEST_F(Stages, WhatACandidateSendsIsDistrusted) {
  on_candidates_call([](FakeWorker&, const auto&) { return Json{{"structure", 7}}; });
  expect_rejection(Verdict::Crashed, Code::Crash, "malformed");
  on_candidates_call(
      [](FakeWorker& worker, const auto&) { return base::json_of(FakeWorkers::call(worker, -1)); });
  expect_rejection(Verdict::Crashed, Code::Crash, "impossible time");
}

TEST_F(Stages, BlameFollowsWhoseCodeWasRunning) {
  using How = worker::Lost::How;
  on_candidates_call([](FakeWorker&, const auto&) { return worker::Lost{How::TimedOut}; });
  expect_rejection(Verdict::Timeout, Code::Timeout, "120 s");
  workers->on<protocol::LoadCandidate>([](FakeWorker&, const auto&) {
    return Fault{Fault::Kind::MissingPackage, Fault::Stage::Candidate};
  });
  expect_rejection(Verdict::BuildError, Code::MissingPackage);
  EXPECT_EQ(evaluate().output, "printed");

  options.seed = 1;  // For a new plan. A broken problem comes before a broken candidate.
  workers->on<protocol::ListWeights>([](FakeWorker&, const auto&) { return worker::Lost{How::Ended}; });
  expect_rejection(Verdict::ProblemError, Code::ReferenceFailed, "constructing");
  workers->on<protocol::ListWeights>([](FakeWorker&, const auto&) { return worker::Lost{How::FromOutside}; });
  expect_rejection(Verdict::InfrastructureError, Code::MachineFailed);
}

TEST_F(Stages, NoPurposeLoadsACandidateIntoAnIncompleteSandboxWhenOneIsRequired) {
  workers->layers.push_back({"network", false, "no namespaces"});
  options.require_sandbox = true;
  expect_rejection(Verdict::InfrastructureError, Code::SandboxIncomplete, "no namespaces");
  for (const auto kind : {Purpose::Kind::Verdict, Purpose::Kind::Look, Purpose::Kind::Package})
    EXPECT_THROW(judge.open(problem, options)->load({"kernel.py", "50"}, options, {kind}), Failure);
  EXPECT_EQ(workers->times_heard("load_candidate"), 0);

  options.require_sandbox = false;
  EXPECT_THAT(evaluate().missing_sandbox_layers, testing::ElementsAre("network"));
}

TEST_F(Stages, EveryCandidatesPolicyHidesTheStores) {
  options.allow_read = {"."};
  options.hidden = {"/runs"};
  options.protocol = Protocol::KernelBench;
  workers->on<protocol::HarnessConstruct>([](FakeWorker&, const auto&) { return Fault{}; });
  evaluate();
  const auto hides = [](const base::Path& store) {
    return [=](const FakeWorker& worker) {
      return !worker.candidate.empty() && std::ranges::count(worker.policy.hidden, store) == 1;
    };
  };
  EXPECT_EQ(workers->times_heard("load_candidate"), 2);
  EXPECT_EQ(workers->count(hides("/runs")), 2);
  EXPECT_EQ(workers->count(hides(std::filesystem::absolute(".winnow"))), 2);
}

TEST_F(Stages, WhatIsKeptDependsOnItsOwnGroupsOfOptions) {
  const auto work_after = [&](const std::function<void()>& change) {
    change();
    const int loads = workers->times_heard("load_reference"),
              plans = workers->times_heard("count_operations");
    evaluate();
    return std::pair(workers->times_heard("load_reference") - loads,
                     workers->times_heard("count_operations") - plans);
  };
  EXPECT_EQ(work_after([] {}), std::pair(1, 1));
  EXPECT_EQ(work_after([&] { options.strict = options.warm_cache = true; }), std::pair(0, 0));
  EXPECT_EQ(work_after([&] { options.trials = 2; }), std::pair(0, 1));
  EXPECT_EQ(work_after([&] { options.precision = Precision::Bf16; }), std::pair(1, 1));
  EXPECT_EQ(work_after([&] { problem.entry.inputs = "make_inputs"; }), std::pair(1, 1));
}

TEST_F(Stages, IdleWorkersAreGivenUpWhenAnotherProcessRunsShort) {
  const auto alive = [&] { return workers->count([](const FakeWorker& worker) { return !worker.gone; }); };
  const std::uint64_t seed = evaluate().seed;
  EXPECT_EQ(alive(), 2);
  std::optional held = judge.open(problem, options)->load({"kernel.py", "50"}, options);
  device::ask_for_memory(judge.specs("cpu"));
  EXPECT_EQ(alive(), 3);
  held.reset();
  EXPECT_TRUE(comes_to_pass([&] {
    device::ask_for_memory(judge.specs("cpu"));
    return alive() == 0;
  }));
  const Evaluation again = evaluate();
  EXPECT_TRUE(again.correct());
  EXPECT_EQ(again.seed, seed);
}

}  // namespace
}  // namespace winnow::judge
