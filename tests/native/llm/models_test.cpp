#include <gmock/gmock.h>

#include <atomic>
#include <thread>

#include "base/errors.hpp"
#include "llm/endpoint.hpp"
#include "llm/rate_limiter.hpp"

namespace winnow::llm {
namespace {

auto refuses(const std::string& words) {
  return testing::ThrowsMessage<base::UsageError>(testing::HasSubstr(words));
}

TEST(RateLimiter, SharesOneAllowanceAmongAllWhoNameTheFile) {
  const base::TempDir folder("limits");
  const auto limiter = [&] { return RateLimiter(folder.path() / "ledger", 5, std::nullopt); };
  std::atomic<int> admitted = 0;
  {
    std::vector<std::jthread> threads(12);
    for (auto& thread : threads)
      thread = std::jthread([&] { admitted += limiter().book(1, 1000) == 0 ? 1 : 0; });
  }
  EXPECT_EQ(admitted, 5);
  EXPECT_EQ(limiter().book(1, 1045), 15);
  EXPECT_EQ(limiter().book(1, 1060), 0);
}

TEST(RateLimiter, CountsTokensAsTheyWereSettled) {
  const base::TempDir folder("limits");
  const RateLimiter limiter(folder.path() / "ledger", std::nullopt, 100);
  EXPECT_EQ(limiter.book(90, 0), 0);
  EXPECT_EQ(limiter.book(50, 10), 50);
  limiter.settle(0, 90, 40);
  EXPECT_EQ(limiter.book(50, 10), 0);
  EXPECT_EQ(limiter.book(500, 20), 50);
  EXPECT_EQ(limiter.book(500, 70), 0);
}

TEST(Cost, PricesEachKindOfTokenOnce) {
  const Settings priced{.price_input = 2, .price_output = 10, .price_cached = 0.2, .price_cache_write = 2.5};
  EXPECT_DOUBLE_EQ(*cost_usd(priced, {1'000'000, 100'000, 500'000, 200'000, 50'000}), 0.6 + 1 + 0.1 + 0.5);
  EXPECT_FALSE(cost_usd(priced, {}));
  EXPECT_FALSE(cost_usd({}, {1, 1}));
}

TEST(ModelSettings, SurviveJsonAndRefuseMistakes) {
  const Json json = to_json(Settings{.model = "chat:a:b", .temperature = 0.5, .stream = false});
  EXPECT_EQ(to_json(settings_from_json(json)), json);
  EXPECT_EQ(parse_spec("chat:a:b").name, "a:b");
  EXPECT_THAT([] { settings_from_json({{"retrys", 1}}); }, refuses("'retries'"));
  EXPECT_THAT(
      [] {
        settings_from_json({{"retries", 1.5}});
      },
      refuses("retries must be a whole number, not 1.5"));
  EXPECT_THAT([] { parse_spec("gpt"); }, refuses("openai:NAME"));
}

TEST(Endpoint, SpeaksAzuresDatedFormAndHidesTheKey) {
  setenv("WINNOW_TEST_KEY", "secret-1234\n", 1);
  Settings settings{"chat:m", "http://127.0.0.1/openai/deployments/d/?api-version=1", "WINNOW_TEST_KEY"};
  const Endpoint azure(settings, "/chat/completions");
  EXPECT_EQ(azure.url(), "http://127.0.0.1/openai/deployments/d/chat/completions?api-version=1");
  EXPECT_THAT(azure.headers(), testing::Contains("api-key: secret-1234"));
  EXPECT_EQ(azure.without_key("bad secret-1234, secret-1234"), "bad [key], [key]");

  EXPECT_FALSE(azure.key_is_a_word());
  setenv("WINNOW_TEST_KEY", "placeholder", 1);
  EXPECT_TRUE(Endpoint(settings, "/").key_is_a_word());

  for (const char* url :
       {"http://me:secret@127.0.0.1/v1", "http://127.0.0.1/v1?key=1", "file:///v1", "http://"}) {
    settings.base_url = url;
    EXPECT_THAT([&] { Endpoint(settings, "/"); }, refuses("--base-url")) << url;
  }
  setenv("WINNOW_TEST_KEY", "a\r\nX-Extra: 1", 1);
  settings.base_url = "http://127.0.0.1";
  EXPECT_THAT([&] { Endpoint(settings, "/"); }, refuses("characters"));
}

TEST(Replay, ReadsKernelsBesideTheScriptAndNamesItsMistakes) {
  const base::TempDir folder("replay");
  const Settings settings{"replay:" + (folder.path() / "script.json").string()};
  base::write_file_atomically(folder.path() / "cpp.py", "x = 1\r\n");
  base::write_file_atomically(folder.path() / "script.json",
                              R"({"turns": [{"calls": [{"name": "t", "kernel_file": "{backend}.py"}]}]})");
  const auto model = make_model(settings);
  EXPECT_EQ(model->complete({.backend = "cpp"}, {})->calls.at(0).arguments, R"({"kernel_code":"x = 1\n"})");
  EXPECT_THAT(model->complete({.backend = "cuda"}, {}).error().message, testing::HasSubstr("cuda.py"));
  EXPECT_EQ(model->complete({.turn = 1}, {}).error().kind, ModelError::Kind::ScriptEnded);

  base::write_file_atomically(folder.path() / "script.json", R"([{}, {"call": []}])");
  EXPECT_THAT([&] { make_model(settings); },
              refuses("turn 2: there is no key 'call'; did you mean 'calls'?"));
}

}  // namespace
}  // namespace winnow::llm
