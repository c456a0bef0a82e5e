#include <fmt/core.h>

#include <functional>
#include <set>

#include "support.hpp"

namespace winnow::profile {
namespace {

using testing::Contains;
using testing::ElementsAre;
using testing::HasSubstr;
using testing::IsEmpty;
using testing::Not;

// Nothing is wrong with these, so each test shows what its own change causes.
Counters blameless() {
  return {.dram_read_bytes = 2e8,
          .dram_write_bytes = 2e8,
          .memory_use = {{"DRAM", 25}, {"L2", 20}, {"L1 and shared memory", 10}},
          .pipe_use = {{"fma", 5}, {"tensor", 0}},
          .active_lanes = 32,
          .loads = {1000, 16'000, 512'000},
          .stores = {1000, 16'000, 512'000},
          .stalls = {{"long_scoreboard", 60}, {"wait", 40}}};
}

std::vector<std::string> hints_for(const Observations& seen,
                                   const std::function<void(Counters&)>& change = {}) {
  Profile profile = diagnose(seen, {}, nullptr);
  Counters& counters = profile.kernels[0].counters.emplace(blameless());
  if (change) change(counters);
  profile.bound = find_limit(profile).bound;
  return codes_of(choose_hints(profile));
}

Observations product(const char* dtype) {
  Observations seen = invented(40'000);
  seen.work.matrix_flops = 400'000'000'000;
  seen.work.dtype = dtype;
  return seen;
}

TEST(Rules, BlamelessCountersGiveNoHint) { EXPECT_THAT(hints_for(invented(400)), IsEmpty()); }

TEST(Rules, EachFiresOnItsOwnFigure) {
  const std::vector<std::pair<const char*, std::function<void(Counters&)>>> faults{
      {"coalesce", [](Counters& c) { c.stores.used_bytes /= 8; }},
      {"spills", [](Counters& c) { c.local_sectors = 50'000; }},
      {"wide_loads", [](Counters& c) { c.loads.requests *= 4; }},
      {"reuse_data", [](Counters& c) { c.dram_read_bytes *= 5; }},
      {"fewer_atomics", [](Counters& c) { c.atomic_sectors = 16'000; }},
      {"avoid_double", [](Counters& c) { c.pipe_use["fp64"] = 80; }},
      {"special_functions", [](Counters& c) { c.pipe_use["special function"] = 80; }},
      {"fewer_instructions", [](Counters& c) { c.issue_use = 85; }},
      {"barriers",
       [](Counters& c) {
         c.stalls = {{"barrier", 100}};
       }},
      {"idle_lanes", [](Counters& c) { c.active_lanes = 1; }},
  };
  for (const auto& fault : faults)
    EXPECT_THAT(hints_for(invented(400), fault.second), ElementsAre(fault.first));
}

Observations with_metrics(Observations seen, const std::map<std::string, double>& metrics) {
  std::string names = R"("ID","Kernel Name","Grid Size","Block Size","CC")";
  std::string values = R"x("0","work(float*)","(10000, 1, 1)","(256, 1, 1)","9.0")x";
  for (const auto& [name, value] : metrics) {
    names += fmt::format(",\"{}\"", name);
    values += fmt::format(",\"{}\"", value);
  }
  seen.ncu_log =
      names + ",\"smsp__average_warps_issue_stalled_wait_per_issue_active.ratio\"\n" + values + ",\"1\"\n";
  return seen;
}

Observations with_dram_counters(Observations seen, double read, double written) {
  return with_metrics(std::move(seen), {{"dram__bytes_read.sum", read}, {"dram__bytes_write.sum", written}});
}

// The first figures are those of a gather of whole rows on an H100.
TEST(Rules, CopiesWhoseBytesWereNotCountedAreNotCalledUncoalesced) {
  const auto ideal = [](double async_bytes) {
    Observations seen =
        with_metrics(invented(400), {{"l1tex__t_requests_pipe_lsu_mem_global_op_ld.sum", 40'960},
                                     {"l1tex__t_sectors_pipe_lsu_mem_global_op_ld.sum", 565'248},
                                     {"smsp__sass_data_bytes_mem_global_op_ld.sum", 524'288},
                                     {"smsp__sass_data_bytes_mem_global_op_ldgsts.sum", async_bytes}});
    seen.code = {{.name = "work(float*)", .summary = {.mix = {{"LDGSTS", 9}}, .loads = {{32, 1}, {128, 9}}}}};
    return diagnose(seen, {}, nullptr).kernels.at(0).counters.value().loads.ideal_per_request();
  };
  EXPECT_NEAR(ideal(262'144), 13.8, 0.01);
  EXPECT_NEAR(ideal(16 * 565'248 - 524'288), 6.9, 0.01);
}

TEST(Limit, WhatAKernelDoesNotReadNeedNotBeRead) {
  const Profile whole = diagnose(with_dram_counters(invented(100), 2e8, 2e8), {}, nullptr);
  EXPECT_TRUE(whole.at_limit());
  const Profile masked = diagnose(with_dram_counters(invented(100), 1e8, 2e8), {}, nullptr);
  EXPECT_EQ(masked.least.bytes, 3e8);
  EXPECT_TRUE(masked.least.overcounted);
  EXPECT_FALSE(masked.at_limit());

  Observations warm = with_dram_counters(invented(100), 1e8, 2e8);
  warm.timing.cache = "warm";
  EXPECT_EQ(diagnose(warm, {}, nullptr).least.bytes, 4e8);
}

TEST(Limit, AFloorIsCalledSoftIfTheOutputsStayInTheCache) {
  const auto advice = [](double written) {
    return diagnose(with_dram_counters(invented(100), 2e8, written), {}, nullptr).hints.at(0).message;
  };
  EXPECT_THAT(advice(1e7), HasSubstr("stay in L2"));
  EXPECT_THAT(advice(1.8e8), Not(HasSubstr("stay in L2")));
}

TEST(Limit, AShortKernelIsToldWhatIsLeftBesideItsLaunch) {
  Observations seen = invented(7);
  seen.work = {.bytes = 8'000'000, .dtype = "float32", .output_bytes = 4'000'000};
  EXPECT_THAT(render(diagnose(seen, {}, nullptr)), HasSubstr("3.5x is left to gain, or 2x if the launch"));
  EXPECT_THAT(render(diagnose(invented(400), {}, nullptr)), Not(HasSubstr("if the launch")));
}

TEST(Rules, ABroadcastIsCoalesced) {
  EXPECT_THAT(hints_for(invented(400),
                        [](Counters& c) {
                          c.loads = {1000, 1000, 4000};
                        }),
              Not(Contains("coalesce")));
}

TEST(Rules, BankConflictsNeedSharedMemory) {
  const auto conflicts = [](Counters& c) {
    c.shared_wavefronts = 1000;
    c.bank_conflicts = 900;
    c.memory_use["L1 and shared memory"] = 90;
  };
  Observations seen = invented(400);
  EXPECT_THAT(hints_for(seen, conflicts), IsEmpty());
  seen.activities[0].shared_bytes = 4096;
  EXPECT_THAT(hints_for(seen, conflicts), ElementsAre("bank_conflicts"));
}

TEST(Rules, TensorCoresNeedMatrixWorkInATypeThatTheyServe) {
  EXPECT_THAT(hints_for(product("float16")), ElementsAre("tensor_cores"));
  EXPECT_THAT(hints_for(product("float32")), ElementsAre("tile_product"));
  EXPECT_THAT(hints_for(product("float16"), [](Counters& c) { c.pipe_use["tensor"] = 1; }),
              ElementsAre("pipeline_loads", "wgmma"));
  Observations maximum = product("float16");
  maximum.work.matrix_flops = 0;
  EXPECT_THAT(hints_for(maximum), IsEmpty());
}

TEST(Rules, AdviceNeedsAGpuThatCanFollowIt) {
  Observations seen = product("float16");
  const auto on = [&](int major) {
    seen.device.gpu->major = major;
    return hints_for(seen, [](Counters& c) { c.pipe_use["tensor"] = 1; });
  };
  EXPECT_THAT(on(8), ElementsAre("pipeline_loads"));
  EXPECT_THAT(on(7), ElementsAre("overlap_products"));
}

// As attention over a short sequence, whose floor is its bytes.
TEST(Rules, ATensorCoreKernelMayHaveFewWarpsThatWaitAtBarriers) {
  Observations seen = invented(400);
  seen.activities[0].registers = 255;
  seen.work.dtype = "float16";
  seen.work.matrix_flops = 40'000'000'000;
  const auto with_tensor_use = [&](double percent) {
    return hints_for(seen, [=](Counters& c) {
      c.pipe_use["tensor"] = percent;
      c.stalls = {{"barrier", 100}};
    });
  };
  EXPECT_THAT(with_tensor_use(0), ElementsAre("occupancy", "barriers"));
  EXPECT_THAT(with_tensor_use(10), IsEmpty());
}

TEST(Rules, EachKernelOfAFileIsAdvisedInItsOwnLanguage) {
  const base::Source mixed{"kernel.py", R"(import triton
@triton.jit
def first(x): pass
SOURCE = """
extern "C" __global__ void second(float* x) {}
""")"};
  const auto advice_for = [&](const char* name) {
    Observations seen = invented(400);
    seen.activities[0].name = name;
    seen.activities[0].local_bytes = 256;
    return diagnose(seen, mixed, nullptr).hints.at(0).message;
  };
  EXPECT_THAT(advice_for("first"), HasSubstr("num_warps"));
  EXPECT_THAT(advice_for("second"), HasSubstr("__launch_bounds__"));
  EXPECT_THAT(advice_for("from_a_header(float*)"), HasSubstr("__launch_bounds__"));
}

TEST(Guides, FollowTheHintsOrTheProductsAndAreAllShipped) {
  std::set<std::string> named;
  const auto guides_for = [&](const Observations& seen, const char* hint) {
    Profile profile = diagnose(seen, {}, nullptr);
    profile.hints = {{hint}};
    std::vector<std::string> guides = choose_guides(profile);
    named.insert(guides.begin(), guides.end());
    return guides;
  };
  Observations seen = invented(400);
  EXPECT_THAT(guides_for(seen, "barriers"), ElementsAre("reductions", "scans"));
  EXPECT_THAT(guides_for(seen, "coalesce"), ElementsAre("gathers"));
  EXPECT_THAT(guides_for(product("float16"), "wgmma"), ElementsAre("products", "attention", "hopper"));
  EXPECT_THAT(guides_for(product("float16"), "stop"), IsEmpty());
  seen.work.matrix_flops = 200'000'000;
  EXPECT_THAT(guides_for(seen, "wide_loads"), ElementsAre("products", "attention", "matvec"));
  seen.device.gpu.reset();
  EXPECT_THAT(guides_for(seen, "vectorise"), IsEmpty());

  std::set<std::string> shipped;
  for (const auto& guide : std::filesystem::directory_iterator(WINNOW_SOURCE_DIR "/python/winnow/guides"))
    shipped.insert(guide.path().filename());
  EXPECT_EQ(named, shipped);
}

TEST(Rules, OccupancyAdviceNeedsAGridThatFillsTheGpu) {
  Observations seen = invented(400);
  seen.activities[0].registers = 255;
  EXPECT_THAT(hints_for(seen), ElementsAre("occupancy"));
  seen.activities[0].grid = {20, 1, 1};
  EXPECT_THAT(hints_for(seen), ElementsAre("more_blocks"));
  seen.activities[0] = {.name = "work", .own = true, .grid = {200, 1, 1}, .block = {64, 1, 1}};
  EXPECT_THAT(hints_for(seen), ElementsAre("more_threads"));
}

TEST(Rules, ThreeAtMostAndTheLargestFirst) {
  EXPECT_THAT(hints_for(invented(4000),
                        [](Counters& c) {
                          c.active_lanes = 1;
                          c.pipe_use["fp64"] = 90;
                          c.stalls = {{"barrier", 80}, {"wait", 20}};
                          c.dram_read_bytes *= 5;
                        }),
              ElementsAre("idle_lanes", "avoid_double", "barriers"));
}

TEST(Rules, SeveralPassesAndCopies) {
  Observations seen = invented(400);
  seen.activities.push_back({.name = "second", .duration_us = 300});
  seen.activities.push_back(
      {.kind = measure::ActivityKind::Copy, .name = "copy to host", .duration_us = 100});
  const Profile profile = diagnose(seen, {}, nullptr);
  EXPECT_THAT(codes_of(profile.hints), ElementsAre("fuse_passes", "avoid_copies"));
  EXPECT_DOUBLE_EQ(profile.kernels[0].time_us, 200);
  EXPECT_DOUBLE_EQ(profile.kernels[2].share, 0.125);
}

TEST(Rules, OnTheCpu) {
  Observations seen = invented(40'000);
  seen.device.gpu.reset();
  seen.busy_threads = 1;
  seen.remarks = "candidate.py:12: loop not vectorized: control flow in loop.\n";
  const Profile profile = diagnose(seen, {}, nullptr);
  ASSERT_THAT(codes_of(profile.hints), ElementsAre("use_threads", "vectorise"));
  EXPECT_EQ(profile.hints[1].line, 12);
  seen.busy_threads = 15;
  seen.vectorised_by_hand = true;
  EXPECT_THAT(diagnose(seen, {}, nullptr).hints, IsEmpty());
  seen.vectorised_by_hand = false;
  seen.remarks += "candidate.py:14: loop vectorized using 32 byte vectors\n";
  EXPECT_THAT(diagnose(seen, {}, nullptr).hints, IsEmpty());
}

TEST(WithoutCounters, TheLimitIsNamedAndTheReasonGiven) {
  const Profile profile = diagnose(invented(102), {}, nullptr);
  EXPECT_EQ(profile.bound, Bound::Memory);
  EXPECT_THAT(render(profile), testing::AllOf(HasSubstr("Stop here"), HasSubstr("ncu was not found")));
  EXPECT_EQ(diagnose(invented(1000), {}, nullptr).bound, Bound::Latency);
}

Observations against(double time_us, double baseline_us, measure::Outcome outcome) {
  Observations seen = invented(time_us);
  seen.timing.baseline = "best.py";
  seen.timing.reference.span.median = baseline_us;
  seen.timing.speedup.value = baseline_us / time_us;
  seen.timing.outcome = outcome;
  return seen;
}

TEST(Baseline, ASlowerKernelIsNeverToldToStop) {
  const Profile profile = diagnose(against(100, 80, measure::Outcome::Slower), {}, nullptr);
  EXPECT_THAT(codes_of(profile.hints), ElementsAre("keep_going"));
  EXPECT_DOUBLE_EQ(profile.sol(), 0.8);
  EXPECT_THAT(render(profile),
              testing::AllOf(HasSubstr("baseline   80.0 µs (best.py): 0.8x, slower"),
                             HasSubstr("at most 1.25x is left"), HasSubstr("bytes that move twice")));
  EXPECT_THAT(codes_of(diagnose(against(100, 100, measure::Outcome::Tie), {}, nullptr).hints),
              ElementsAre("stop"));
}

TEST(Baseline, RefutesACountAsTheCandidateDoes) {
  EXPECT_TRUE(diagnose(against(100, 10, measure::Outcome::Slower), {}, nullptr).least.overcounted);
}

TEST(Baseline, ALossInTheLoopPointsAtTheHostIfThatSetsThePace) {
  Observations seen = against(100, 150, measure::Outcome::Faster);
  seen.timing.loop = judge::Loop{320, 160, {0.5}, measure::Outcome::Slower};
  const Profile profile = diagnose(seen, {}, nullptr);
  EXPECT_THAT(codes_of(profile.hints), ElementsAre("host_overhead"));
  EXPECT_THAT(render(profile),
              HasSubstr("loop       320 µs a call, back to back, against 160 µs: 0.5x, slower"));
  EXPECT_THAT(render(profile, {.speedup = false}),
              testing::AllOf(HasSubstr("320 µs a call"), Not(HasSubstr("160 µs")), Not(HasSubstr("150 µs")),
                             Not(HasSubstr("baseline"))));
  seen.timing.loop = judge::Loop{100, 80, {0.8}, measure::Outcome::Slower};
  EXPECT_THAT(codes_of(diagnose(seen, {}, nullptr).hints), ElementsAre("keep_going"));
}

TEST(Change, IsJudgedAgainstTheNoise) {
  const Profile before = diagnose(invented(400), {}, nullptr);
  const auto trend = [&](double time_us, double deviation) {
    Observations seen = invented(time_us);
    seen.timing.candidate.span.std = deviation;
    return diagnose(seen, {}, &before).change.value_or(Change{}).trend;
  };
  EXPECT_EQ(trend(300, 0), Trend::Better);
  EXPECT_EQ(trend(450, 0), Trend::Worse);
  EXPECT_EQ(trend(404, 0), Trend::Unclear);
  EXPECT_EQ(trend(450, 300), Trend::Unclear);
  EXPECT_THAT(render(diagnose(invented(400), {}, &before)), HasSubstr("no clear change"));
}

TEST(LeastTime, IsTheLargestFloor) {
  Observations seen = invented(1000);
  const auto least = [&] { return judge::least_time(seen.work, seen.timing, seen.ceilings); };
  EXPECT_DOUBLE_EQ(least().sol(1000), 0.1);
  seen.work.output_bytes = 0;
  EXPECT_DOUBLE_EQ(least().bandwidth_gb_s, 4400);
  seen.work = {.bytes = 4000, .matrix_flops = 400'000'000'000, .dtype = "float16"};
  EXPECT_DOUBLE_EQ(least().us(), 500);
  seen.work = {.bytes = 4000};
  EXPECT_DOUBLE_EQ(least().us(), 1.5);
  seen.work = {.bytes = 16'000'000};
  seen.timing.cache = "warm";
  EXPECT_DOUBLE_EQ(least().us(), 2);
}

TEST(LeastTime, DropsACountThatTheCandidateRefutes) {
  Observations gather = invented(10);
  gather.work.output_bytes = 8'800'000;
  const judge::LeastTime least = judge::least_time(gather.work, gather.timing, gather.ceilings);
  EXPECT_TRUE(least.overcounted);
  EXPECT_DOUBLE_EQ(least.us(), 2);
}

TEST(Occupancy, NamesItsLimiter) {
  const auto of = [](int threads, int registers, int shared_bytes) {
    const Occupancy occupancy = occupancy_of(
        {.block = {threads, 1, 1}, .registers = registers, .shared_bytes = shared_bytes}, hopper_limits());
    return std::pair(occupancy.theoretical, occupancy.limiter);
  };
  EXPECT_EQ(of(256, 32, 0), std::pair(100.0, Limiter::Warps));
  EXPECT_EQ(of(256, 80, 0), std::pair(37.5, Limiter::Registers));
  EXPECT_EQ(of(256, 32, 100'000), std::pair(25.0, Limiter::SharedMemory));
  EXPECT_EQ(of(32, 16, 0), std::pair(50.0, Limiter::Blocks));
}

}  // namespace
}  // namespace winnow::profile
