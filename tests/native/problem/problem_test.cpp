#include "problem/problem.hpp"

#include <gmock/gmock.h>

#include "base/errors.hpp"
#include "problem/source_file.hpp"
#include "problem/suite.hpp"

namespace winnow::problem {
namespace {

class LoadProblem : public testing::Test {
 protected:
  LoadProblem() { base::write_file_atomically(file, "Try:\r\n```python\r\nclass Model: pass\r\n```\r\n"); }

  const base::TempDir package{"package"};
  const base::Path file = package.path() / "problems" / "tiny_sum.py";
  const base::Installation installation{"", package.path()};
};

TEST_F(LoadProblem, GivesKernelBenchsFileAsCodeWithItsFolderByPathOrByName) {
  for (const std::string& word : {file.string(), std::string("tiny_sum")}) {
    const Problem problem = load_problem(installation, word);
    EXPECT_EQ(problem.source.name, file);
    EXPECT_EQ(problem.source.text, "\n\nclass Model: pass\n");
    EXPECT_EQ(problem.source.folder, std::filesystem::canonical(file).parent_path());
    EXPECT_EQ(problem.entry.inputs, "get_inputs");
  }
}

TEST_F(LoadProblem, SaysWhatIsWrongWithAWord) {
  const auto refused = [](const char* words) {
    return testing::ThrowsMessage<base::UsageError>(testing::HasSubstr(words));
  };
  EXPECT_THAT([&] { load_problem(installation, "tiny_sun"); }, refused("did you mean 'tiny_sum'"));
  EXPECT_THAT([&] { load_problem(installation, "no/such.py"); }, refused("no/such.py"));
}

TEST(MakeProblem, LeavesTextWithoutAFolder) {
  EXPECT_EQ(make_problem("problem.py", "class Model: pass\n").source.folder, "");
}

TEST(EntryPoints, DecideWhichBlockOfAReplyIsTheCandidate) {
  const std::string reply = "```\nclass Fast: pass\n```\n```\nclass ModelNew: pass\n```\n";
  EXPECT_EQ(make_source("f", reply, {.reference = "Slow", .candidate = "Fast"}).text, "\nclass Fast: pass\n");
  EXPECT_EQ(make_source("f", reply, {}).text, "\n\n\n\nclass ModelNew: pass\n");
}

TEST(Placement, ComesFromTheLastFoldersOnly) {
  EXPECT_EQ(placement_of("/suite/level3/5_Y.py").level, 3);
  EXPECT_EQ(placement_of("/suite/level3/5_Y.py").variant, std::nullopt);
  EXPECT_EQ(placement_of("/level5/porting/oracle/y.py").variant, "porting/oracle");
  EXPECT_EQ(placement_of("/level9/a/b/y.py").level, std::nullopt);
  EXPECT_EQ(placement_of("/levels/y.py").level, std::nullopt);
}

}  // namespace
}  // namespace winnow::problem
