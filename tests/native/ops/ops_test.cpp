// The C++ interface, and what Python cannot reach: the instruction sets that this CPU would not pick.
#include "winnow/ops.hpp"

#include <gmock/gmock.h>
#include <gtest/gtest.h>
#include <hwy/targets.h>

#include <array>
#include <random>
#include <vector>

#include "ops/elements.hpp"

namespace winnow::ops {
namespace {

using std::int64_t;
using testing::ElementsAre;

template <typename Container>
Indices indices_of(const Container& numbers) {
  return {numbers.data(), static_cast<int64_t>(numbers.size()), sizeof numbers[0] == 8};
}

TEST(Ops, ForwardAndBackward) {
  const std::vector<int> row_ptr{0, 2, 2, 3};
  const std::vector<int> col_idx{0, 1, 1};
  const std::vector<float> x{1, 4, 3, 2};
  const Graph graph{indices_of(row_ptr), indices_of(col_idx), 2};
  std::vector<float> values(6);
  std::vector<int64_t> argmax(6);
  const Plan plan = make_plan({}, graph, {});
  csr_max({}, graph, {x.data(), Dtype::Float32, 2, 2}, {values.data(), argmax.data(), 9}, {}, &plan);
  EXPECT_THAT(values, ElementsAre(3, 4, 9, 9, 3, 2));
  EXPECT_THAT(argmax, ElementsAre(1, 0, -1, -1, 2, 2));

  std::vector<float> of_x(4, -1);
  const Gradients gradients{values.data(), argmax.data(), of_x.data(), Dtype::Float32, 3, 2, 2};
  EXPECT_THROW(csr_max_backward({}, graph.col_idx, gradients, {}), std::invalid_argument);
  std::vector<char> workspace(csr_max_backward_workspace_bytes({}, gradients));
  csr_max_backward({}, graph.col_idx, gradients, {workspace.data(), workspace.size()});
  EXPECT_THAT(of_x, ElementsAre(0, 4, 6, 2));
}

TEST(Ops, TheScreenedCallLeavesAMalformedGraphToThePlan) {
  const std::vector<int> row_ptr{0, 2};
  std::vector<int> col_idx{0, 1};
  const std::vector<float> x{1, 4, 3, 2};
  const Graph graph{indices_of(row_ptr), indices_of(col_idx), 2};
  const Features features{x.data(), Dtype::Float32, 2, 2};
  std::vector<float> values(2);
  EXPECT_TRUE(screened_csr_max({}, graph, features, {values.data()}));
  EXPECT_THAT(values, ElementsAre(3, 4));
  col_idx[1] = 2;
  EXPECT_FALSE(screened_csr_max({}, graph, features, {values.data()}));
  EXPECT_THROW(make_plan({}, graph, {}), std::invalid_argument);
}

TEST(Ops, BroadcastsInPlaceAndRefusesABadRow) {
  std::vector<short> x{1, 2, 3, 4};
  const std::array<bool, 2> mask{false, true};
  masked_row_broadcast({}, {x.data(), x.data(), mask.data(), 2, 2, sizeof(short), 1});
  EXPECT_THAT(x, ElementsAre(1, 4, 3, 4));
  EXPECT_THROW(masked_row_broadcast({}, {x.data(), x.data(), mask.data(), 2, 2, sizeof(short), 2}),
               std::invalid_argument);
}

TEST(Ops, ShortFloatsRoundTripAndTiesRoundToEven) {
  EXPECT_EQ(short_format(Dtype::Float16).decode(0x7bff), 65504);
  EXPECT_EQ(short_format(Dtype::BFloat16).decode(0xbfc0), -1.5);
  for (const Dtype dtype : {Dtype::Float16, Dtype::BFloat16}) {
    const ShortFloat format = short_format(dtype);
    for (int bits = 0; bits < format.infinity(); ++bits) {
      ASSERT_EQ(format.encode(-format.decode(bits)), bits | 0x8000);
      ASSERT_EQ(format.encode((format.decode(bits) + format.decode(bits + 1)) / 2),
                bits + 1 == format.infinity() ? bits + 1 : bits + bits % 2);
    }
  }
}

void check_random_row(std::mt19937& random, Dtype dtype, int64_t width) {
  constexpr std::array<double, 10> kNumbers{-2, -1, -0.5, -0.0, 0.0, 3, -INFINITY, INFINITY, NAN, -NAN};
  constexpr int64_t kSources = 9;
  const std::size_t kinds = 1 + random() % kNumbers.size();
  std::vector<double> x(kSources * width);  // Room for any of the types.
  for (int64_t at = 0; at < kSources * width; ++at)
    store_number(x.data(), dtype, at, kNumbers[random() % kinds]);
  std::vector<int64_t> col_idx(1 + random() % (width % 2 == 0 ? 10 : 80));
  for (int64_t& source : col_idx) source = random() % kSources;
  const std::array<int, 2> row_ptr{0, static_cast<int>(col_idx.size())};

  const Graph graph{indices_of(row_ptr), indices_of(col_idx), kSources};
  std::vector<double> alone(width);
  std::vector<double> with_argmax(width);
  std::vector<int64_t> argmax(width);
  csr_max({}, graph, {x.data(), dtype, width, width}, {alone.data()}, {});
  csr_max({}, graph, {x.data(), dtype, width, width}, {with_argmax.data(), argmax.data()}, {});
  for (int64_t column = 0; column < width; ++column) {
    const auto at_edge = [&](int64_t edge) {
      return load_number(x.data(), dtype, col_idx[edge] * width + column);
    };
    int64_t winner = 0;
    for (int64_t edge = 1; edge < row_ptr[1] && !std::isnan(at_edge(winner)); ++edge) {
      if (std::isnan(at_edge(edge)) || at_edge(edge) > at_edge(winner)) winner = edge;
    }
    ASSERT_EQ(argmax[column], winner);
    for (const double* values : {alone.data(), with_argmax.data()}) {
      ASSERT_THAT(load_number(values, dtype, column), testing::NanSensitiveDoubleEq(at_edge(winner)));
    }
  }
}

TEST(Ops, EveryInstructionSetAgreesWithAPlainLoop) {
  std::mt19937 random(1);
  for (const int64_t target : hwy::SupportedAndGeneratedTargets()) {
    SCOPED_TRACE(hwy::TargetName(target));
    hwy::SetSupportedTargetsForTest(target);
    for (const Dtype dtype : {Dtype::Float32, Dtype::Float64, Dtype::Float16, Dtype::BFloat16}) {
      for (int64_t width = 1; width < 150; ++width) check_random_row(random, dtype, width);
    }
  }
  hwy::SetSupportedTargetsForTest(0);
}

}  // namespace
}  // namespace winnow::ops
