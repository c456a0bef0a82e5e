#include <gmock/gmock.h>

#include <random>

#include "llm/remote_model.hpp"

namespace winnow::llm {
namespace {

using ::testing::ElementsAre;
using ::testing::HasSubstr;
using Kind = ModelError::Kind;

std::string stream_of(const std::vector<std::string>& events) {
  std::string body;
  for (const std::string& event : events) body += "data: " + event + "\n\n";
  return body;
}

Completion received(const std::unique_ptr<Dialect>& dialect, const std::string& body, long status = 200) {
  return read_response(*dialect, {.status = status, .body = body});
}

Json next_request(const std::unique_ptr<Dialect>& dialect, const Reply& reply) {
  Exchange exchange{reply.text, reply.native, {}, "go on"};
  for (const Call& call : reply.calls) exchange.calls.push_back({call, "answer", false});
  return dialect->request({.model = "chat:m"}, {"system", "task", {exchange}}, {});
}

const std::string kChatStream = stream_of({
    R"({"choices":[{"delta":{"role":"assistant","content":null,"reasoning_content":"Hm"}}]})",
    R"({"choices":[{"delta":{"tool_calls":[{"index":0,"id":"a","function":{"name":"one","arguments":"{\"x\""}}]}}]})",
    R"({"choices":[{"delta":{"tool_calls":[{"index":1,"id":"b","function":{"name":"two","arguments":"{"}}]}}]})",
    R"({"choices":[{"delta":{"tool_calls":[{"index":0,"function":{"arguments":": 1}"}}]}}]})",
    R"({"choices":[{"delta":{},"finish_reason":"length"}]})",
    R"({"choices":[],"usage":{"prompt_tokens":9,"completion_tokens":4}})",
    "[DONE]",
});

const std::string kAnthropicStream = stream_of({
    R"({"type":"message_start","message":{"content":[],"usage":{"input_tokens":3,"output_tokens":1,"cache_read_input_tokens":20,"cache_creation_input_tokens":100}}})",
    R"({"type":"content_block_start","index":0,"content_block":{"type":"thinking","thinking":"","signature":""}})",
    R"({"type":"content_block_delta","index":0,"delta":{"type":"thinking_delta","thinking":"Hm"}})",
    R"({"type":"content_block_delta","index":0,"delta":{"type":"signature_delta","signature":"signed"}})",
    R"({"type":"content_block_start","index":1,"content_block":{"type":"text","text":""}})",
    R"({"type":"content_block_start","index":2,"content_block":{"type":"tool_use","id":"a","name":"one","input":{}}})",
    R"({"type":"content_block_delta","index":2,"delta":{"type":"input_json_delta","partial_json":"{\"x\":"}})",
    R"({"type":"message_delta","delta":{"stop_reason":"max_tokens"},"usage":{"input_tokens":null,"output_tokens":7}})",
    R"({"type":"message_stop"})",
});

const std::string kResponsesStream = stream_of({
    R"({"type":"response.completed","response":{"status":"completed","error":null,"output":[)"
    R"({"type":"reasoning","id":"r","summary":[{"text":"Hm"}],"encrypted_content":"sealed"},)"
    R"({"type":"function_call","id":"f","call_id":"a","name":"one","arguments":"{}"},)"
    R"({"type":"reasoning","id":"s","summary":[],"encrypted_content":"dangling"}]}})",
});

TEST(Events, TakeEveryLineEndingAndSkipComments) {
  EXPECT_THAT(*split_events(": ping\r\n\r\nevent: x\r\ndata:1\r\ndata: 2\r\n\r\ndata: 3\r\rdata: 4"),
              ElementsAre("1\n2", "3", "4"));
  EXPECT_FALSE(split_events(R"({"data": 1})"));
}

TEST(RetryAfter, ReadsMillisecondsSecondsAndDates) {
  const auto wait = [](std::map<std::string, std::string> headers) {
    return retry_after({.headers = std::move(headers)});
  };
  EXPECT_EQ(wait({{"retry-after-ms", "250"}, {"retry-after", "1"}}), 0.25);
  EXPECT_EQ(wait({{"retry-after", "1.5"}}), 1.5);
  EXPECT_EQ(wait({{"retry-after", "Wed, 21 Oct 2015 07:28:00 GMT"}}), 0);
  EXPECT_GT(wait({{"retry-after", "Fri, 01 Jan 2100 00:00:00 GMT"}}), 1e6);
  EXPECT_EQ(wait({{"retry-after", "soon"}}), std::nullopt);
}

TEST(Errors, AreSortedByWhatCanBeDoneAboutThem) {
  const std::vector<std::tuple<long, std::string, Kind>> cases{
      {429, R"({"error":{"code":"rate_limit_exceeded"}})", Kind::Transient},
      {429, R"({"error":{"type":"insufficient_quota"}})", Kind::Permanent},
      {429, R"({"error":{"details":{"error_code":"enforced_spend_limit_reached"}}})", Kind::Permanent},
      {401, R"({"error":"bad key"})", Kind::Permanent},
      {307, "", Kind::Permanent},
      {502, "<html>Bad Gateway</html>", Kind::Transient},
      {400, R"({"error":{"code":"context_length_exceeded"}})", Kind::ContextFull},
      {400, R"({"error":{"message":"prompt is too long: 9 tokens > 8 maximum"}})", Kind::ContextFull},
      {400, R"({"object":"error","message":"This model's maximum context length is 8"})", Kind::ContextFull},
      {200, R"(data: {"type":"error","error":{"type":"overloaded_error"}})", Kind::Transient},
      {200, R"(data: {"error":{"code":402,"message":"no credits"}})", Kind::Permanent},
      {200, R"({"choices":[]})", Kind::Transient},
  };
  for (const auto& [status, body, kind] : cases) {
    const Completion completion = received(chat_dialect(), body, status);
    ASSERT_FALSE(completion) << body;
    EXPECT_EQ(completion.error().kind, kind) << body;
  }
}

TEST(Errors, NameTheNestingLimit) {
  EXPECT_THAT(received(chat_dialect(), std::string(100'000, '[')).error().message, HasSubstr("limit of 128"));
}

TEST(Chat, JoinsInterleavedCallsAndNeverSendsBrokenArgumentsBack) {
  const Completion reply = received(chat_dialect(), kChatStream);
  ASSERT_TRUE(reply);
  EXPECT_EQ(reply->reasoning, "Hm");
  EXPECT_EQ(reply->stop, Stop::CutOff);
  EXPECT_EQ(reply->usage.input, 9);
  EXPECT_EQ(reply->usage.cached, std::nullopt);
  const Json calls = next_request(chat_dialect(), *reply)["messages"][2]["tool_calls"];
  EXPECT_EQ(calls[0]["function"]["arguments"], R"({"x": 1})");
  EXPECT_EQ(calls[1]["function"]["arguments"], "{}");
}

TEST(Chat, TellsCallsApartByIdWhenAllHaveOneIndex) {
  const Completion reply = received(
      chat_dialect(),
      stream_of(
          {R"({"choices":[{"delta":{"tool_calls":[{"id":"a","function":{"name":"one","arguments":{"x":1}}},)"
           R"({"id":"b","function":{"name":"two"}}]},"finish_reason":"stop"}]})"}));
  ASSERT_EQ(reply->calls.size(), 2);
  EXPECT_EQ(reply->calls[0].arguments, R"({"x":1})");
}

TEST(Anthropic, CountsCachedInputAndReturnsThinkingIntact) {
  const Completion reply = received(anthropic_dialect(), kAnthropicStream);
  ASSERT_TRUE(reply);
  EXPECT_EQ(reply->usage.input, 123);
  EXPECT_EQ(reply->usage.output, 7);
  EXPECT_EQ(reply->calls.at(0).arguments, R"({"x":)");
  EXPECT_EQ(next_request(anthropic_dialect(), *reply)["messages"][1]["content"], Json::parse(R"([
      {"type": "thinking", "thinking": "Hm", "signature": "signed"},
      {"type": "tool_use", "id": "a", "name": "one", "input": {}}])"));
}

TEST(Responses, CarriesReasoningOnlyWhereSomethingFollowsIt) {
  const std::string input =
      next_request(responses_dialect(), *received(responses_dialect(), kResponsesStream))["input"].dump();
  EXPECT_THAT(input, HasSubstr("sealed"));
  EXPECT_THAT(input, Not(HasSubstr("dangling")));
}

TEST(Streams, ThatEndEarlyAreNeverTakenForReplies) {
  for (std::size_t size = 0; size < kAnthropicStream.size() - 2; size += 3) {
    EXPECT_FALSE(received(anthropic_dialect(), kAnthropicStream.substr(0, size))) << size;
  }
  for (std::size_t size = 0; size < kChatStream.find("length"); size += 3) {
    EXPECT_FALSE(received(chat_dialect(), kChatStream.substr(0, size))) << size;
  }
}

// Puts a value of another type somewhere into the document.
void corrupt(Json& value, std::mt19937& random) {
  if (value.is_structured() && !value.empty() && random() % 6 != 0) {
    return corrupt(*std::next(value.begin(), static_cast<int>(random() % value.size())), random);
  }
  value = Json::parse(R"([null, -1, 1e300, "x", true, [], [1], {}, {"type": 1}])")[random() % 9];
}

TEST(Streams, WithWrongTypesGiveAnErrorOrAReplyThatCanBeSentBack) {
  std::mt19937 random(1);
  const std::vector<std::pair<decltype(&chat_dialect), std::string>> streams{
      {chat_dialect, kChatStream},
      {anthropic_dialect, kAnthropicStream},
      {responses_dialect, kResponsesStream}};
  for (int round = 0; round < 1500; ++round) {
    const auto dialect = streams[round % 3].first();
    std::vector<std::string> events = *split_events(streams[round % 3].second);
    std::string& victim = events[random() % events.size()];
    Json event = Json::parse(victim, nullptr, false);
    corrupt(event, random);
    victim = event.dump();
    const Completion reply = received(dialect, stream_of(events));
    if (reply) {
      EXPECT_NO_THROW(next_request(dialect, *reply)) << victim;
    }
  }
}

}  // namespace
}  // namespace winnow::llm
