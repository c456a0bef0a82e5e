#include <gmock/gmock.h>

#include "judge/workers/link.hpp"

namespace winnow::judge {
namespace {

template <typename Reply>
auto merged(const std::vector<Reply>& of_ranks) {
  std::vector<worker::Reply> answers;
  for (const Reply& reply : of_ranks) {
    if constexpr (requires { reply.record; }) {
      answers.push_back({base::json_of(reply), Json::array({base::json_of(reply.record)})});
    } else {
      answers.push_back({base::json_of(reply)});
    }
  }
  return read_replies<Reply>(std::move(answers));
}

TEST(Protocol, RanksLookLikeOneWorkerThatIsAsSlowAsTheSlowest) {
  const auto all =
      merged<protocol::Returned>({{.structure = "a", .outputs = {{"x"}}, .record = {5, 5, 9}},
                                  {.structure = "b", .outputs = {{"x"}}, .late = true, .record = {7, 1, 8}}});
  EXPECT_EQ(all->structure, "a; on rank 1, b");
  EXPECT_EQ(all->outputs.at(1).name, "x on rank 1");
  EXPECT_TRUE(all->late);
  EXPECT_EQ(std::tie(all->record.busy_us, all->record.kernel_us, all->record.host_us), std::tuple(7, 5, 9));
  EXPECT_THROW((void)merged<protocol::Probed>({{1}, {2}}), base::MachineError);
}

TEST(Protocol, EachRankGetsBackWhatItsOwnReferenceStaged) {
  protocol::Call call{
      .setup = {.inputs = *merged<protocol::Staged>({{{Json{{"at", 0}}}}, {{Json{{"at", 512}}}}})}};
  EXPECT_EQ(base::json_of(call)["setup"]["inputs"]["at"], 0);
  choose_rank(call, 1);
  EXPECT_EQ(base::json_of(call)["setup"]["inputs"]["at"], 512);
}

TEST(Protocol, TheSlotsOfABurstAreSharedOutAndMergedOneByOne) {
  const auto allowing = [](double first, double second) {
    return protocol::SlotToCheck{.allowances = {{{{.relative = first}}, {{.relative = second}}}}};
  };
  protocol::CheckExchange check{.slots = {allowing(1, 2), allowing(3, 4)}};
  choose_rank(check, 1);
  EXPECT_EQ(base::json_of(check)["slots"][1]["allowances"][0]["relative"], 4);

  const auto wrong = [](std::uint64_t count) { return protocol::Differences{{}, {{{.wrong = count}}}}; };
  const auto all = merged<protocol::CheckedSlots>({{{wrong(1), wrong(2)}}, {{wrong(3), wrong(4)}}});
  ASSERT_EQ(all->slots.size(), 2);
  EXPECT_EQ(all->slots[0].targets.at(1).tally.wrong, 3);
  EXPECT_EQ(all->slots[1].targets.at(0).tally.wrong, 2);
}

TEST(Protocol, AReplyWithAMissingUnknownOrMistypedFieldIsALoss) {
  for (const char* body :
       {"{}", R"({"calls": 1, "more": 2})", R"({"calls": -1})", R"({"calls": null})", R"({"calls": 1.5})"}) {
    std::vector<worker::Reply> answers;
    answers.push_back({Json::parse(body)});
    const auto reply = read_replies<protocol::Repeated>(std::move(answers));
    ASSERT_FALSE(reply) << body;
    EXPECT_EQ(std::get<worker::Lost>(reply.error().what).how, worker::Lost::How::Garbled);
  }
}

}  // namespace
}  // namespace winnow::judge
