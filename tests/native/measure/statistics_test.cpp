#include "measure/statistics.hpp"

#include <gtest/gtest.h>

#include <cmath>
#include <random>

#include "measure/stopping.hpp"

namespace winnow::measure {
namespace {

// Blocks with noise, a drift that both sides share, and now and then a disturbance.
struct NoisyBench {
  std::mt19937 random;
  double noise;
  std::vector<double> baseline;
  std::vector<double> candidate;

  void add_pair(double speedup) {
    const double drift = 1 + 0.02 * static_cast<double>(baseline.size());
    const auto block = [&] {
      return drift * std::lognormal_distribution(0.0, noise)(random) * (random() % 25 == 0 ? 3 : 1);
    };
    baseline.push_back(block() * speedup);
    candidate.push_back(block());
  }
};

Outcome run_to_the_end(unsigned seed, double speedup, double noise) {
  NoisyBench bench{std::mt19937(seed), noise};
  const StoppingRule rule = StoppingRule::for_gpu();
  while (true) {
    bench.add_pair(speedup);
    const std::size_t pairs = bench.baseline.size();
    if (pairs < StoppingRule::kLeastPairs) continue;
    const Ratio ratio = paired_ratio(bench.baseline, bench.candidate);
    if (rule.enough(pairs, ratio, 0.03 * static_cast<double>(pairs))) return classify(ratio, rule.margin);
  }
}

TEST(Statistics, Summary) {
  const Summary summary = summarise({4, 1, 3, 8});
  EXPECT_EQ(summary.mean, 4);
  EXPECT_EQ(summary.median, 3.5);
  EXPECT_DOUBLE_EQ(summary.std, std::sqrt(26.0 / 3));
}

TEST(Statistics, TheIntervalOfThreePairsIsStudents) {
  const Ratio ratio = paired_ratio({std::exp(1), std::exp(2), std::exp(3)}, {1, 1, 1});
  EXPECT_NEAR(std::log(ratio.value), 2, 1e-12);
  EXPECT_NEAR(std::log(ratio.high), 2 + 4.303 / std::sqrt(3), 1e-9);
}

TEST(Statistics, TheIntervalCoversTheTruthAboutAsOftenAsItSays) {
  int covered = 0;
  for (unsigned seed = 0; seed < 1000; ++seed) {
    NoisyBench bench{std::mt19937(seed), 0.05};
    for (int pair = 0; pair < 12; ++pair) bench.add_pair(1.5);
    const Ratio ratio = paired_ratio(bench.baseline, bench.candidate);
    covered += ratio.low < 1.5 && 1.5 < ratio.high ? 1 : 0;
  }
  EXPECT_GT(covered, 925);
  EXPECT_LT(covered, 985);
}

TEST(Stopping, NoiseIsNoSpeedupAndFivePercentIsSeen) {
  int ties = 0;
  int slower = 0;
  for (unsigned seed = 0; seed < 100; ++seed) {
    ties += run_to_the_end(seed, 1, 0.1) == Outcome::Tie ? 1 : 0;
    slower += run_to_the_end(seed, 1 / 1.05, 0.02) == Outcome::Slower ? 1 : 0;
  }
  EXPECT_GE(ties, 98);
  EXPECT_GE(slower, 98);
}

TEST(Stopping, ATenthOfAMicrosecondIsATie) {
  const StoppingRule rule = StoppingRule::for_gpu();
  EXPECT_EQ(classify({1.14, 1.13, 1.15}, rule.margin_at(1.2)), Outcome::Tie);
  EXPECT_EQ(classify({1.05, 1.04, 1.06}, rule.margin_at(50)), Outcome::Faster);
}

TEST(Stopping, AClearAndSteadyOutcomeOnADeviceNeedsFourPairs) {
  const StoppingRule rule = StoppingRule::for_gpu();
  const Ratio twice{2, 1.985, 2.015};
  EXPECT_TRUE(rule.enough(4, twice, 0.1));
  EXPECT_FALSE(rule.enough(3, twice, 0.1));
  EXPECT_FALSE(rule.enough(4, {2, 1.9, 2.1}, 0.1));
  EXPECT_TRUE(rule.aiming_at(4).enough(4, {2, 1.94, 2.06}, 0.1));
  EXPECT_FALSE(rule.aiming_at(40).enough(4, {2, 1.94, 2.06}, 0.1));
  EXPECT_FALSE(rule.enough(4, {1.03, 1.026, 1.034}, 0.1));
  EXPECT_FALSE(StoppingRule::for_cpu().enough(4, twice, 0.1));
}

TEST(Stopping, ASlowReferenceGetsFewCalls) {
  EXPECT_EQ(calls_per_block(3.0, true), 1);
  EXPECT_EQ(calls_per_block(1e-3, false), 5);
  EXPECT_EQ(calls_per_block(1e-3, true), 3);
  EXPECT_TRUE(StoppingRule::for_gpu().enough(3, {100, 90, 110}, 9));
  EXPECT_FALSE(StoppingRule::for_gpu().enough(3, {1, 0.9, 1.1}, 1));
  EXPECT_TRUE(StoppingRule::for_gpu().aiming_at(2).enough(8, {1, 0.98, 1.02}, 0.1));
  EXPECT_FALSE(StoppingRule::for_gpu().aiming_at(200).enough(8, {1, 0.98, 1.02}, 0.1));
  EXPECT_FALSE(StoppingRule::for_cpu().enough(8, {1, 0.95, 1.05}, 0.1));
  EXPECT_TRUE(StoppingRule::for_cpu().enough(8, {1, 0.95, 1.05}, 0.1, 1.25));
  EXPECT_FALSE(StoppingRule::for_cpu().enough(8, {1, 0.8, 1.25}, 0.1, 1.25));
}

}  // namespace
}  // namespace winnow::measure
