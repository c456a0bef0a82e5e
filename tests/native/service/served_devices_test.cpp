#include "service/served_devices.hpp"

#include <gtest/gtest.h>

#include <map>

#include "base/errors.hpp"

namespace winnow::service {
namespace {

TEST(ServedDevices, CallsAtOnceAreSpreadEvenly) {
  ServedDevices devices({"cuda:0", "cuda:1", "cuda:2"});
  std::vector<std::shared_ptr<const std::string>> held;
  std::map<std::string, int> calls;
  for (const char* wanted : {"cuda:1", "cuda:1", "", "cuda", "", "cuda"})
    ++calls[*held.emplace_back(devices.take(wanted, "one problem"))];
  EXPECT_EQ(calls, (std::map<std::string, int>{{"cuda:0", 2}, {"cuda:1", 2}, {"cuda:2", 2}}));
}

TEST(ServedDevices, AProblemComesBackToItsIdleDevice) {
  ServedDevices devices({"cuda:0", "cuda:1", "cuda:2"});
  std::map<std::string, int> homes;
  for (int problem = 0; problem < 50; ++problem) {
    const std::string home = *devices.take("", std::to_string(problem));
    EXPECT_EQ(*devices.take("", std::to_string(problem)), home);
    ++homes[home];
  }
  EXPECT_EQ(homes.size(), 3);
}

TEST(ServedDevices, OneThatIsNotServedIsRefused) {
  ServedDevices devices({"cuda:10"});
  EXPECT_THROW(devices.take("cuda:1", ""), base::UsageError);
  EXPECT_THROW(devices.take("cpu", ""), base::UsageError);
}

}  // namespace
}  // namespace winnow::service
