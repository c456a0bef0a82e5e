#include "judge/sizes/fit.hpp"

#include <gmock/gmock.h>

#include <random>

namespace winnow::judge {
namespace {

using testing::ElementsAre;
using testing::IsEmpty;

MemoryModel gpu_with(double megabytes) {
  return {std::uint64_t{80} << 30, true, options_of(SizeOptions{.fit_mb = megabytes})};
}

std::vector<Knob> knobs_named(const std::vector<std::pair<std::string, std::int64_t>>& constants) {
  std::vector<WholeNumber> numbers;
  numbers.reserve(constants.size());
  for (const auto& [name, value] : constants) numbers.push_back({name, std::nullopt, value});
  return find_knobs(numbers, {});
}

Footprint elementwise(const std::vector<Knob>& knobs) {
  double bytes = 4;
  for (const Knob& knob : knobs) bytes *= static_cast<double>(knob.value);
  return {.outcome = Footprint::Outcome::Ran, .inputs = bytes, .outputs = bytes, .peak = bytes};
}

TEST(MemoryModel, TheWorkersCopiesCountTowardsHopeless) {
  const MemoryModel host(std::uint64_t{24} << 30, false, {});
  const auto with_gigabytes = [](std::int64_t count) {
    return elementwise(knobs_named({{"N", count << 28}}));
  };
  EXPECT_TRUE(host.hopeless(with_gigabytes(6)));  // One call alone would fit.
  EXPECT_FALSE(host.hopeless(with_gigabytes(2)));
}

TEST(Knobs, WhatDefinesTheOperatorIsNoSize) {
  const auto kind = [](const char* name) { return size_kind({name, std::nullopt, 8}); };
  for (const char* name : {"kernel_size", "pool_kernel_size", "stride_h", "num_groups", "top_k", "_private"})
    EXPECT_EQ(kind(name), std::nullopt) << name;
  EXPECT_EQ(kind("B"), SizeKind::Batch);
  EXPECT_EQ(kind("max_seqlen"), SizeKind::Extent);
  EXPECT_EQ(kind("head_dim"), SizeKind::Width);
  EXPECT_EQ(kind("n_head"), SizeKind::Count);
}

TEST(Knobs, EqualItemsMoveTogetherAndSettingsPin) {
  const auto knobs =
      find_knobs({{"shape", 0, 3}, {"shape", 1, 224}, {"shape", 2, 224}, {"N", {}, 9}}, {"N =4"});
  ASSERT_EQ(knobs.size(), 2);
  EXPECT_THAT(settings_for(turnings(knobs, 1, 56).front(), knobs), ElementsAre("shape[1]=56", "shape[2]=56"));
}

TEST(Fit, LeavesWhatFits) {
  const auto knobs = knobs_named({{"batch_size", 64}, {"dim", 1024}});
  const Fitting fitting = fit_knobs(knobs, gpu_with(100), elementwise);
  EXPECT_TRUE(fitting.fits);
  EXPECT_THAT(settings_for(fitting.knobs, knobs), IsEmpty());
}

TEST(Fit, TakesTheBatchFirstThenTheExtents) {
  const auto knobs = knobs_named({{"channels", 1024}, {"seq_len", 4096}, {"batch_size", 256}});
  const auto fitted = [&](double megabytes) {
    return settings_for(fit_knobs(knobs, gpu_with(megabytes), elementwise).knobs, knobs);
  };
  EXPECT_THAT(fitted(40000), ElementsAre("batch_size=64"));
  EXPECT_THAT(fitted(3500), ElementsAre("seq_len=1024", "batch_size=8"));
}

TEST(Fit, SparesASizeThatDoesNotHelp) {
  const auto knobs = knobs_named({{"batch_size", 64}, {"features", 32768}});
  const Fitting fitting = fit_knobs(knobs, gpu_with(1500), [](const std::vector<Knob>& turned) {
    Footprint footprint = elementwise(turned);
    footprint.weights = 4.0 * static_cast<double>(turned[1].value * turned[1].value);
    return footprint;
  });
  EXPECT_THAT(settings_for(fitting.knobs, knobs), ElementsAre("features=4096"));
}

TEST(Fit, MovesEqualSizesTogetherIfTheyMust) {
  const auto knobs = knobs_named({{"M", 8192}, {"N", 8192}});
  const Fitting fitting = fit_knobs(knobs, gpu_with(400), [](const std::vector<Knob>& turned) {
    return turned[0].value == turned[1].value ? elementwise(turned) : Footprint{};
  });
  EXPECT_THAT(settings_for(fitting.knobs, knobs), ElementsAre("M=1024", "N=1024"));
}

TEST(Fit, EndsSoundAndWithinTheBudgetOrSaysSo) {
  std::mt19937 random(7);
  int fitted = 0;
  for (int round = 0; round < 300; ++round) {
    const auto below = [&](int bound) { return static_cast<std::int64_t>(random() % bound) + 1; };
    const std::int64_t groups = below(12);
    const std::int64_t window = below(40);
    const auto knobs = knobs_named(
        {{"batch", below(999)}, {"channels", groups * below(300)}, {"width", window + below(5000)}});
    const auto sound = [&](const std::vector<Knob>& k) {
      return k[1].value % groups == 0 && k[2].value >= window;
    };
    const MemoryModel memory = gpu_with(static_cast<double>(below(60)));
    const Fitting fitting = fit_knobs(
        knobs, memory, [&](const std::vector<Knob>& k) { return sound(k) ? elementwise(k) : Footprint{}; });
    EXPECT_TRUE(sound(fitting.knobs));
    EXPECT_EQ(fitting.fits, memory.need(elementwise(fitting.knobs)) <= memory.budget());
    fitted += fitting.fits ? 1 : 0;
  }
  EXPECT_GT(fitted, 280);
}

}  // namespace
}  // namespace winnow::judge
