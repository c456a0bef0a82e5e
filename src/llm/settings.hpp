#pragma once

#include <array>
#include <memory>
#include <optional>
#include <string>

#include "base/fields.hpp"
#include "llm/model.hpp"

namespace winnow::llm {

enum class Provider { OpenAi, Chat, Anthropic, Replay };
constexpr auto names(Provider) { return std::array{"openai", "chat", "anthropic", "replay"}; }

struct ModelSpec {
  Provider provider = Provider::Chat;
  std::string name;
};

// "chat:qwen3-coder". Throws UsageError.
ModelSpec parse_spec(const std::string& spec);

// Each field is the option of `winnow run` with that name. None holds a key.
struct Settings {
  std::string model;  // The SPEC.
  std::string base_url;
  std::string api_key_env;  // The variable that holds the key. Empty: the provider's usual one.
  std::string reasoning_effort;
  std::optional<int> thinking_budget;  // For Anthropic's models that take no effort.
  std::optional<double> temperature;
  std::optional<int> max_output_tokens;
  bool stream = true;
  double request_timeout = 600;  // Seconds without a byte from the server.
  int retries = 8;
  std::optional<int> requests_per_minute;
  std::optional<int> tokens_per_minute;
  // US dollars for a million tokens. Both cache prices default to that of input.
  std::optional<double> price_input;
  std::optional<double> price_output;
  std::optional<double> price_cached;
  std::optional<double> price_cache_write;
  WINNOW_FIELDS(model, base_url, api_key_env, reasoning_effort, thinking_budget, temperature,
                max_output_tokens, stream, request_timeout, retries, requests_per_minute, tokens_per_minute,
                price_input, price_output, price_cached, price_cache_write)
};

// These throw a UsageError that names the option.
void require_positive(const char* option, std::optional<double> value);
void validate(const Settings& settings);
Json to_json(const Settings& settings);
// Missing keys keep their defaults. Throws UsageError for an unknown key or a wrong type.
Settings settings_from_json(const Json& json);

// Nothing unless both the prices and the counts are known.
std::optional<double> cost_usd(const Settings& settings, const Usage& usage);

// Reads the key from the environment, and contacts nobody. Throws UsageError.
std::unique_ptr<Model> make_model(const Settings& settings);

}  // namespace winnow::llm
