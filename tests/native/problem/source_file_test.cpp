#include "problem/source_file.hpp"

#include <gtest/gtest.h>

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

}  // namespace
}  // namespace winnow::problem
