#include "base/text.hpp"

#include <gtest/gtest.h>

#include <random>

#include "base/errors.hpp"
#include "base/json.hpp"
#include "base/source_text.hpp"

namespace winnow::base {
namespace {

using namespace std::string_literals;

TEST(Text, PrintableEscapesControlsAndBrokenBytes) {
  EXPECT_EQ(printable("a\x1b[31m\tµ\n\xff\xc2\x9b"), "a\\x1b[31m\tµ\n\\xff\\xc2\\x9b");
}

TEST(Text, PrintableAndShortenAlwaysGiveUtf8) {
  std::mt19937 random(1);
  for (int round = 0; round < 2000; ++round) {
    std::string bytes(random() % 60, '\0');
    for (char& byte : bytes) byte = static_cast<char>(random());
    EXPECT_TRUE(is_utf8(shorten(printable(bytes), random() % 40)));
  }
}

TEST(Text, FiguresCarryTheirUnit) {
  EXPECT_EQ(format_microseconds(3.516), "3.52 µs");
  EXPECT_EQ(format_microseconds(999.7), "1.00 ms");
  EXPECT_EQ(format_microseconds(41'020), "41.0 ms");
  EXPECT_EQ(format_bytes(3168), "3.09 KiB");
  EXPECT_EQ(nearest("evl", {"run", "eval", "report"}), "eval");
}

TEST(SourceText, LineEndsBecomeNewlinesAndANulIsRefused) {
  EXPECT_EQ(decode_text("f", "# é\r\nx\r\ry\n"), "# é\nx\n\ny\n");
  EXPECT_THROW(decode_text("f", "ab\0c"s), UsageError);
}

TEST(JsonLimits, NestingIsRefusedOnlyBeyondTheLimit) {
  const auto nested = [](std::size_t depth) { return std::string(depth, '[') + std::string(depth, ']'); };
  EXPECT_TRUE(parse_json(nested(kMaxJsonDepth)).ok());
  EXPECT_FALSE(parse_json(nested(kMaxJsonDepth + 1)).ok());
  EXPECT_TRUE(parse_json("\"\\\"" + nested(1000) + "\"").ok());
  EXPECT_FALSE(parse_json("{\"a\": ").ok());
}

}  // namespace
}  // namespace winnow::base
