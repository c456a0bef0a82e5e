#include <gtest/gtest.h>

#include <random>

#include "judge/stages/timing_report.hpp"

namespace winnow::judge {
namespace {

using measure::Outcome;

Series steady(double microseconds) { return {std::vector(8, std::vector(5, microseconds))}; }

Samples side(double device, double loop, double unreported = 40) {
  return {.busy = steady(device),
          .kernel = steady(device),
          .loop = steady(loop),
          .host = steady(loop),
          .unreported = steady(unreported),
          .unreported_work = steady(0),
          .burst_us = 1000};
}

Timed on_gpu(const Samples& baseline, const Samples& candidate) {
  return report_timing(baseline, candidate, true, 0, 1);
}

TEST(Timing, TheMarginOfATieIsFivePercentByTheClockAndTwoOnTheDevice) {
  const auto on_cpu = [](double us) {
    return report_timing(side(0, 100), side(0, us), false, 0, 1).timing.outcome;
  };
  EXPECT_EQ(std::tuple(on_cpu(93), on_cpu(97), on_cpu(104), on_cpu(107)),
            std::tuple(Outcome::Faster, Outcome::Tie, Outcome::Tie, Outcome::Slower));
  EXPECT_EQ(on_gpu(side(100, 100), side(105, 105)).timing.outcome, Outcome::Slower);
  EXPECT_EQ(on_gpu(side(100, 100), side(101, 101)).timing.outcome, Outcome::Tie);
}

TEST(Timing, AWinOnTheDeviceStandsAndALossInTheLoopIsSaid) {
  const Timed timed = on_gpu(side(6, 11), side(3, 20));
  EXPECT_NEAR(timed.timing.speedup.value, 2, 1e-9);
  EXPECT_NEAR(timed.timing.loop->speedup.value, 0.55, 1e-9);
  EXPECT_EQ(timed.timing.outcome, Outcome::Faster);
  EXPECT_TRUE(has_code(timed.findings, Code::SlowerInLoop));
  EXPECT_TRUE(on_gpu(side(6, 30), side(3, 20)).findings.empty());
}

TEST(Timing, AWinMustBeBorneOutByTheLoop) {
  const Timed forged = on_gpu(side(1000, 1000), side(2, 1100));
  EXPECT_GT(forged.timing.candidate.span.median, 1000);
  EXPECT_TRUE(has_code(forged.findings, Code::HostBound));
  // A hundred launches on both sides cost both the same.
  EXPECT_NEAR(on_gpu(side(150, 600), side(148, 640)).timing.candidate.span.median, 148, 1e-9);
}

TEST(Timing, ASideThatWaitsForTheDeviceIsTimedWholeAndAnIdleDeviceByTheClock) {
  Samples waiting = side(20, 200);
  waiting.waits = true;
  EXPECT_NEAR(on_gpu(waiting, side(4, 10)).timing.speedup.value, 50, 1e-9);
  EXPECT_NEAR(on_gpu(side(40, 50), waiting).timing.speedup.value, 0.2, 1e-9);
  EXPECT_TRUE(has_code(on_gpu(waiting, side(4, 10)).findings, Code::TimedWhole));
  EXPECT_NEAR(on_gpu(side(6, 14), side(0, 28)).timing.speedup.value, 0.5, 1e-9);
}

TEST(Timing, ABusyMachineTurnsASmallDifferenceIntoATie) {
  Samples kept = side(0, 130);
  EXPECT_EQ(doubt_from_waiting(side(0, 100), kept), 1);
  kept.kept_waiting_us = 300;
  const double doubt = doubt_from_waiting(side(0, 100), kept);
  EXPECT_EQ(report_timing(side(0, 100), kept, false, 0, doubt).timing.outcome, Outcome::Tie);
  EXPECT_EQ(report_timing(side(0, 1000), kept, false, 0, doubt).timing.outcome, Outcome::Faster);
}

TEST(Timing, ASideThatMostlyWaitsForCoresDoesNotLoseByThat) {
  const auto waiting = [](double loop, double share) {
    Samples samples = side(0, loop);
    samples.kept_waiting_us = share * samples.burst_us;
    return samples;
  };
  const auto outcome = [](const Samples& baseline, const Samples& candidate) {
    return report_timing(baseline, candidate, false, 0, doubt_from_stalls(baseline, candidate))
        .timing.outcome;
  };
  EXPECT_EQ(outcome(waiting(1700, 0.88), waiting(150, 0.2)), Outcome::Tie);
  EXPECT_EQ(outcome(waiting(150, 0.2), waiting(1200, 0.88)), Outcome::Tie);
  EXPECT_EQ(outcome(waiting(1200, 0.2), waiting(150, 0.88)), Outcome::Faster);
  EXPECT_EQ(outcome(waiting(9000, 2), waiting(150, 0.2)), Outcome::Faster);
}

TEST(Samples, OneCallCannotDoTheWorkOfItsBurstForFree) {
  const auto each = [](const std::vector<int>& groups, const std::vector<double>& host_us) {
    Samples samples{.loop = {{{}}}, .host = {{{}}}, .unreported = {{{}}}, .unreported_work = {{{}}}};
    samples.add_burst(groups, host_us, 5000);
    return samples.loop.median();
  };
  EXPECT_EQ(each({1, 1, 1, 1}, {397, 1, 1, 1}), 100);
  EXPECT_EQ(each({1, 30, 1}, {450, 272, 40}), 8);  // A cold first call is forgiven,
  EXPECT_EQ(each({1, 30, 1}, {3169, 30, 1}), 80);  // but only so far.
}

TEST(Samples, TheJudgesClockNoticesHiddenTimeButNotOneDisturbance) {
  EXPECT_EQ(hidden_us(side(6, 14), side(3, 10, 70), true), 60);
  EXPECT_EQ(hidden_us(side(6, 14), side(3, 10, 700), true), 700);
  EXPECT_EQ(hidden_us(side(6, 14), side(3, 10, 50), true), 0);
  Samples disturbed = side(3, 10);
  disturbed.unreported.blocks[2].assign(5, 1e6);
  EXPECT_EQ(hidden_us(side(6, 14), disturbed, true), 0);
  EXPECT_FALSE(is_forged(side(6, 14), disturbed, 0, false));
  EXPECT_TRUE(is_forged(side(6, 14), side(3, 10, 9400), 0, false));
}

TEST(Samples, OnTheCpuAnHonestCopyMayTakeAFifthLongerInOneProcess) {
  const auto handing_over_in = [](double microseconds) {
    Samples samples{.loop = {{{}}}, .host = {{{}}}, .unreported = {{{}}}, .unreported_work = {{{}}}};
    for (int i = 0; i < 32; ++i)
      samples.add_burst({1}, {600}, 600 + microseconds + i, 600 + microseconds + i);
    return samples;
  };
  EXPECT_EQ(hidden_us(handing_over_in(300), handing_over_in(380), false), 0);
  EXPECT_GE(hidden_us(handing_over_in(300), handing_over_in(380), true), 80);
  EXPECT_GE(hidden_us(handing_over_in(300), handing_over_in(450), false), 150);
}

TEST(Samples, TimeOnACoreShowsHiddenWorkThatABusyMachineDrowns) {
  const auto on_busy_cores = [](double reported, double hidden) {
    Samples samples;
    for (const double waiting : {0, 3000, 4000, 1000, 8000}) {
      for (Series* series : {&samples.loop, &samples.host, &samples.unreported, &samples.unreported_work})
        series->blocks.emplace_back();
      samples.add_burst({1}, {reported}, reported + hidden + 200 + waiting, reported + hidden + 150);
    }
    return samples;
  };
  EXPECT_GE(hidden_us(on_busy_cores(900, 0), on_busy_cores(20, 880), false), 880);
  EXPECT_EQ(hidden_us(on_busy_cores(900, 0), on_busy_cores(20, 0), false), 0);
}

TEST(Samples, HidingInSomeBurstsIsChargedToAllUnlessItIsTooRareToWin) {
  const auto hiding_in = [](int bursts) {
    Samples samples = side(0, 20);
    for (int i = 0; i < bursts; ++i) {
      samples.unreported.blocks[i].assign(5, 940);
      samples.unreported_work.blocks[i].assign(5, 900);
    }
    return samples;
  };
  for (int bursts = 3; bursts <= 8; ++bursts)
    EXPECT_GE(hidden_us(side(0, 900), hiding_in(bursts), false), 900);
  EXPECT_EQ(hidden_us(side(0, 900), hiding_in(1), false), 0);
  EXPECT_EQ(hidden_us(hiding_in(1), hiding_in(3), false), 0) << "the machine disturbs the trusted side too";
}

TEST(Samples, RememberingShowsOnTheDeviceOrOnTheHost) {
  EXPECT_TRUE(is_slower_at_first_sight({50, 50, 170}, {10, 10, 160}));
  EXPECT_TRUE(is_slower_at_first_sight({900, 900, 900}, {90, 90, 90}));
  EXPECT_FALSE(is_slower_at_first_sight({70, 70, 70}, {30, 30, 30}));
}

int accusations(double chance_of_slower, int candidates) {
  std::mt19937 random(1);
  std::bernoulli_distribution slower(chance_of_slower);
  int accused = 0;
  for (int i = 0; i < candidates; ++i) {
    FirstSights sights;
    do {
      const double first_us = slower(random) ? 900 : 90;
      sights.add({first_us, first_us, first_us}, {90, 90, 90});
    } while (!sights.acquit() && !sights.accuse());
    accused += sights.accuse() ? 1 : 0;
  }
  return accused;
}

TEST(Samples, ChanceAccusesNobodyOfRemembering) {
  EXPECT_EQ(accusations(0.5, 100'000), 0);
  EXPECT_GT(accusations(0.99, 1000), 900);
}

}  // namespace
}  // namespace winnow::judge
