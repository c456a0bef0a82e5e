#include <random>

#include "judge/stages/sanitizer.hpp"
#include "support.hpp"

namespace winnow::profile {
namespace {

using testing::ElementsAre;
using testing::HasSubstr;
using testing::IsEmpty;
using testing::Pair;

TEST(Ncu, NeverTouchesTheClocks) {
  const auto arguments = ncu_arguments({.major = 9}, false);
  const auto option = std::find(arguments.begin(), arguments.end(), "--clock-control");
  ASSERT_NE(option, arguments.end());
  EXPECT_EQ(option[1], "none");
}

TEST(Ncu, AsksEachChipOnlyForWhatItHas) {
  EXPECT_THAT(ncu_arguments({.major = 9}, false).back(), HasSubstr("gmma"));
  EXPECT_THAT(ncu_arguments({.major = 8}, false).back(), testing::Not(HasSubstr("gmma")));
  EXPECT_THAT(ncu_arguments({.major = 10}, false).back(), testing::Not(HasSubstr("gmma")));
  EXPECT_THAT(ncu_arguments({.major = 8}, false).back(),
              testing::AllOf(HasSubstr("ldgsts"), testing::Not(HasSubstr("tma"))));
  EXPECT_THAT(ncu_arguments({.major = 7, .minor = 5}, false).back(), testing::Not(HasSubstr("ldgsts")));
  EXPECT_THAT(ncu_arguments({.major = 12}, false).back(), HasSubstr("dram__bytes_op_read.sum"));
  EXPECT_THAT(ncu_arguments({.major = 12, .minor = 1}, false).back(),
              testing::AllOf(HasSubstr("lts__d_sectors_fill_sysmem.sum"), testing::Not(HasSubstr("dram__"))));
}

// Untrimmed, with grouped digits: 2^24 floats, each in a sector of its own.
TEST(Ncu, ReadsAWholeLog) {
  const auto launches = parse_ncu_log(recorded("ncu.log"));
  ASSERT_EQ(launches.size(), 2);
  EXPECT_EQ(launches[0].name, "copy(float const*, float*, int)");
  EXPECT_THAT(launches[1].grid, ElementsAre(32768, 1, 1));
  const Counters& counters = launches[0].counters;
  EXPECT_EQ(counters.loads.sectors, 1 << 24);
  EXPECT_EQ(counters.loads.sectors_per_request(), 32);
  EXPECT_EQ(counters.loads.ideal_per_request(), 4);
  EXPECT_EQ(ranked(counters.stalls).front().first, "long_scoreboard");
}

TEST(Ncu, ARefusalSaysWhatToDo) {
  const std::string denied = "==ERROR== ERR_NVGPUCTRPERM - The user does not have permission\n";
  EXPECT_THAT(parse_ncu_log(denied), IsEmpty());
  EXPECT_THAT(ncu_refusal(denied), HasSubstr("NVreg_RestrictProfilingToAdminUsers=0"));
  EXPECT_THAT(ncu_refusal("==ERROR== Failed to initialize the profiler\n"),
              HasSubstr("Failed to initialize"));
  EXPECT_EQ(ncu_refusal(recorded("ncu.log")), "");
}

TEST(Sass, CountsWidthsAndFindsLines) {
  const auto kernels = parse_sass(recorded("kernels.sass"));
  ASSERT_EQ(kernels.size(), 2);
  EXPECT_EQ(kernels[0].name, "n3::transpose(float const*, float*, int)");
  EXPECT_THAT(kernels[0].summary.loads, ElementsAre(Pair(32, 4)));
  EXPECT_THAT(kernels[0].places.at(Operation::Shared),
              ElementsAre(Pair(SourcePlace{"cuda.cu", 20}, 4), Pair(SourcePlace{"cuda.cu", 22}, 4)));
  EXPECT_THAT(kernels[1].summary.stores, ElementsAre(Pair(128, 1)));
}

TEST(Sass, TellsTensorInstructionsFromThoseThatOnlyUseTheirPipe) {
  const auto kernels = parse_sass(
      ".text.k:\n/*0*/ HFMA2.MMA R5, -RZ ;\n/*1*/ @!P0 HGMMA.64x256x16.F32 R24 ;\n/*2*/ STL.64 [R1], R2 ;\n");
  EXPECT_EQ(kernels.at(0).summary.tensor_instructions, 1);
  EXPECT_EQ(kernels.at(0).summary.local_accesses, 1);
}

TEST(Sass, CountsTheLoadsThatFollowTheFirstUseOfALoadedValue) {
  const auto late = [](const std::string& between) {
    return parse_sass(
               ".text.k:\n/*0*/ LDG.E.128 R4, desc[UR4][R2.64] ;\n/*1*/ " + between +
               " ;\n/*2*/ LDG.E R9, desc[UR4][R2.64+0x10] ;\n/*3*/ @P0 LDGSTS.E [R0], desc[UR4][R2.64] ;\n")
        .at(0)
        .summary.late_loads;
  };
  for (const char* use : {"FADD R1, R0, -R7", "@!P0 STS [R0], R4.reuse", "STG.E desc[UR4][R6.64], R0"})
    EXPECT_EQ(late(use), 2) << use;
  for (const char* other : {"FADD R1, R8, R40", "IMAD R1, R0, UR4, RZ", "MOV R4, R0", "BAR.SYNC 0x0"})
    EXPECT_EQ(late(other), 0) << other;
}

TEST(Sass, CountsOnlyWaitsThatLeaveNoWgmmaInFlight) {
  const auto kernels = parse_sass(
      ".text.k:\n/*0*/ QGMMA.64x64x32.F32 R24 ;\n/*1*/ HMMA.16816.F32 R4 ;\n"
      "/*2*/ WARPGROUP.DEPBAR.LE gsb0, 0x1 ;\n/*3*/ WARPGROUP.DEPBAR.LE gsb0, 0x0 ;\n");
  EXPECT_EQ(kernels.at(0).summary.wgmma_instructions, 1);
  EXPECT_EQ(kernels.at(0).summary.wgmma_full_waits, 1);
}

TEST(Ptx, AnEntryEndsAtItsOwnBrace) {
  EXPECT_EQ(ptx_entry(".visible .entry a(\n)\n{\n.loc 1 2 3\n{\nx;\n}\nret;\n}\n.entry b(\n", "a"),
            ".entry a(\n)\n{\n{\nx;\n}\nret;\n}\n");
}

TEST(Names, LoseScopesAndArguments) {
  EXPECT_EQ(judge::bare_kernel_name("void at::native::(anonymous namespace)::scale<a::b>(float*)"), "scale");
  EXPECT_EQ(judge::bare_kernel_name("void each<4, (anonymous namespace)::f>(int)"), "each");
  EXPECT_EQ(judge::bare_kernel_name("product"), "product");
}

TEST(Sanitizer, MemcheckGivesThePlaceAndTheDistance) {
  const judge::SanitizerLog log = judge::parse_sanitizer_log(recorded("memcheck.log"));
  ASSERT_EQ(log.errors.size(), 2);
  EXPECT_EQ(log.errors[0].headline, "Invalid __global__ read of size 4 bytes");
  EXPECT_THAT(log.errors[0].details, HasSubstr("1 bytes after the nearest allocation"));
  EXPECT_EQ(log.errors[0].frames.at(0).file, "cuda.cu");
  EXPECT_EQ(log.errors[0].frames.at(0).line, 5);
  EXPECT_EQ(log.complaint, "");
}

TEST(Sanitizer, RacecheckGivesBothPlaces) {
  const judge::SanitizerLog log = judge::parse_sanitizer_log(recorded("racecheck.log"));
  ASSERT_EQ(log.errors.size(), 1);
  EXPECT_EQ(log.errors[0].frames.at(0).line, 8);
  EXPECT_EQ(log.errors[0].frames.at(1).line, 9);
}

TEST(Sanitizer, EarlyReleasesOfCuda12PutTheFunctionLast) {
  const judge::SanitizerLog log = judge::parse_sanitizer_log(
      "========= Error: Race reported between Write access at 0x278 in /b/cuda.cu:8:n::sum(float *)\n"
      "=========     and Read access at 0x298 in /b/cuda.cu:9:n::sum(float *) [64 hazards]\n"
      "========= Invalid __global__ read of size 4 bytes\n"
      "=========     at 0x70 in n::copy(float *)\n");
  ASSERT_EQ(log.errors.size(), 2);
  EXPECT_THAT(log.errors[0].frames.at(0), testing::FieldsAre("n::sum(float *)", "/b/cuda.cu", 8));
  EXPECT_EQ(log.errors[0].frames.at(1).line, 9);
  EXPECT_THAT(log.errors[1].frames.at(0), testing::FieldsAre("n::copy(float *)", "", 0));
}

TEST(Sanitizer, TheToolsOwnFailureIsNoErrorOfTheCandidate) {
  const judge::SanitizerLog log = judge::parse_sanitizer_log("========= Error: Device not supported.\n");
  EXPECT_THAT(log.errors, IsEmpty());
  EXPECT_THAT(log.complaint, HasSubstr("Device not supported"));
}

// The candidate's process can write to any of these.
TEST(Parsers, SurviveDamagedText) {
  std::mt19937 random(7);
  for (const char* file : {"ncu.log", "kernels.sass", "memcheck.log", "racecheck.log"}) {
    const std::string whole = recorded(file);
    for (int round = 0; round < 25; ++round) {
      std::string text = whole.substr(0, 1 + random() % whole.size());
      for (int i = 0; i < 20; ++i) text[random() % text.size()] = "\",\n :.@<>-9e"[random() % 12];
      for (const CountedLaunch& launch : parse_ncu_log(text)) {
        double total = 0;
        for (const auto& stall : launch.counters.stalls) total += stall.second;
        EXPECT_NEAR(total, 100, 1e-6);
      }
      EXPECT_NO_THROW((parse_sass(text), parse_cpu_assembly(text), judge::parse_sanitizer_log(text)));
    }
  }
}

}  // namespace
}  // namespace winnow::profile
