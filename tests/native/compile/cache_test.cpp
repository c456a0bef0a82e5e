#include "compile/cache.hpp"

#include <gtest/gtest.h>
#include <sys/wait.h>
#include <unistd.h>

#include <chrono>
#include <csignal>
#include <thread>

#include "base/errors.hpp"
#include "base/hash.hpp"

namespace winnow::compile {
namespace {

constexpr std::uint64_t kRoomy = std::uint64_t{1} << 30;

class CacheTest : public testing::Test {
 protected:
  // Keys that start alike share a folder.
  static std::string key(int number) { return "a" + base::sha256_hex(std::to_string(number)); }
  base::Path file(int number) const { return folder.path() / "a" / key(number); }

  base::TempDir folder{"cache-test"};
  Cache cache{folder.path(), kRoomy};
  const CacheEntry entry{std::string("lib\n\0rary", 9), "12\nnotes"};
};

TEST_F(CacheTest, GivesBackWhatWasStored) {
  EXPECT_FALSE(cache.find(key(1)));
  cache.store(key(1), entry);
  cache.store(key(2), {});
  EXPECT_EQ(cache.find(key(1)), entry);
  EXPECT_EQ(cache.find(key(2)), CacheEntry{});
}

TEST_F(CacheTest, NoticesEveryChangedOrMissingByte) {
  cache.store(key(1), entry);
  const std::string whole = base::try_read_file(file(1)).value_or("");
  ASSERT_FALSE(whole.empty());
  for (std::size_t i = 0; i < whole.size(); ++i) {
    std::string changed = whole;
    changed[i] ^= 1;
    for (const std::string& damaged : {changed, whole.substr(0, i)}) {
      base::write_file_atomically(file(1), damaged);
      EXPECT_FALSE(cache.find(key(1))) << i;
    }
  }
}

TEST_F(CacheTest, RefusesAnEntryUnderAnotherName) {
  cache.store(key(1), entry);
  std::filesystem::rename(file(1), file(2));
  EXPECT_FALSE(cache.find(key(2)));
}

TEST_F(CacheTest, DropsWhatWasUsedLongestAgo) {
  const Cache small(folder.path(), 16 * 3500);
  const CacheEntry large{std::string(1000, 'x'), ""};
  const auto now = std::filesystem::file_time_type::clock::now();
  for (int i = 0; i < 3; ++i) {
    small.store(key(i), large);
    std::filesystem::last_write_time(file(i), now - std::chrono::hours(3 - i));
  }
  ASSERT_TRUE(small.find(key(0)));
  small.store(key(3), large);
  small.store(key(4), {std::string(4000, 'x'), ""});
  for (const int i : {0, 1, 2, 3, 4}) EXPECT_EQ(small.find(key(i)).has_value(), i != 1 && i != 4) << i;
}

TEST_F(CacheTest, WorksOnWithoutAFolder) {
  base::write_file_atomically(folder.path() / "file", "");
  const Cache blocked(folder.path() / "file", kRoomy);
  blocked.store(key(1), entry);
  EXPECT_FALSE(blocked.find(key(1)));
}

TEST_F(CacheTest, StaysWholeWhileWritersAreKilled) {
  const CacheEntry large{std::string(std::size_t{1} << 18, 'x'), "notes"};
  cache.store(key(1), large);
  for (int round = 0; round < 20; ++round) {
    const pid_t writer = fork();
    ASSERT_GE(writer, 0);
    if (writer == 0) {
      while (true) cache.store(key(1), large);
    }
    std::this_thread::sleep_for(std::chrono::microseconds(300 * round));
    EXPECT_TRUE(cache.find(key(1)) == large);
    kill(writer, SIGKILL);
    waitpid(writer, nullptr, 0);
    EXPECT_TRUE(cache.find(key(1)) == large);
  }
}

TEST_F(CacheTest, RefusesALimitThatIsNoNumber) {
  setenv("WINNOW_CACHE_MB", "1G", 1);
  EXPECT_THROW(Cache::of_this_user(), base::UsageError);
  unsetenv("WINNOW_CACHE_MB");
}

}  // namespace
}  // namespace winnow::compile
