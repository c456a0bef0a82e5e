#include <gmock/gmock.h>
#include <gtest/gtest.h>

#include <algorithm>
#include <limits>
#include <random>

#include "compare/fingerprint.hpp"
#include "compare/mismatch.hpp"
#include "compare/scale.hpp"

namespace winnow::compare {
namespace {

constexpr double kInfinity = std::numeric_limits<double>::infinity();
constexpr double kNan = std::numeric_limits<double>::quiet_NaN();

template <typename T>
Array array_of(const std::vector<T>& values, Type type) {
  return {reinterpret_cast<Address>(values.data()), type};
}

struct FloatCase {
  std::vector<double> exact;
  std::vector<float> reference{exact.begin(), exact.end()};
  std::vector<float> got = reference;
  std::vector<float> spread;

  Expected expected() const {
    return {exact.size(), array_of(reference, Type::F32), array_of(exact, Type::F64),
            spread.empty() ? 0 : reinterpret_cast<Address>(spread.data())};
  }
  Comparison comparison(const Allowance& allowance) const {
    return {array_of(got, Type::F32), expected(), allowance};
  }
  Tally tally(const Allowance& allowance) const {
    return open_comparer({})->compare({comparison(allowance)}).front();
  }
  Scale scale() const { return measure_scale(*open_comparer({}), expected(), 1e-4); }
};

std::vector<double> normal_values(std::mt19937& random, std::size_t count, double size) {
  std::vector<double> values(count);
  std::normal_distribution<double> normal(0, size);
  for (double& value : values) value = normal(random);
  return values;
}

TEST(Compare, FindsExactlyThePlantedFaultsAtAnySizeAndScale) {
  std::mt19937 random(7);
  for (int round = 0; round < 150; ++round) {
    const std::size_t count = round == 0 ? 700'001 : 1 + random() % 3000;
    const double size = std::pow(10.0, static_cast<int>(random() % 41) - 20);
    FloatCase sample{normal_values(random, count, size)};
    const Allowance allowance{1e-4, size, 0};
    std::vector<std::uint64_t> planted;
    double max_abs = 0;
    for (std::size_t i = 0; i < count; ++i) {
      const bool fault = random() % 1000 == 0;
      const double share =
          fault ? 1.02 + static_cast<double>(random() % 9) : static_cast<double>(random() % 99) / 100;
      const double allowed = 1e-4 * (std::abs(sample.exact[i]) + size);
      sample.got[i] = static_cast<float>(sample.exact[i] + (random() % 2 == 0 ? share : -share) * allowed);
      max_abs = std::max(max_abs, std::abs(sample.got[i] - sample.exact[i]));
      if (fault) planted.push_back(i);
    }
    const Tally tally = sample.tally(allowance);
    ASSERT_EQ(tally.wrong, planted.size());
    EXPECT_EQ(tally.max_abs, max_abs);
    EXPECT_LE(tally.used, 1);
    if (planted.empty()) continue;
    EXPECT_EQ(tally.first, planted.front());
    EXPECT_EQ(tally.last, planted.back());
    EXPECT_THAT(planted, testing::Contains(tally.worst));
  }
}

TEST(Compare, NanAndInfinitiesMatchOnlyThemselves) {
  const std::vector<double> values{1, kNan, kInfinity, -kInfinity};
  for (const std::size_t count : {1, 1024}) {  // The plain and the vector loop.
    for (std::size_t wanted = 0; wanted < values.size(); ++wanted) {
      for (std::size_t given = 0; given < values.size(); ++given) {
        FloatCase sample{std::vector(count, values[wanted])};
        sample.got.back() = static_cast<float>(values[given]);
        EXPECT_EQ(sample.tally({1e-4, 1, 1e30}).wrong, wanted == given ? 0 : 1) << wanted << " " << given;
      }
    }
  }
}

TEST(Compare, IntegersAreExactBeyondWhatADoubleHolds) {
  const std::vector<std::int64_t> wanted(600, (std::int64_t{1} << 60) + 1);
  std::vector<std::int64_t> got = wanted;
  got[77] -= 1;
  const Array reference = array_of(wanted, Type::I64);
  const Tally tally = open_comparer({})
                          ->compare({{array_of(got, Type::I64), {600, reference, reference}, {1, 1, 1}}})
                          .front();
  EXPECT_EQ(tally.wrong, 1);
  EXPECT_EQ(tally.first, 77);
}

TEST(Compare, EveryHalfIsReadRightly) {
  for (unsigned bits = 0; bits < 0x7C00; ++bits) {
    const int exponent = static_cast<int>(bits >> 10);
    const double value =
        exponent == 0 ? std::ldexp(bits, -24) : std::ldexp(1024 + bits % 1024, exponent - 25);
    ASSERT_EQ(half_to_float(bits), value);
    ASSERT_EQ(half_to_float(bits | 0x8000), -value);
  }
  EXPECT_EQ(half_to_float(0xFC00), -kInfinity);
  EXPECT_TRUE(std::isnan(half_to_float(0x7E00)));
}

TEST(Compare, SpreadExcusesOnlyAsFarAsTheReferenceMoves) {
  FloatCase sample{{0, 0, 0}};
  sample.spread = {0, 0, 0};
  const std::vector<float> rerun{1, 1, 0};
  open_comparer({})->widen({array_of(rerun, Type::F32), sample.expected()});
  sample.got = {1, 5, 1};
  const Tally tally = sample.tally({1e-4, 1, 0});
  EXPECT_EQ(tally.excused, 1);
  EXPECT_EQ(tally.wrong, 2);
}

TEST(Scale, MasksOfAnyExtentLeaveTheRmsAlone) {
  std::mt19937 random(3);
  for (const unsigned masked_percent : {1, 50, 95}) {
    for (const double mask : {-1e9, -kInfinity, kNan}) {
      std::vector<double> values = normal_values(random, 40'000, 0.5);
      for (double& value : values) value = random() % 100 < masked_percent ? mask : value;
      const Scale scale = FloatCase{values}.scale();
      EXPECT_NEAR(scale.rms, 0.5, 0.03);
      EXPECT_LT(scale.max_error, 1e-6);
    }
  }
}

TEST(Scale, CountsOverflows) {
  const Scale scale = FloatCase{{1, 1e60, kInfinity, kNan}}.scale();
  EXPECT_EQ(scale.overflows, 1);
  EXPECT_EQ(scale.infinities, 2);
  EXPECT_EQ(scale.nans, 1);
}

TEST(Mismatch, NamesThePlaceAndThePattern) {
  std::mt19937 random(5);
  FloatCase sample{normal_values(random, 20 * 30, 1)};
  for (std::size_t row = 0; row < 20; ++row) sample.got[row * 30 + 29] *= -1;
  const Allowance allowance{1e-4, 1, 0};
  const std::string text =
      explain(*device::open_backend({}), {sample.comparison(allowance), sample.tally(allowance), {20, 30}});
  EXPECT_THAT(text, testing::HasSubstr("20 of 600 elements"));
  EXPECT_THAT(text, testing::HasSubstr("First: at [0, 29]"));
  EXPECT_THAT(text, testing::HasSubstr("only some columns: index 29 of dimension 1; all are -1 times"));
}

TEST(Mismatch, NearlyAllColumnsAreNoPattern) {
  std::mt19937 random(5);
  FloatCase sample{normal_values(random, 20 * 30, 1)};
  for (std::size_t i = 0; i < sample.got.size(); ++i)
    sample.got[i] *= i % 30 == 7 || i % 3 == i / 30 % 3 ? 1 : -1;
  const Allowance allowance{1e-4, 1, 0};
  EXPECT_THAT(
      explain(*device::open_backend({}), {sample.comparison(allowance), sample.tally(allowance), {20, 30}}),
      testing::Not(testing::HasSubstr("only some")));
}

TEST(Fingerprint, TellsAPermutationFromOtherValues) {
  const auto of = [](const std::vector<float>& values) {
    return fingerprint(array_of(values, Type::F32), values.size());
  };
  EXPECT_EQ(of({1, 2, 3}).unordered, of({3, 1, 2}).unordered);
  EXPECT_NE(of({1, 2, 3}).ordered, of({3, 1, 2}).ordered);
  EXPECT_NE(of({1, 2, 3}).unordered, of({2, 2, 2}).unordered);
  EXPECT_TRUE(of({2, 2, 2}).uniform);
  EXPECT_FALSE(of({2, 2, 3}).uniform);
}

}  // namespace
}  // namespace winnow::compare
