#include "compat/python_json.hpp"

#include <gtest/gtest.h>

#include <array>
#include <random>

#include "base/errors.hpp"
#include "base/json.hpp"

namespace winnow::compat {
namespace {

TEST(StrictJson, ReplacesWhatOnlyPythonWrites) {
  EXPECT_EQ(strict_json(R"([NaN, -Infinity, Infinity, -1, "NaN \" Infinity"])"),
            R"([null, null, null, -1, "NaN \" Infinity"])");
  EXPECT_EQ(strict_json(R"("\ud83d\ude00 \ud83d \ude00 \\ud83d \ud83d")"),
            R"("\ud83d\ude00 \ufffd \ufffd \\ud83d \ufffd")");
}

TEST(StrictJson, LeavesJsonAloneAndSurvivesEveryTruncation) {
  constexpr std::array kPieces{"NaN", "-Infinity", "\"", "\\", "\\ud83d", "\U0001F600", "é", "\n", "u", " "};
  std::mt19937 random(1);
  for (int round = 0; round < 200; ++round) {
    std::string text;
    for (auto count = random() % 8; count > 0; --count) text += kPieces.at(random() % kPieces.size());
    const std::string valid = Json{{text, {text, -1.5, nullptr}}}.dump(-1, ' ', round % 2 == 0);
    ASSERT_EQ(strict_json(valid), valid);
    for (std::size_t size = 0; size < valid.size(); ++size)
      ASSERT_FALSE(Json::accept(strict_json(valid.substr(0, size)))) << valid.substr(0, size);
  }
}

TEST(ReadPythonJson, DropsTheTurnsAndRefusesEndlessNesting) {
  const base::TempDir folder("python-json");
  const base::Path path = folder.path() / "trajectory.json";
  base::write_file_atomically(path, R"({"turns": [{"a": NaN}], "result": {"turns": 3}})");
  EXPECT_EQ(read_python_json(path).dump(), R"({"result":{"turns":3}})");
  base::write_file_atomically(path, "{\"a\":" + std::string(9999, '[') + std::string(9999, ']') + "}");
  EXPECT_THROW(read_python_json(path), base::UsageError);
}

}  // namespace
}  // namespace winnow::compat
