// Replays what an H200 showed for the kernels of bench/diagnoses.py, less the columns, fields and
// instructions that are not read.
#include "base/json.hpp"
#include "base/names.hpp"
#include "support.hpp"

namespace winnow::profile {
namespace {

using testing::HasSubstr;

measure::Summary summary_from(const Json& json) {
  return {json.at("mean"), json.at("median"), json.at("std"), json.at("samples")};
}

Observations replay(const std::string& name) {
  const Json json = Json::parse(recorded(name + ".json"));
  const Json &work = json.at("work"), &timing = json.at("timing");
  Observations seen{.device = hopper(),
                    .ceilings = measure::ceilings_from_json(json.at("ceilings")),
                    .work = {work.at("bytes"), work.at("matrix_flops"), work.at("dtype"),
                             work.at("output_bytes"), work.at("element_operations")},
                    .timing = {.timer = timing.at("timer"),
                               .cache = timing.at("cache"),
                               .inputs = timing.at("inputs"),
                               .candidate = {summary_from(timing.at("candidate_us")),
                                             summary_from(timing.at("candidate_kernel_us"))}},
                    .remarks = json.at("remarks"),
                    .ncu_log = json.at("ncu"),
                    .code = parse_sass(json.value("sass", ""))};
  for (const Json& kernel : json.at("kernels")) {
    seen.activities.insert(seen.activities.end(), kernel.at("calls").get<std::size_t>(),
                           {.name = kernel.at("name"),
                            .duration_us = 1,
                            .own = kernel.at("own"),
                            .grid = kernel.at("grid"),
                            .block = kernel.at("block"),
                            .registers = kernel.at("registers"),
                            .shared_bytes = kernel.at("shared_bytes")});
  }
  return seen;
}

struct KnownCause {
  const char* name;
  const char* bound;
  const char* hint;
  bool needs_counters = false;
};

constexpr std::array<KnownCause, 12> kKnownCauses{{
    {"empty_launch", "launch", "stop"},
    {"timed_on_the_host", "launch", "stop"},
    {"tiny_broadcast", "launch", "stop"},
    {"perfect_copy", "memory", "stop"},
    {"strided_copy", "memory", "coalesce", true},
    {"bank_conflicts", "memory", "bank_conflicts", true},
    {"register_spills", "memory", "spills"},
    {"fma_loop", "compute", "stop"},
    {"tensor_core_product", "compute", "stop"},
    {"product_without_tensor_cores", "memory", "tensor_cores"},
    {"one_block", "latency", "more_blocks"},
    {"many_tiny_launches", "launch", "fuse_launches"},
}};

TEST(Recorded, EachCauseGetsItsLimitAndFirstHint) {
  for (const KnownCause& cause : kKnownCauses) {
    const Profile profile = diagnose(replay(cause.name), {}, nullptr);
    SCOPED_TRACE(render(profile));
    EXPECT_STREQ(base::name_of(profile.bound), cause.bound);
    EXPECT_EQ(profile.hints.at(0).code, cause.hint);
    EXPECT_LT(render(profile).size(), 2500);
    double stalls = 0;
    const Json json = to_json(profile);
    for (const Json& percent : json.at("stalls")) stalls += percent.get<double>();
    EXPECT_NEAR(stalls, 100, 1e-6);
  }
}

TEST(Recorded, MostCausesAreFoundWithoutCounters) {
  for (const KnownCause& cause : kKnownCauses) {
    Observations seen = replay(cause.name);
    seen.ncu_log.clear();
    const Profile profile = diagnose(seen, {}, nullptr);
    SCOPED_TRACE(cause.name);
    EXPECT_TRUE(to_json(profile).at("stalls").is_null());
    EXPECT_EQ(profile.hints.empty() ? "" : profile.hints[0].code, cause.needs_counters ? "" : cause.hint);
  }
}

struct TensorCoreCause {
  const char* name;
  Language language;
  const char* bound;
  std::vector<std::string> hints;  // All of them: one that does not help costs its reader a round.
  const char* remedy;
};

Profile profile_of(const std::string& name, Language language) {
  return diagnose(replay(name), {"kernel.py", language == Language::Triton ? "import triton" : ""}, nullptr);
}

TEST(Recorded, TensorCoreKernelsGetOnlyWhatHelpsAndInTheirLanguage) {
  using enum Language;
  const std::vector<TensorCoreCause> causes{
      {"unpipelined_product", Triton, "latency", {"pipeline_loads"}, "launch with num_stages=3"},
      {"product_with_two_stages", Triton, "compute", {"pipeline_loads"}, "Raise num_stages"},
      {"serialised_product", Triton, "compute", {"serial_wgmma"}, "make its bound a tl.constexpr"},
      {"small_tile_product", Triton, "memory", {"tile_product"}, "keep L2 87% busy"},
      {"spilling_product", Triton, "memory", {"spills"}, "Raise num_warps"},
      {"unswizzled_product", Cuda, "memory", {"bank_conflicts", "wgmma"}, "by 16 bytes"},
      {"unpipelined_attention", Triton, "latency", {"pipeline_loads"}, "launch with num_stages=3"},
      {"attention_with_masked_tiles",
       Triton,
       "latency",
       {"skip_tiles", "overlap_products"},
       "a mask discards"},
      {"attention_with_mma", Cuda, "memory", {"wgmma", "overlap_products"}, "sm_90a"},
      {"flash_attention", Triton, "latency", {"overlap_products"}, "num_warps"},
  };
  for (const TensorCoreCause& cause : causes) {
    const Profile profile = profile_of(cause.name, cause.language);
    SCOPED_TRACE(cause.name + ("\n" + render(profile)));
    EXPECT_STREQ(base::name_of(profile.bound), cause.bound);
    EXPECT_EQ(codes_of(profile.hints), cause.hints);
    EXPECT_THAT(profile.hints.at(0).message, HasSubstr(cause.remedy));
    EXPECT_THAT(render(profile),
                HasSubstr("guides     products, attention, hopper: see the tool read_guide"));
  }
}

TEST(Recorded, AsynchronousLoadsCountTowardsTheIdeal) {
  EXPECT_THAT(render(profile_of("flash_attention", Language::Triton)),
              HasSubstr("loads 16.0 sectors a request (ideal 16.0)"));
}

TEST(Recorded, WideLoadsAreHeldToTheirOwnIdeal) {
  const Profile profile = diagnose(replay("perfect_copy"), {}, nullptr);
  EXPECT_GT(profile.sol(), 0.85);
  EXPECT_THAT(render(profile), HasSubstr("loads 16.0 sectors a request (ideal 16.0)"));
}

TEST(Recorded, OccupancyFromTheLaunchAgreesWithNsightCompute) {
  for (const KnownCause& cause : kKnownCauses) {
    const Observations seen = replay(cause.name);
    EXPECT_EQ(occupancy_of(seen.activities.at(0), hopper_limits()).theoretical,
              parse_ncu_log(seen.ncu_log).at(0).counters.theoretical_occupancy)
        << cause.name;
  }
}

TEST(Recorded, CountersChangeWithoutAJudgement) {
  const Profile before = diagnose(replay("strided_copy"), {}, nullptr);
  const std::string text = render(diagnose(replay("perfect_copy"), {}, &before));
  EXPECT_THAT(text,
              testing::AllOf(HasSubstr("better: 352 µs -> 124 µs"), HasSubstr("sectors a load 32 -> 16;")));
}

}  // namespace
}  // namespace winnow::profile
