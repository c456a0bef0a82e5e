#include "problem/source_file.hpp"

#include <gtest/gtest.h>

#include <random>

#include "base/text.hpp"

namespace winnow::problem {
namespace {

TEST(SourceText, AReplyKeepsItsCodeOnItsOwnLines) {
  EXPECT_EQ(make_source("f", "Here:\n```python\nclass ModelNew: pass\n```\n```\nclass Model: pass\n```").text,
            "\n\nclass ModelNew: pass\n");
  EXPECT_EQ(make_source("f", "1. Save:\n   ```py\n   class ModelNew:\n\n     pass\n   ```\n").text,
            "\n\nclass ModelNew:\n\n  pass\n");
  const std::string stray = "def f():\n    '''\n    ```\n    '''\nclass ModelNew: pass\n";
  EXPECT_EQ(make_source("f", stray).text, stray);
  const std::string plain = "'''\n```\nclass ModelNew: ...\n```\n'''\nclass ModelNew: pass\n";
  EXPECT_EQ(make_source("f", plain).text, plain);
}

TEST(SourceText, ModelsFenceTheirCodeInManyWays) {
  const std::string code = "import torch\nclass ModelNew:\n    s = \"it's\"";
  const std::string draft = "```python\nclass ModelNew: draft\n```";
  const std::vector<std::pair<std::string, std::string>> around{
      {"<think>I'd say: class ModelNew</think>\n", "\n"},
      {"<think>" + draft + "</think>", ""},
      {"<think>```python\nclass ModelNew: draft</think>```python\n", "\n```"},
      {"<answer>```python\n", "\n```</answer>"},
      {"<think>Hm.</think>\n<answer>\n", "\n</answer>"},
      {"```python\n", "\n```\n<answer>See above.</answer>"},
      {"Here's the code: ```python\n", "\n```"},
      {"### Code ```python\n", "```\nIt's fast."},
      {"", "\n```\nUse it so:\n```python\nModelNew()\n```"},
      {"~~~python\n", "\n~~~\nDone."},
      {"Kernel\n~~~~~~\nclass ModelNew is below, in ```\n```python\n", "\n```"},
      {draft + "\nBetter:\n```\n", ""}};
  for (const auto& [before, after] : around) {
    const std::string found = make_source("f", base::join({before, code, after}, "")).text;
    EXPECT_EQ(base::trim(found), code) << before << after;
    EXPECT_EQ(found.find(code), std::ranges::count(before, '\n')) << before << after;
  }
}

TEST(SourceText, ADraftAmongThoughtsIsNoAnswer) {
  EXPECT_EQ(make_source("f", "<think>\n```\nclass ModelNew: pass\n```\n</think>I give up.").text,
            "\n\n\n\nI give up.");
}

// Whatever stands in its strings and comments, Python stays as it is, bare or in a fence.
TEST(SourceText, MarksInsideCodeAreCode) {
  const std::array lines{"# </think> it's ```python\n",
                         "a = '</answer>'\n",
                         "b = \"\\\"```\"\n",
                         "'''\n    ```python\n    f()\n    ```\n'''\n",
                         "c = ~~~1\n",
                         "d = \"\"\"'\n</think>\"\"\"\n",
                         "e = '#' + \\\n    '<answer>'\n"};
  std::mt19937 random(1);
  for (int round = 0; round < 300; ++round) {
    std::string code;
    for (int i = 0; i < 6; ++i)
      code += i == round % 6 ? "class ModelNew: pass\n" : lines[random() % lines.size()];
    EXPECT_EQ(make_source("f", code).text, code);
    EXPECT_EQ(make_source("f", "Here:\n```python\n" + code + "```").text, "\n\n" + code);
  }
}

}  // namespace
}  // namespace winnow::problem
