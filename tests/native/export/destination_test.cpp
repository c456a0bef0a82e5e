#include "export/destination.hpp"

#include <gmock/gmock.h>

#include "base/errors.hpp"

namespace winnow::exporting {
namespace {

namespace fs = std::filesystem;
using testing::HasSubstr;
using testing::ThrowsMessage;

class DestinationTest : public testing::Test {
 protected:
  // All but the manifest.
  Files contents() const {
    Files files;
    for (const auto& entry : fs::recursive_directory_iterator(root_.path())) {
      if (entry.is_regular_file() && entry.path().filename() != ".winnow-export.json")
        files[entry.path().lexically_relative(out_)] = *base::try_read_file(entry.path());
    }
    return files;
  }

  void expect_refusal(const Files& files, const std::string& message) const {
    const Files before = contents();
    EXPECT_THAT([&] { Destination(out_).commit(files); },
                ThrowsMessage<base::UsageError>(HasSubstr(message)));
    EXPECT_EQ(contents(), before);
  }

  base::TempDir root_{"destination"};
  base::Path out_ = root_.path() / "deep" / "out";
};

TEST_F(DestinationTest, ReplacesItsOwnFilesAndKeepsTheUsers) {
  Destination(out_ / "").commit({{"a/old.py", "1"}, {"b/kept.py", "1"}, {"b/gone.py", "1"}});
  write_files(out_, {{"notes.txt", "mine"}, {"b/mine.py", "mine"}});
  Destination(out_).commit({{"b/kept.py", "2"}, {"c/new.py", "2"}});
  EXPECT_EQ(contents(),
            (Files{{"b/kept.py", "2"}, {"b/mine.py", "mine"}, {"c/new.py", "2"}, {"notes.txt", "mine"}}));
  EXPECT_FALSE(fs::exists(out_ / "a"));
}

TEST_F(DestinationTest, TakesAnEmptyFolderButNoOther) {
  write_files(out_, {{"thesis.tex", "mine"}});
  expect_refusal({{"a.py", "1"}}, "did not write it");
  fs::remove(out_ / "thesis.tex");
  Destination(out_).commit({{"a.py", "1"}});
  EXPECT_EQ(contents(), (Files{{"a.py", "1"}}));
}

TEST_F(DestinationTest, RefusesToLoseAnEditOrAnAddedFile) {
  Destination(out_).commit({{"a.py", "1"}});
  write_files(out_, {{"b", "mine"}});
  expect_refusal({{"a.py", "2"}, {"b", "2"}}, "b is in the way");
  expect_refusal({{"a.py", "2"}, {"b/c.py", "2"}}, "b is in the way");
  write_files(out_, {{"a.py", "edited"}});
  expect_refusal({{"c.py", "2"}}, "a.py was changed");
}

TEST_F(DestinationTest, FollowsNoLinkOutOfTheFolder) {
  Destination(out_).commit({{"a/b.py", "1"}});
  fs::rename(out_ / "a", root_.path() / "moved");
  fs::create_directory_symlink(root_.path() / "moved", out_ / "a");
  expect_refusal({{"a/b.py", "2"}}, "was changed");
  write_files(out_, {{".winnow-export.json", R"([["../../moved/b.py", ""]])"}});
  expect_refusal({}, "did not write it");
}

}  // namespace
}  // namespace winnow::exporting
