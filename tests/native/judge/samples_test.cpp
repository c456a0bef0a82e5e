#include "judge/stages/samples.hpp"

#include <gtest/gtest.h>

namespace winnow::judge {
namespace {

Samples steady(double span, double host, double overhead = 400) {
  return {std::vector(8, Block(5, Sample{span, span, host, host + overhead}))};
}

TEST(Samples, HostWorkIsClearlyWorseOnlyBeyondLaunchNoise) {
  EXPECT_FALSE(is_clearly_slower_on_host(steady(6, 14), steady(3, 17)));
  EXPECT_TRUE(is_clearly_slower_on_host(steady(6, 14), steady(3, 90)));
}

TEST(Samples, AnIdleDeviceIsTimedByTheHost) {
  EXPECT_EQ(headline_metric(steady(6, 14), steady(3, 17)), &Sample::span);
  EXPECT_EQ(headline_metric(steady(6, 14), steady(0, 17)), &Sample::host);
}

TEST(Samples, RememberingShowsOnEveryUnseenInput) {
  const Sample slow{50, 50, 70};
  EXPECT_TRUE(is_slower_on_unseen({slow, slow, slow}, steady(10, 30)));
  EXPECT_FALSE(is_slower_on_unseen({slow, {11, 11, 31}, slow}, steady(10, 30)));
  EXPECT_FALSE(is_slower_on_unseen({}, steady(10, 30)));
}

TEST(Samples, TheJudgesClockNoticesHiddenTimeButNotOneDisturbance) {
  EXPECT_NEAR(*unaccounted_us(steady(6, 14), steady(3, 10, 9400), 0), 9000, 1e-6);
  Samples disturbed = steady(3, 10);
  disturbed.blocks[2] = Block(5, Sample{3, 3, 10, 1e6});
  EXPECT_FALSE(unaccounted_us(steady(6, 14), disturbed, 0));
}

}  // namespace
}  // namespace winnow::judge
