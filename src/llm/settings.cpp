#include "llm/settings.hpp"

#include <cmath>

#include "base/json_fields.hpp"
#include "llm/remote_model.hpp"
#include "llm/replay_model.hpp"

namespace winnow::llm {
namespace {

void validate_prices(const Settings& settings) {
  bool any = false;
  for (const auto& price :
       {settings.price_input, settings.price_output, settings.price_cached, settings.price_cache_write}) {
    if (price && !(*price >= 0 && std::isfinite(*price))) throw base::UsageError("a price must be 0 or more");
    any = any || price;
  }
  if (any && !(settings.price_input && settings.price_output)) {
    throw base::UsageError("a cost needs both --price-input and --price-output");
  }
}

void validate_thinking_budget(const Settings& settings, int budget) {
  constexpr int kLeastBudget = 1024;
  if (parse_spec(settings.model).provider != Provider::Anthropic) {
    throw base::UsageError("--thinking-budget is for anthropic: models; use --reasoning-effort");
  }
  if (budget < kLeastBudget || budget > 1'000'000 ||
      budget >= settings.max_output_tokens.value_or(budget + 1)) {
    throw base::UsageError("--thinking-budget must be at least 1024, and below --max-output-tokens");
  }
}

}  // namespace

ModelSpec parse_spec(const std::string& spec) {
  const std::size_t colon = spec.find(':');
  const auto provider = base::from_name<Provider>(spec.substr(0, colon));
  if (!provider || colon == std::string::npos || colon + 1 == spec.size()) {
    throw base::UsageError("--model must be openai:NAME, chat:NAME, anthropic:NAME or replay:FILE, not '" +
                           spec + "'");
  }
  return {*provider, spec.substr(colon + 1)};
}

void require_positive(const char* option, std::optional<double> value) {
  if (value && !(*value > 0 && *value < 1e15))
    throw base::UsageError(std::string(option) + " must be above 0");
}

void validate(const Settings& settings) {
  parse_spec(settings.model);
  require_positive("--max-output-tokens", settings.max_output_tokens);
  require_positive("--request-timeout", settings.request_timeout);
  require_positive("--requests-per-minute", settings.requests_per_minute);
  require_positive("--tokens-per-minute", settings.tokens_per_minute);
  if (settings.retries < 0) throw base::UsageError("--retries must be 0 or more");
  if (settings.temperature && !(*settings.temperature >= 0 && *settings.temperature <= 2)) {
    throw base::UsageError("--temperature must be from 0 to 2");
  }
  if (settings.thinking_budget) validate_thinking_budget(settings, *settings.thinking_budget);
  validate_prices(settings);
}

Json to_json(const Settings& settings) { return base::json_of(settings); }
Settings settings_from_json(const Json& json) {
  return base::from_json<Settings>(json, base::Reading::Settings);
}

std::optional<double> cost_usd(const Settings& settings, const Usage& usage) {
  if (!settings.price_input || !settings.price_output || !usage.input || !usage.output) return std::nullopt;
  const double input_price = *settings.price_input;
  const std::int64_t cached = usage.cached.value_or(0);
  const std::int64_t written = usage.cache_written.value_or(0);
  const std::int64_t plain = std::max<std::int64_t>(0, *usage.input - cached - written);
  return (plain * input_price + cached * settings.price_cached.value_or(input_price) +
          written * settings.price_cache_write.value_or(input_price) +
          *usage.output * *settings.price_output) /
         1e6;
}

std::unique_ptr<Model> make_model(const Settings& settings) {
  validate(settings);
  const ModelSpec spec = parse_spec(settings.model);
  return spec.provider == Provider::Replay ? make_replay_model(spec.name) : make_remote_model(settings);
}

}  // namespace winnow::llm
