#include "export/targets.hpp"

#include <gmock/gmock.h>

#include "base/errors.hpp"

namespace winnow::exporting {
namespace {

using testing::ElementsAre;
using testing::IsEmpty;

TEST(Targets, ReadsEachSpellingOfAnArchitecture) {
  EXPECT_THAT(parse_architectures({"sm_90a, 80", "8.6", "10.0", "sm_120", "90"}),
              ElementsAre(80, 86, 90, 100, 120));
  for (const char* word : {"", "9", "sm_", "hopper", "90,", "1.2.0", "-90", "20", "9000"})
    EXPECT_THROW(parse_architectures({word}), base::UsageError) << word;
}

TEST(Targets, ADefaultNameIsAlwaysValid) {
  EXPECT_EQ(default_package_name("26_GELU_"), "gelu_kernel");
  EXPECT_EQ(default_package_name("transformer_h_0_mlp"), "transformer_h_0_mlp_kernel");
  for (const std::string stem : {"", "12", "é", "a b-c", "__init__"})
    EXPECT_NO_THROW(validate_package_name(default_package_name(stem))) << stem;
  for (const char* name : {"", "1a", "_a", "a_", "a.b", "a/b", "a\"", "class", "aten"})
    EXPECT_THROW(validate_package_name(name), base::UsageError) << name;
}

TEST(Targets, OnlyWhatTheFlagsAllowIsNeeded) {
  const std::vector<std::string> features{"fpu", "sse4_1", "avx2", "avx512f", "hypervisor", "smep"};
  EXPECT_THAT(needed_features({"-O3", "-mtune=native"}, features), IsEmpty());
  EXPECT_THAT(needed_features({"-mavx2", "-msse4.1"}, features), ElementsAre("avx2", "sse4_1"));
  EXPECT_THAT(needed_features({"-march=native"}, features), ElementsAre("avx2", "avx512f", "sse4_1"));
}

}  // namespace
}  // namespace winnow::exporting
