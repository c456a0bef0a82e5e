#include "judge/stages/cpu_watch.hpp"

#include <gtest/gtest.h>

namespace winnow::judge {
namespace {

bool warns(int cores, std::initializer_list<const char*> loads) {
  CpuWatch watch(cores);
  for (const char* load : loads) watch.note(load);
  return watch.doubt() > 1;
}

TEST(CpuWatch, WarnsWhenOthersFillAQuarterOfTheCores) {
  EXPECT_FALSE(warns(2, {"9.0 9.0 9.0 1/80 7", "9.0 9.0 9.0 2/80 7"}));
  EXPECT_TRUE(warns(2, {"0.0 0.0 0.0 3/80 7", "0.0 0.0 0.0 4/80 7"}));
  EXPECT_FALSE(warns(64, {"0.0 0.0 0.0 6/80 7"}));
  EXPECT_FALSE(warns(2, {"", "a b c d"}));
}

}  // namespace
}  // namespace winnow::judge
