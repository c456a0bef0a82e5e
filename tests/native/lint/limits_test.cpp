#include <fmt/core.h>

#include <random>

#include "lint/rules/rules.hpp"
#include "marked_source.hpp"

namespace winnow::lint {
namespace {

std::string repeated(const std::string& text, int times) {
  std::string result;
  for (int i = 0; i < times; ++i) result += text;
  return result;
}

// Lines in which {0} counts from 0, and {1} is the next number.
std::string chain(const char* line, int length) {
  std::string result;
  for (int i = 0; i < length; ++i) result += fmt::format(fmt::runtime(line), i, i + 1);
  return result;
}

void expect_cut_short(const std::string& candidate) {
  const Findings findings = check(candidate);
  EXPECT_TRUE(has_code(findings, Code::NotFullyChecked)) << render(findings);
  EXPECT_FALSE(has_error(findings));
}

TEST(Limits, DeepNestingIsLeftOutWithANote) {
  expect_cut_short(candidate_with(kernel_with(repeated("{", 20'000) + repeated("}", 20'000))));
  expect_cut_short(candidate_with(kernel_with("n = " + repeated("n + ", 5'000) + "1;")));
  expect_cut_short(
      candidate_with("\n#define F(x) x\n" + kernel_with(repeated("F(", 5'000) + repeated(")", 5'000))));
  expect_cut_short("x = " + repeated("x + ", 400) + "1");
}

TEST(Limits, WhatPythonCannotCompileIsASyntaxError) {
  EXPECT_TRUE(has_code(check("x = " + repeated("(", 50'000) + repeated(")", 50'000)), Code::SyntaxError));
  EXPECT_TRUE(has_code(check("x = " + repeated("-", 50'000) + "1"), Code::SyntaxError));
}

TEST(Limits, ExponentialGrowthIsCutShort) {
  expect_cut_short("s = 'void f() { g(); }'\n" + repeated("s = s + s\n", 60) + "load_inline(s)");
  expect_cut_short(candidate_with(chain("\n#define M{0} M{1} M{1}", 30) + kernel_with("M0;")));
  expect_cut_short(
      candidate_with(chain("__device__ void f{0}() {{ f{1}(); f{1}(); }}\n", 40) + kernel_with("f0();")));
  expect_cut_short(
      candidate_with(chain("__device__ void f{0}() {{ f{1}(); }}\n", 2'000) + kernel_with("f0();")));
}

TEST(Limits, LongCodeIsCheckedToItsEnd) {
  expect_marked(
      "divergent_barrier",
      candidate_with(kernel_with("int v0 = tid;\n" + chain("int v{1} = 0; if (v{0}) v{1} = n;\n", 3'000) +
                                 "if (v3000) __syncthreads();  // @divergent_barrier")));
}

TEST(Limits, RepeatedFindingsAreCounted) {
  const Findings findings = check("import torch\n" + repeated("torch.equal = None\n", 50));
  EXPECT_EQ(lines_of(findings, "patches_judge", Severity::Error).size(), 20U);
  EXPECT_THAT(render(findings), testing::HasSubstr("(and 30 more)"));
}

TEST(Limits, DamagedCudaGivesFindingsOnlyOnItsOwnLines) {
  const std::string sound =
      "#define EACH(i, ...) for (int i = threadIdx.x; i < __VA_ARGS__; ++i)\n#if A\n" +
      kernel_with(
          "auto f = [&](int& v) { v = max(x[v * n], 1.f); };\nswitch (n) { case 1: break; }\n"
          "EACH(j, n) { f(j); __syncthreads(); asm(R\"(a)\" : \"=r\"(n)); } /* c */") +
      "#endif\n";
  std::mt19937 random(1);
  int with_findings = 0;
  for (int round = 0; round < 300; ++round) {
    std::string text = sound;
    for (int edit = 0; edit < 3; ++edit) {
      const std::size_t at = random() % text.size();
      const std::size_t length = random() % 6;
      text.replace(at, length, sound.substr(random() % sound.size(), 2));
    }
    std::vector<LocatedText> sources(1);
    sources[0].append(text, 42);
    const NativeCode code(sources);
    Findings findings;
    check_barriers(code, findings);
    check_dropped_nan(code, nullptr, findings);
    check_index_width(code, nullptr, findings);
    for (const Finding& finding : findings) ASSERT_EQ(finding.line, 42) << text;
    with_findings += static_cast<int>(!findings.empty());
  }
  EXPECT_GT(with_findings, 100);
}

}  // namespace
}  // namespace winnow::lint
