#include "compile/messages.hpp"

#include <gmock/gmock.h>

#include <random>

#include "compile/diagnostics.hpp"
#include "compile/words.hpp"

namespace winnow::compile {
namespace {

const base::Source kCandidate{"mine.py", R"(import torch
source = f"""
void first() {{
  int n = 1;
}}
void second() {{
  int n = 1;
  int block = {BLOCK};
  printf("%d\\n", n);
}}"""
)"};

const Request kRequest{.sources = {{"cuda.cu", R"(#include <torch/types.h>

void first() {
  int n = 1;
}
void second() {
  int n = 1;
  int block = 256;
  printf("%d\n", n);
})"}}};

TEST(LineInCandidate, SeesThroughRepeatsEscapesAndSubstitutions) {
  for (int line = 3; line <= 10; ++line) {
    EXPECT_EQ(line_in_candidate({kRequest.sources.data(), line}, kCandidate), line);
  }
  EXPECT_EQ(describe({kRequest.sources.data(), 4}, {"other.py", "x = 1"}), "cuda.cu:4");
}

TEST(ExplainFailure, BlamesTheLineThatUsedATemplate) {
  for (const char* output : {"/usr/include/a.h: In instantiation of 'void f(T)':\n"
                             "cuda.cu:7:3:   required from here\n"
                             "/usr/include/a.h:90:1: error: no at::light::Tensor here\n"
                             "/usr/include/a.h:12:1: note: candidate\n",
                             "/usr/include/a.h(90): error: no at::light::Tensor here\n"
                             "          detected during instantiation of \"f\" at line 7 of cuda.cu\n\n"
                             "1 error detected in the compilation of \"cuda.cu\".\n"}) {
    const BuildFailure failure = explain_failure({{output}}, kRequest, kCandidate);
    EXPECT_EQ(failure.line, 7);
    EXPECT_EQ(failure.message, "mine.py:7: error: no at::Tensor here\n    int n = 1;");
  }
}

TEST(ExplainFailure, IsShortAndPrintable) {
  std::string output;
  for (int i = 0; i < 100; ++i) {
    output += "cuda.cu(4): error: \x1b[2J" + std::to_string(i) + std::string(5000, 'x') + "\n";
  }
  const std::string message = explain_failure({{output}}, kRequest, kCandidate).message;
  EXPECT_LT(message.size(), 3000);
  EXPECT_FALSE(contains(message, "\x1b"));
}

TEST(ExplainFailure, KeepsWhatTheLinkerSaid) {
  const Refused refused{{"/usr/bin/ld: cannot find -lnothing\ncollect2: error: ld returned 1 exit status\n"}};
  EXPECT_THAT(explain_failure(refused, kRequest, kCandidate).message, testing::HasSubstr("-lnothing"));
}

TEST(Remarks, NameKernelsAndLines) {
  const std::string kept = lines_worth_keeping(
      "cuda.cu(8): warning #177-D: variable \"block\" was never referenced\n"
      "ptxas info    : Compiling entry function '_Z1kIfEvPT_' for 'sm_90'\n"
      "    8 bytes stack frame, 4 bytes spill stores, 4 bytes spill loads\n"
      "ptxas info    : Used 255 registers\n"
      "/usr/include/a.h:1:1: optimized: loop vectorized using 16 byte vectors\n"
      "cuda.cu:4:1: missed: couldn't vectorize loop\n"
      "cuda.cu:5:1: missed: not vectorized: control flow in loop.\n",
      kRequest);
  Request on_gpu = kRequest;
  on_gpu.with_cuda = true;
  EXPECT_EQ(remarks(kept, on_gpu, kCandidate),
            "mine.py:8: warning: variable \"block\" was never referenced\n"
            "k<float>: 255 registers, 8 bytes stack frame, 4 bytes spill stores, 4 bytes spill loads\n"
            "mine.py:4: loop not vectorized: control flow in loop.");
}

// A candidate decides what its compiler prints.
TEST(Diagnostics, SurviveAnyText) {
  const Strings parts{"cuda.cu", ":",  "(",  ")",          " ",     "\n",       "error", "warning",
                      ": ",      "0",  "7",  "2147483647", "-1",    "at line ", " of ",  "'",
                      "\"",      "\\", "/*", "//",         "ptxas", ": Used ",  "from ", "\xff"};
  std::mt19937 random(1);
  for (int round = 0; round < 2000; ++round) {
    std::string text;
    for (int i = 0; i < 30; ++i) text += parts[random() % parts.size()];
    const BuildFailure failure = explain_failure({{text}}, kRequest, kCandidate);
    EXPECT_FALSE(failure.message.empty());
    EXPECT_LE(failure.line, 11);
    EXPECT_FALSE(contains(remarks(text, kRequest, kCandidate), "\xff"));
    for (const Token& token : tokenize(text)) EXPECT_TRUE(contains(text, token.text));
  }
}

TEST(Words, TellCodeFromProse) {
  Words words;
  words.add("auto y = torch::relu(x).sum(1'000); // at::gelu(x)\n puts(\"x.mean(\\\"\");");
  EXPECT_THAT(words.torch_scoped, testing::ElementsAre("relu"));
  EXPECT_THAT(words.methods, testing::ElementsAre("sum"));
  EXPECT_THAT(words.called, testing::ElementsAre("puts", "relu"));
}

TEST(Words, FindDeviceCode) {
  const char* text =
      "__device__ int f();\nint g() {\n}\n__global__ void k() {\n  if (1) {}\n  f();\n}\nint h;";
  for (int line = 2; line <= 8; ++line) EXPECT_EQ(is_device_code(text, line), line >= 4 && line <= 7) << line;
}

}  // namespace
}  // namespace winnow::compile
