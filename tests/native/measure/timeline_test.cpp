#include "measure/timeline.hpp"

#include <gtest/gtest.h>

namespace winnow::measure {
namespace {

Traced ran(const char* name, std::uint64_t start_us, std::uint64_t end_us, int stream = 7) {
  return {start_us * 1000, end_us * 1000, {.name = name, .stream = stream}};
}

TEST(Timeline, DeviceTimeIsTheUnionOverAllStreamsWithoutTheTimersOwnWork) {
  const auto call =
      read_timeline({ran("winnow_copy", 90, 95), ran("restore", 0, 5), ran(kBeginKernel, 10, 40),
                     ran("a", 50, 53), ran("b", 60, 70, 8), ran("c", 61, 62)},
                    {.timed = true, .list_activities = true, .restored = true}, 1);
  ASSERT_TRUE(call);
  EXPECT_EQ(call->busy_us, 13);
  EXPECT_EQ(call->kernel_us, 14);
  ASSERT_EQ(call->activities.size(), 3);
  EXPECT_EQ(call->activities[1].start_us, 10);
  EXPECT_TRUE(call->other_streams);
}

TEST(Timeline, AKernelCannotHideBehindTheTimersNames) {
  const auto call =
      read_timeline({ran(kBeginKernel, 0, 1), ran("winnow_copy", 2, 30), ran(kBeginKernel, 30, 31),
                     ran(kReturnKernel, 31, 42), ran("winnow_copy", 50, 51)},
                    {.timed = true}, 1);
  EXPECT_EQ(call->busy_us, 40);
}

TEST(Timeline, WorkBeforeTheMarkCountsAndACopyToTheHostIsAWait) {
  const auto call = read_timeline({ran("early", 0, 20), ran(kBeginKernel, 30, 31), ran(kCopyToHost, 40, 42)},
                                  {.timed = true}, 0);
  EXPECT_EQ(call->busy_us, 22);
  EXPECT_TRUE(call->waits);
}

TEST(Timeline, LostRecordsGiveNoTime) {
  EXPECT_FALSE(read_timeline({ran("a", 0, 1)}, {}, 0));
  EXPECT_FALSE(read_timeline({ran(kBeginKernel, 0, 1), ran("a", 2, 3)}, {}, 1));
}

TEST(Timeline, WorkOnAnotherStreamMustLieBetweenTheHoldAndTheReturn) {
  const auto with_side_work = [](std::uint64_t start_us, std::uint64_t end_us) {
    return *read_timeline({ran(kBeginKernel, 0, 1), ran(kHoldKernel, 2, 100),
                           ran("side", start_us, end_us, 9), ran(kReturnKernel, 110, 111)},
                          {.hold_us = 98}, 0);
  };
  EXPECT_FALSE(with_side_work(101, 109).unjoined || with_side_work(101, 109).unordered);
  EXPECT_TRUE(with_side_work(101, 115).unjoined);
  EXPECT_TRUE(with_side_work(20, 30).unordered);
}

}  // namespace
}  // namespace winnow::measure
