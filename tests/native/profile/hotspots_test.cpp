#include "profile/hotspots.hpp"

#include <gtest/gtest.h>

#include "base/json.hpp"

namespace winnow::profile {
namespace {

Json module_with_one_call(const char* name, const char* kind, double us, int bytes, int flops) {
  const Json call{{"us", us},      {"bytes", bytes},        {"output_bytes", 0},
                  {"elements", 0}, {"matrix_flops", flops}, {"dtype", "float32"}};
  return {{"name", name}, {"kind", kind}, {"calls", Json::array({call})}};
}

TEST(Hotspots, TheMostTimeToGainComesFirst) {
  const measure::Ceilings ceilings{.launch_us = 1, .copy_gb_s = 1, .read_gb_s = 1, .fp32_gflops = 10};
  const Json rows = rank_modules({module_with_one_call("head", "Linear", 100, 1000, 900'000),
                                  module_with_one_call("h.0.act", "Gelu", 20, 5000, 0),
                                  module_with_one_call("h.10.act", "Gelu", 30, 5000, 0),
                                  module_with_one_call("h.11.act", "Relu", 2, 0, 0)},
                                 ceilings);
  ASSERT_EQ(rows.size(), 3);
  EXPECT_EQ(rows[0]["pattern"], "h.*.act");
  EXPECT_EQ(rows[0]["names"], Json::array({"h.0.act", "h.10.act"}));
  EXPECT_DOUBLE_EQ(rows[0]["headroom_us"], 40);
  EXPECT_EQ(rows[0]["bound"], "memory");
  EXPECT_DOUBLE_EQ(rows[1]["sol"], 0.9);
  EXPECT_EQ(rows[1]["bound"], "compute");
  EXPECT_EQ(rows[2]["pattern"], "h.11.act");
  EXPECT_EQ(rows[2]["bound"], "launch");
}

}  // namespace
}  // namespace winnow::profile
