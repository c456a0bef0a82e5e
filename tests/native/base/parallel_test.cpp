#include "base/parallel.hpp"

#include <gmock/gmock.h>

#include <latch>

#include "base/cancel.hpp"
#include "base/errors.hpp"

namespace winnow::base {
namespace {

TEST(ForEachInParallel, GivesOutEachIndexOnce) {
  std::vector<int> calls(1000);
  for_each_in_parallel(calls.size(), 4, [&](std::size_t i) { ++calls[i]; });
  EXPECT_THAT(calls, testing::Each(1));
}

TEST(ForEachInParallel, StartsNothingAfterAnExceptionAndRethrowsIt) {
  int calls = 0;
  const auto fail = [&](std::size_t) {
    ++calls;
    throw UsageError("no");
  };
  EXPECT_THROW(for_each_in_parallel(10, 1, fail), UsageError);
  EXPECT_EQ(calls, 1);
}

TEST(ForEachInParallel, TheCallersTokenCancelsWorkThatRunsSideBySide) {
  std::stop_source stop;
  const CancelScope scope(stop.get_token());
  std::latch all_running(3);
  const auto work = [&](std::size_t) {
    all_running.arrive_and_wait();
    stop.request_stop();
    throw_if_cancelled();
  };
  EXPECT_THROW(for_each_in_parallel(3, 3, work), Cancelled);
}

}  // namespace
}  // namespace winnow::base
