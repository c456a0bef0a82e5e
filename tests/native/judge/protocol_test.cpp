#include <gmock/gmock.h>

#include "base/text.hpp"
#include "judge/workers/link.hpp"
#include "sandbox/process.hpp"

namespace winnow::judge {
namespace {

template <typename T>
Json form_of() {
  if constexpr (std::is_same_v<T, Json>) {
    return "any";
  } else if constexpr (base::IsPlain<T>) {
    return base::IsText<T>           ? "str"
           : std::is_same_v<T, bool> ? "bool"
           : std::is_integral_v<T>   ? "int"
                                     : "float";
  } else if constexpr (std::is_enum_v<T>) {
    return base::join(base::all_names<T>(), "|");
  } else if constexpr (requires(T value) { value.json_value(); }) {
    return form_of<std::remove_cvref_t<decltype(T{}.json_value())>>();
  } else if constexpr (base::HasFields<T>) {
    Json fields = Json::object();
    T{}.each_field([&]<typename Field>(std::string_view name, const Field&) {
      fields[std::string(name)] = form_of<Field>();
    });
    return fields;
  } else if constexpr (base::IsMap<T>) {
    return Json::array({"map", form_of<typename T::mapped_type>()});
  } else if constexpr (base::IsTuple<T>) {
    return std::apply(
        []<typename... Items>(const Items&...) {
          return Json::array({"tuple", form_of<Items>()...});
        },
        T{});
  } else {
    return Json::array({base::IsOptional<T> ? "optional" : "list", form_of<typename T::value_type>()});
  }
}

// One side may leave untyped what it only passes on.
void expect_alike(const Json& ours, const Json& python, const std::string& place) {
  if (ours == "any" || python == "any") return;
  if (ours.is_string() || ours.type() != python.type() || ours.size() != python.size()) {
    EXPECT_EQ(ours, python) << place;
    return;
  }
  for (const auto& item : ours.items()) {
    const Json other =
        ours.is_array() ? python[std::stoul(item.key())] : python.value(item.key(), Json("missing"));
    expect_alike(item.value(), other, place + "." + item.key());
  }
}

TEST(Protocol, PythonMirrorsEveryMessage) {
  Json ours;
  std::apply(
      [&]<typename... Requests>(const Requests&...) {
        ((ours[Requests::kName] = Json::array({form_of<Requests>(), form_of<typename Requests::Reply>()})),
         ...);
      },
      protocol::Requests{});
  const sandbox::Completion described =
      sandbox::run({WINNOW_PYTHON, WINNOW_PACKAGE_DIR},
                   {.arguments = {WINNOW_PYTHON, WINNOW_SOURCE_DIR "/tests/native/judge/describe_protocol.py",
                                  WINNOW_SOURCE_DIR "/python/winnow/worker/protocol.py"}});
  ASSERT_TRUE(described.succeeded()) << described.output;
  expect_alike(ours, Json::parse(described.output), "");
}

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
