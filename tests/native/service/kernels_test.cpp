#include <gmock/gmock.h>

#include <random>

#include "base/source_text.hpp"
#include "service/kernel_tracker.hpp"
#include "service/own_kernels.hpp"
#include "service/variants.hpp"

namespace winnow::service {
namespace {

std::string edited(const char* arguments) {
  Kernels kernels{{"k1", 0, "a = 1\nb = 1\n"}};
  OwnKernels shelf(kernels, nullptr);
  Origin origin;
  const auto source = kernel_from_arguments(shelf, {.arguments = Json::parse(arguments)}, origin);
  return source ? source->text : source.error().message;
}

TEST(Edits, ApplyInOrderAndOnlyWhereTheyAreUnambiguous) {
  EXPECT_EQ(edited(R"({"kernel_id": "k1", "kernel_code": "",
                       "edits": [{"old": "a = 1", "new": "a = 2"}, {"old": "1", "new": "3"}]})"),
            "a = 2\nb = 3\n");
  EXPECT_THAT(edited(R"({"kernel_id": "k1", "edits": [{"old": "1", "new": ""}]})"),
              testing::HasSubstr("more than once"));
  EXPECT_THAT(edited(R"({"kernel_id": "k1", "edits": [{"old": "", "new": ""}]})"),
              testing::HasSubstr("does not occur"));
}

TEST(Kernels, OverTheSizeLimitAreRefused) {
  const auto code = edited_source(std::string(base::kMaxSourceBytes + 1, '#'), Json::array(), {});
  EXPECT_THAT(code.error().message, testing::HasSubstr("4.00 MiB"));
}

std::string with_n(const std::string& code, const Json& value = 8) {
  const auto variants = make_variants(code, {{"N", Json::array({value})}});
  return variants ? variants->at(0).code : "refused";
}

TEST(Variants, RewriteEveryFormOfDefinitionAndNothingElse) {
  const std::vector<std::pair<std::string, std::string>> cases{
      {"#define N (2 * 2) // rows\nx[N] = NN;", "#define N 8 // rows\nx[N] = NN;"},
      {R"(s = "#define N 4\nint y;")", R"(s = "#define N 8\nint y;")"},
      {"static constexpr int M = N, N = f(1, 2);", "static constexpr int M = N, N = 8;"},
      {"void f() { const int N=4; }", "void f() { const int N=8; }"},
      {"N = 16 // 4  # rows\ns = f'#define N {N}'", "N = 8  # rows\ns = f'#define N 8'"},
      {"    N: tl.constexpr = 4,\n", "    N: tl.constexpr = 8,\n"},
      {"N = 'a,b'\n", "N = 8\n"},
      {"N == 4", "refused"},
      {"int N = x.size(0);", "refused"},
      {"#define N(x) x", "refused"},
      {"N = (1 +\n  2)", "refused"},
  };
  for (const auto& [code, expected] : cases) EXPECT_EQ(with_n(code), expected);
  EXPECT_EQ(with_n("N = False\nconst bool N = 0;", true), "N = True\nconst bool N = true;");
  EXPECT_EQ(with_n("#define N float", "double"), "#define N double");
  EXPECT_EQ(with_n("N = 1", "2\nimport os"), "refused");
}

TEST(Variants, CoverEveryCombinationUpToTheLimit) {
  const Json eight{1, 2, 3, 4, 5, 6, 7, 8};
  const std::string code = "A = 0\nB = 0\nC = 0";
  EXPECT_EQ(make_variants(code, {{"A", eight}, {"B", eight}})->at(10).code, "A = 2\nB = 3\nC = 0");
  EXPECT_THAT(make_variants(code, {{"A", eight}, {"B", eight}, {"C", {1, 2}}}).error().message,
              testing::HasSubstr("limit of 64"));
}

TEST(Variants, KeepConstantsThatShareAKeyTogether) {
  const std::string code = "A = 0\nB = 0\nC = 0";
  const auto variants = make_variants(code, {{"A/C", Json::array({"1/true", "2/tl.int8"})}, {"B", {5, 6}}});
  ASSERT_EQ(variants->size(), 4U);
  EXPECT_EQ(variants->front().code, "A = 1\nB = 5\nC = True");
  EXPECT_EQ(variants->back().constants, (Json{{"A", 2}, {"C", "tl.int8"}, {"B", 6}}));
  const auto refusal = [&](const Json& constants) { return make_variants(code, constants).error().message; };
  for (const Json& value : {Json("1"), Json(1), Json("1/"), Json("1/2/3")})
    EXPECT_THAT(refusal({{"A/B", Json::array({value})}}), testing::HasSubstr("needs 2 parts"));
  EXPECT_EQ(refusal({{"A/B", Json::array({"1/2"})}, {"B", {1, 2}}}), "B is named twice");
  for (const char* key : {"A/", "/B", "A,B", "A / B"})
    EXPECT_THAT(refusal({{key, Json::array({"1/2"})}}), testing::HasSubstr("is not a name"));
  EXPECT_EQ(refusal({{"A/B", Json::array({"1/2", ""})}}), "a value of A/B is empty");
  EXPECT_EQ(make_variants(code, {{"A/B", Json::array({"1/2", "3/4", "1/2"})}})->size(), 2U);
  EXPECT_THAT(refusal({{"A/D", Json::array({"1/2"})}}), testing::HasSubstr("does not define D"));
}

TEST(Variants, NeverChangeTheLinesOfArbitraryText) {
  const std::vector<std::string> pieces{"N", " ", "=",  "\n", "#define ", "const ", "(",
                                        ")", ";", "\"", "4",  ":",        "//"};
  std::mt19937 random(2);
  for (int round = 0; round < 3000; ++round) {
    std::string code = "N = 1\n";
    for (int i = 0; i < 12; ++i) code += pieces[random() % pieces.size()];
    const std::string variant = with_n(code);
    EXPECT_EQ(std::count(variant.begin(), variant.end(), '\n'), std::count(code.begin(), code.end(), '\n'))
        << code;
  }
}

}  // namespace
}  // namespace winnow::service
