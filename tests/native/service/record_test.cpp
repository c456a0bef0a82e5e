#include "service/record.hpp"

#include <gmock/gmock.h>

#include <thread>

#include "service/kernel_tracker.hpp"
#include "timed_tools.hpp"

namespace winnow::service {
namespace {

using testing::HasSubstr;

class RecordTest : public testing::Test {
 protected:
  Answer ask(const std::string& tool, Json arguments, Keeping keeping = {"test"}) {
    store::Store store(folder.path(), store::Store::Open::Create);  // Anew, as after a restart.
    Record record(store, tools, std::move(keeping));
    ToolRequest request = about;
    request.tool = tool;
    request.arguments = std::move(arguments);
    return KernelTracker(tools, record, Caller::User).call(request, 0, {});
  }
  Answer send(const std::string& code) { return ask(kRunCorrectness, {{"kernel_code", code}}); }
  Json listing() { return ask(kListKernels, Json::object()).result; }
  std::string best_code() {
    return ask(kGetKernel, {{"kernel_id", "best"}}).result.value("kernel_code", "none");
  }

  base::TempDir folder{"record-test"};
  TimedTools tools;
  ToolRequest about{.problem = {{"p.py", "the problem"}}, .options = {{.device = "cpu"}}};
};

TEST_F(RecordTest, ALuckyTimeDoesNotMakeTheBest) {
  EXPECT_THAT(send("100").text, HasSubstr("k1 is the best so far"));
  EXPECT_THAT(send("110 reads 80").text, HasSubstr("k2 lost to the best, k1"));
  EXPECT_THAT(send("99 reads 70").text, HasSubstr("k3 tied"));
  EXPECT_THAT(send("90 reads 120").text, HasSubstr("k4 beat the best, k1"));
  EXPECT_EQ(tools.contests, 3);
  EXPECT_THAT(send("900").text, HasSubstr("well behind"));
  EXPECT_THAT(send("1 barrier").text, HasSubstr("cannot become the best"));
  EXPECT_EQ(tools.contests, 3);
  EXPECT_EQ(listing()["best"], "k4");
}

TEST_F(RecordTest, OnAGpuASmallLeadWinsIfItHoldsInThreePairsOfProcesses) {
  tools.margin = 0.06;
  send("100");
  EXPECT_THAT(send("97").text, HasSubstr("A win needs"));
  EXPECT_EQ(tools.contests.exchange(0), 1);

  tools.timer = "cupti";
  EXPECT_THAT(send("99").text, HasSubstr("k3 tied"));
  EXPECT_EQ(tools.contests.exchange(0), 1);

  // In its third process, it is no faster.
  tools.intercept = [&](ToolRequest request) -> std::optional<ToolResult> {
    if (request.opponent.text.empty() || tools.contests < 2) return std::nullopt;
    request.kernel = request.opponent;
    return TimedTools().call(request, {});
  };
  EXPECT_THAT(send("96").text, HasSubstr("k4 tied"));
  EXPECT_EQ(tools.contests.exchange(0), 2);

  tools.intercept = nullptr;
  EXPECT_THAT(send("95").text, HasSubstr("k5 beat the best, k1"));
  EXPECT_EQ(tools.contests, 3);
  EXPECT_EQ(listing()["kernels"][4]["contest"]["outcome"], "faster");
}

TEST_F(RecordTest, AWinnerIsToldWhenAnOverdueContestHasReplacedIt) {
  for (const char* code : {"100", "60"}) ask(kRunCorrectness, {{"kernel_code", code}}, {.contests = false});
  EXPECT_THAT(send("70").text, testing::AllOf(HasSubstr("k3 beat"), HasSubstr("the best is k2")));
  EXPECT_THAT(send("50").text, testing::Not(HasSubstr("the best is")));
}

TEST_F(RecordTest, AShortListingKeepsTheFastest) {
  for (const char* code : {"100", "101", "300", "102", "400", "500"}) send(code);
  std::vector<std::string> ids;
  const Json listed = ask(kListKernels, {{"limit", 1}}).result;
  for (const Json& row : listed["kernels"]) ids.push_back(row["id"]);
  EXPECT_THAT(ids, testing::ElementsAre("k1", "k2", "k4", "k6"));
}

TEST_F(RecordTest, OnlyATieIsTriedAgainAndOnlyWhenAskedFor) {
  for (const char* code : {"100", "110", "99", "110"}) send(code);
  ask(kProfileKernel, {{"kernel_code", "99"}});
  EXPECT_EQ(tools.contests, 2);
  send("99");
  EXPECT_EQ(tools.contests, 3);
}

TEST_F(RecordTest, AKernelThatFailsOnNewDrawsIsNotClearedByTheOldOnes) {
  send("100");
  const Answer overfit = send("50 overfit");
  EXPECT_THAT(overfit.whole_result()["notices"].dump(), HasSubstr("failed on new draws"));
  EXPECT_THAT(send("50 overfit").whole_result()["notices"].dump(),
              HasSubstr("was wrong on other draws before"));
  EXPECT_EQ(listing()["kernels"][1]["verdict"], "incorrect");
  EXPECT_EQ(best_code(), "100");
}

TEST_F(RecordTest, WhenTheBestFallsThoseThatItHeldOffGetTheirChance) {
  for (const char* code : {"100 reads 30", "10 torch", "50"}) send(code);
  EXPECT_EQ(best_code(), "10 torch");
  about.options.require_kernel = true;
  send("200");
  EXPECT_EQ(best_code(), "50");
}

TEST_F(RecordTest, AHolderThatFailsInAContestIsRejected) {
  send("10 overfit");
  EXPECT_THAT(send("20").text, HasSubstr("k2 is the best so far"));
  EXPECT_EQ(listing()["kernels"][0]["verdict"], "incorrect");
}

TEST_F(RecordTest, AFailingMachineDecidesNothingAndTheContestStaysDue) {
  send("100");
  tools.intercept = [](const ToolRequest& request) {
    return request.opponent.text.empty() ? std::nullopt
                                         : std::optional(ToolResult{ToolStatus::MachineFault, "no device"});
  };
  EXPECT_THAT(send("50").text, HasSubstr("could not be timed"));
  EXPECT_EQ(listing()["unchallenged"], 1);
  tools.intercept = nullptr;
  send("2000");
  EXPECT_EQ(best_code(), "50");
}

TEST_F(RecordTest, WithoutContestsKernelsWaitTheirTurn) {
  for (const char* code : {"100", "80", "60"})
    ask(kRunCorrectness, {{"kernel_code", code}}, {.contests = false});
  EXPECT_EQ(std::pair(tools.contests.load(), best_code()), std::pair(0, std::string("100")));
  send("2000");
  EXPECT_EQ(best_code(), "60");
}

TEST_F(RecordTest, ParentsComeFromEditsFilesAndArguments) {
  const std::string file = folder.path() / "kernel.py";
  base::write_file_atomically(file, "100");
  ask(kRunCorrectness, {{"kernel_file", file}, {"note", "plain"}});
  ask(kRunCorrectness, {{"kernel_id", "k1"}, {"edits", {{{"old", "100"}, {"new", "90"}}}}});
  base::write_file_atomically(file, "80");
  ask(kRunCorrectness, {{"kernel_file", file}});
  ask(kRunCorrectness, {{"kernel_code", "70"}, {"parent", "k2"}});
  ask(kRunCorrectness, {{"kernel_id", "k1"}, {"note", "bound by memory"}});
  const Json kernels = listing()["kernels"];
  Json parents;
  for (const Json& kernel : kernels) parents.push_back(kernel["parent"]);
  EXPECT_EQ(parents, Json::parse(R"([null, "k1", "k1", "k2"])"));
  EXPECT_EQ(kernels[0]["note"], "plain\nbound by memory");
}

TEST_F(RecordTest, OtherTermsAreAnotherRecordWithTheSameIds) {
  send("100");
  about.options.precision = judge::Precision::Bf16;
  EXPECT_EQ(listing()["total"], 0);
  EXPECT_EQ(ask(kGetKernel, {{"kernel_id", "k1"}}).result["verdict"], nullptr);
  EXPECT_EQ(ask(kRunCorrectness, {{"kernel_id", "k1"}}).kernel_id, "k1");
}

TEST_F(RecordTest, AnIdCanBeTheBaselineButNotForAConfinedModel) {
  send("100");
  EXPECT_EQ(ask(kRunCorrectness, {{"kernel_code", "400"}, {"baseline", "best"}}).result["timing"]["speedup"],
            0.25);
  EXPECT_EQ(ask(kRunCorrectness, {{"kernel_code", "400"}, {"baseline", "k9"}}).status, ToolStatus::BadCall);
  for (const char* name : {"baseline", "kernel_file"})
    EXPECT_FALSE(find_tool(kSubmitKernel)->parameters(Caller::Confined)["properties"].contains(name));
}

TEST_F(RecordTest, WritersAtOnceLoseNothing) {
  constexpr int kWriters = 6;
  constexpr int kEach = 15;
  {
    std::vector<std::jthread> writers;
    writers.reserve(kWriters);
    for (int writer = 0; writer < kWriters; ++writer) {
      writers.emplace_back([this, writer] {
        for (int i = 0; i < kEach; ++i)
          send(std::to_string(100 * std::pow(1.03, (i * 37 + writer * 15 * 37) % 90)));
      });
    }
  }
  EXPECT_EQ(listing()["total"], kWriters * kEach);
  EXPECT_EQ(best_code(), std::to_string(100.0));
}

TEST(Margins, OverSeveralShapes) {
  using measure::Outcome;
  const auto outcome = [](Outcome first, Outcome second, std::optional<double> weighted) {
    judge::Evaluation contest{.timing = judge::Timing{}};
    contest.shapes = {.each = {{.outcome = first}, {.outcome = second}}, .weighted_speedup = weighted};
    return margin_of(contest).outcome;
  };
  EXPECT_EQ(outcome(Outcome::Faster, Outcome::Tie, std::nullopt), Outcome::Faster);
  EXPECT_EQ(outcome(Outcome::Faster, Outcome::Slower, std::nullopt), Outcome::Slower);
  EXPECT_EQ(outcome(Outcome::Faster, Outcome::Slower, 1.3), Outcome::Faster);
  EXPECT_EQ(outcome(Outcome::Faster, Outcome::Slower, 0.8), Outcome::Slower);
  EXPECT_EQ(outcome(Outcome::Tie, Outcome::Tie, 1.3), Outcome::Tie);
}

TEST(Contest, SeveralShapesHaveOneTimeAndOneInterval) {
  const auto timed = [](double small_us, double large_us, double headline_us) {
    judge::Evaluation evaluation{.verdict = judge::Verdict::Correct,
                                 .timing = judge::Timing{.definition = judge::Definition::DeviceTime}};
    evaluation.timing->candidate.span.median = headline_us;
    evaluation.shapes = judge::summarise_shapes({{.candidate_us = small_us, .speedup = {1, 0.9, 1.1}},
                                                 {.candidate_us = large_us, .speedup = {4, 3.6, 4.4}}},
                                                {});
    return evaluation;
  };
  // The better kernel is weakest on the large shape, and the other on the small one.
  EXPECT_NEAR(ranking_time(timed(4, 100, 100)), 20, 1e-9);
  EXPECT_NEAR(ranking_time(timed(9, 100, 9)), 30, 1e-9);
  judge::Evaluation of_a_suite = timed(4, 100, 100);
  of_a_suite.suite = judge::SuiteTimes{.ranking_us = 52};
  EXPECT_EQ(ranking_time(of_a_suite), 52);

  const measure::Ratio speedup = margin_of(timed(4, 100, 100)).speedup;
  EXPECT_NEAR(speedup.low, 1.8, 1e-9);
  EXPECT_NEAR(speedup.high, 2.2, 1e-9);
}

}  // namespace
}  // namespace winnow::service
