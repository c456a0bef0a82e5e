#include <gmock/gmock.h>

#include <random>

#include "base/text.hpp"
#include "report/diff.hpp"
#include "report/exports.hpp"
#include "report/format.hpp"
#include "report/html.hpp"
#include "report/plot.hpp"

namespace winnow::report {
namespace {

TEST(Escape, LeavesNoMarkupAndNoStrayBytes) {
  EXPECT_EQ(escape("<a b=\"c\" d='é'>&\r\n\x1b\xff"),
            "&lt;a b=&#34;c&#34; d=&#39;é&#39;&gt;&amp;\n\\x1b\\xff");
  std::mt19937 random(1);
  for (int round = 0; round < 500; ++round) {
    std::string bytes;
    for (auto count = random() % 100; count > 0; --count) bytes += static_cast<char>(random());
    const std::string safe = escape(bytes);
    EXPECT_EQ(safe.find_first_of("<>\"'"), std::string::npos);
    EXPECT_EQ(base::printable(safe), safe);
  }
}

TEST(View, TextStaysTextHoweverATemplateAsksForIt) {
  const Html inner = View().set("x", "<i>{{y}}").set("y", "no").render("<b>{{x}}{{{x}}}</b>");
  EXPECT_EQ(View().set("inner", inner).set("y", "no").render("{{inner}}").markup(),
            "<b>&lt;i&gt;{{y}}&lt;i&gt;{{y}}</b>");
}

TEST(View, FillsSectionsFromTheNearestViewThatHasTheName) {
  std::vector<View> items(3);
  items[0].set("name", "a");
  items[1].set("name", "");
  const char* source = "{{#items}}[{{name}}{{^name}}none{{/name}}]{{/items}}{{^items}}no items{{/items}}";
  EXPECT_EQ(View().set("name", "outer").set("items", items).render(source).markup(), "[a][none][outer]");
  EXPECT_EQ(View().set("items", std::vector<View>()).render(source).markup(), "no items");
}

TEST(Format, AFigureKeepsItsSizeAndAnAbsentOneIsNotZero) {
  EXPECT_EQ(show_micros(0.000144), "1.44e-04 µs");
  EXPECT_EQ(show_micros(0.6), "0.600 µs");
  EXPECT_EQ(show_micros(10'000), "10.0 ms");
  EXPECT_EQ(show_seconds(179.6), "3 min 0 s");
  EXPECT_EQ(show_seconds(7199), "2 h 0 min");
  EXPECT_EQ(show_ratio(99.96), "100×");
  EXPECT_EQ(show_ratio(12345.6), "12,346×");
  EXPECT_EQ(show_share(0.0003), "<0.1%");
  EXPECT_EQ(show_share(0.9999), ">99.9%");
  EXPECT_EQ(show_dollars(0.0012), "$0.0012");
  for (const auto show : {show_micros, show_seconds, show_bytes, show_share, show_ratio, show_dollars}) {
    EXPECT_EQ(show(std::nullopt), "");
    EXPECT_THAT(show(0.0), testing::HasSubstr("0"));
  }
}

TEST(Csv, AFormulaStaysText) {
  EXPECT_EQ(csv_text("a,\"b\"\nc"), "\"a,\"\"b\"\"\nc\"");
  for (const std::string text : {"=1+1", "+1", "-1", "@SUM(A1)", " \t=1", "\n=1", "＝1"}) {
    EXPECT_EQ(csv_text(text), "\"'" + text + '"');
  }
}

std::size_t longest_common(const std::vector<std::string_view>& a, const std::vector<std::string_view>& b) {
  std::vector table(a.size() + 1, std::vector<std::size_t>(b.size() + 1));
  for (std::size_t i = 0; i < a.size(); ++i) {
    for (std::size_t j = 0; j < b.size(); ++j) {
      table[i + 1][j + 1] = a[i] == b[j] ? table[i][j] + 1 : std::max(table[i][j + 1], table[i + 1][j]);
    }
  }
  return table.back().back();
}

// Checks that the diff holds both texts, and returns the number of lines that it keeps.
std::size_t lines_kept(const std::string& before, const std::string& after) {
  std::vector<std::string_view> old_lines;
  std::vector<std::string_view> new_lines;
  std::size_t kept = 0;
  for (const DiffLine& line : diff_lines(before, after)) {
    if (line.kind != DiffLine::Kind::Added) old_lines.push_back(line.text);
    if (line.kind != DiffLine::Kind::Removed) new_lines.push_back(line.text);
    EXPECT_EQ(line.number, (line.kind == DiffLine::Kind::Removed ? old_lines : new_lines).size());
    kept += line.kind == DiffLine::Kind::Same ? 1 : 0;
  }
  EXPECT_EQ(old_lines, lines_of(before));
  EXPECT_EQ(new_lines, lines_of(after));
  return kept;
}

std::string random_lines(std::mt19937& random, std::size_t count, unsigned kinds) {
  std::string text;
  while (count-- > 0) text += std::to_string(random() % kinds) + '\n';
  return text;
}

TEST(Diff, HoldsBothTextsAndKeepsAllThatItCan) {
  std::mt19937 random(2);
  for (int round = 0; round < 500; ++round) {
    const std::string before = random_lines(random, random() % 20, 4);
    const std::string after = random_lines(random, random() % 20, 4);
    EXPECT_EQ(lines_kept(before, after), longest_common(lines_of(before), lines_of(after)));
  }
  EXPECT_EQ(lines_kept("a\r\nb\r\n", "a\nb"), 2);
}

TEST(Diff, HoldsBothTextsOnEitherSideOfItsLimit) {
  std::mt19937 random(3);
  EXPECT_GT(lines_kept(random_lines(random, 2000, 5000), random_lines(random, 2000, 5000)), 0);
  EXPECT_EQ(
      lines_kept("a\n" + random_lines(random, 20'000, 5000), "a\n" + random_lines(random, 20'000, 5000)), 1);
}

TEST(Axis, HasRoomAndTicksForAnyValues) {
  for (const std::vector<double>& values :
       {std::vector{3.5}, {3.5, 3.6}, {0.6, 90.0}, {3.5, 0.0, -1.0, 4e4}, {1e-20, 1e20}, {1e300}, {}}) {
    const Axis axis = Axis::log_around("", values);
    EXPECT_GE(axis.ticks.size(), 2);
    EXPECT_LE(axis.ticks.size(), 9);
    for (const double value : values) {
      const bool drawable = value > 0 && value < 1e30;
      EXPECT_EQ(axis.position(value) > 0 && axis.position(value) < 1, drawable) << value;
    }
  }
}

}  // namespace
}  // namespace winnow::report
