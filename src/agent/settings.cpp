#include "agent/settings.hpp"

#include "agent/catalogue.hpp"
#include "llm/json_fields.hpp"

namespace winnow::agent {
namespace {

template <typename MaybeConstPolicy>
auto policy_fields(MaybeConstPolicy& policy) {
  return [&policy](const auto& field) {
    field("max_turns", policy.max_turns);
    field("max_tool_calls", policy.max_tool_calls);
    field("max_tokens", policy.max_tokens);
    field("max_seconds", policy.max_seconds);
    field("warn_turns", policy.warn_turns);
    field("tools", policy.tools);
    field("hide_speedup", policy.hide_speedup);
    field("single_turn", policy.single_turn);
    field("auto_submit", policy.auto_submit);
    field("resubmit", policy.resubmit);
    field("stock_check", policy.stock_check);
    field("context_tokens", policy.context_tokens);
    field("max_result_bytes", policy.max_result_bytes);
    field("backend", policy.backend);
    field("prompts", policy.prompts);
    field("start_from", policy.start_from);
  };
}

}  // namespace

void validate(const Settings& settings) {
  llm::validate(settings.model);
  judge::validate(settings.judge);
  const Policy& policy = settings.agent;
  llm::require_positive("--max-turns", std::optional(policy.max_turns));
  llm::require_positive("--max-tool-calls", policy.max_tool_calls);
  llm::require_positive("--max-tokens", policy.max_tokens);
  llm::require_positive("--max-seconds", policy.max_seconds);
  llm::require_positive("--context-tokens", policy.context_tokens);
  llm::require_positive("--max-result-bytes", std::optional(policy.max_result_bytes));
  if (policy.warn_turns < 0) throw base::UsageError("--warn-turns must be 0 or more");
  choose_tools(policy.tools);
}

Json to_json(const Settings& settings) {
  return {{"model", llm::to_json(settings.model)},
          {"judge", judge::to_json(settings.judge)},
          {"agent", llm::write_fields(policy_fields(settings.agent))}};
}

Settings settings_from_json(const Json& json) {
  if (!json.is_object()) throw base::UsageError("the run has no settings");
  Settings settings;
  settings.model = llm::settings_from_json(json.value("model", Json::object()));
  Json options = json.value("judge", Json::object());
  if (options.is_object()) options.emplace("require_kernel", settings.judge.require_kernel);
  settings.judge = judge::options_from_json(options);
  llm::read_fields(json.value("agent", Json::object()), policy_fields(settings.agent));
  return settings;
}

}  // namespace winnow::agent
