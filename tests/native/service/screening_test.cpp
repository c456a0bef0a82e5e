#include "../judge/fake_judge.hpp"
#include "service/tuner.hpp"

namespace winnow::service {
namespace {

class GpuScreening : public judge::FakeJudge {
 protected:
  GpuScreening() {
    options.device = "cuda";
    for (int microseconds = 40; microseconds > 10; --microseconds)
      variants.push_back({{{"US", microseconds}}, std::to_string(microseconds)});
  }

  void screen(const judge::Progress& progress) {
    screen_variants(judge, {.problem = problem, .kernel = {"kernel.py", "0"}, .options = options}, variants,
                    tried, progress);
  }

  int used() {
    return workers->count([](const judge::FakeWorker& worker) { return !worker.candidate.empty(); });
  }

  std::vector<Variant> variants;
  std::vector<TunedVariant> tried;
};

TEST_F(GpuScreening, AFewWorkersTakeAllVariantsAndEachKeepsItsOwnTime) {
  screen({});
  ASSERT_EQ(tried.size(), variants.size());
  for (std::size_t i = 0; i < tried.size(); ++i) {
    EXPECT_EQ(tried[i].variant.code, variants[i].code);
    EXPECT_EQ(tried[i].evaluation.timing.value().candidate.span.median, std::stod(variants[i].code));
  }
  EXPECT_THAT(used(), testing::AllOf(testing::Ge(2), testing::Le(4)));
}

TEST_F(GpuScreening, DroppingNanCostsNoWorkerButAStrayWriteOnItDoes) {
  judge::protocol::Differences on_nan{{}, {{{.wrong = 1}}}};
  workers->on_each_slot([&](const judge::protocol::Run& run, bool) {
    return run.draw.variant == judge::Variant::Specials ? on_nan : judge::protocol::Differences{{}, {{}}};
  });
  screen({});
  EXPECT_TRUE(judge::has_code(tried.back().evaluation.findings, judge::Code::NanHandling));
  const int shared = used();
  EXPECT_LE(shared, 4);

  on_nan.inputs = {{.after = 4}};
  screen({});
  EXPECT_EQ(used() - shared, variants.size());
}

TEST_F(GpuScreening, AmongManyTuningsItHasOneWorkerAndMoreOnceTheyHaveEnded) {
  std::atomic<int>& tunings = judge.tunings(judge.specs("cuda"));
  tunings = 15;
  screen({});
  EXPECT_EQ(used(), 1);
  EXPECT_EQ(tunings, 15);

  on_candidates_call([](judge::FakeWorker& worker, const auto&) {
    base::sleep_for(0.001);
    return base::json_of(judge::FakeWorkers::call(worker));
  });
  screen([&](std::string_view stage) {
    if (stage.starts_with("variant 2 ")) tunings -= 15;
  });
  EXPECT_GE(used(), 3);
  EXPECT_EQ(tried.size(), 2 * variants.size());
}

TEST_F(GpuScreening, OnlyAVariantThatCouldWinGetsAContest) {
  variants = {{{{"US", 50}}, "50"}, {{{"US", 51}}, "51"}, {{{"US", 52}}, "52"}};
  // Every third call of the last is far quicker.
  on_candidates_call([calls = 0](judge::FakeWorker& worker, const auto&) mutable {
    const bool quick = worker.candidate == "52" && ++calls % 3 == 0;
    return base::json_of(judge::FakeWorkers::call(worker, quick ? 0.8 : 1));
  });
  const Tuning tuning =
      tune(judge, {.problem = problem, .kernel = {"kernel.py", "0"}, .options = options}, variants, {});
  EXPECT_EQ(tuning.best()->variant.code, "50");
  EXPECT_FALSE(tuning.variants.at(1).contest);
  EXPECT_TRUE(tuning.variants.at(2).contest);
}

TEST_F(GpuScreening, AnInterruptionKeepsWhatWasJudged) {
  std::stop_source stop;
  const base::CancelScope scope(stop.get_token());
  const auto stop_at_tenth = [&](std::string_view stage) {
    if (stage.starts_with("variant 10 ")) stop.request_stop();
  };
  EXPECT_THROW(screen(stop_at_tenth), base::Cancelled);
  EXPECT_THAT(tried.size(), testing::AllOf(testing::Ge(6U), testing::Le(9U)));
  for (const TunedVariant& one : tried) EXPECT_TRUE(one.evaluation.correct());
}

}  // namespace
}  // namespace winnow::service
