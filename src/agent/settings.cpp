#include "agent/settings.hpp"

#include "base/json_fields.hpp"
#include "service/catalogue.hpp"

namespace winnow::agent {

void validate(const Settings& settings) {
  llm::validate(settings.model);
  judge::validate(settings.judge);
  const Policy& policy = settings.agent;
  llm::require_positive("--max-turns", policy.max_turns);
  llm::require_positive("--max-tool-calls", policy.max_tool_calls);
  llm::require_positive("--max-tokens", policy.max_tokens);
  llm::require_positive("--max-seconds", policy.max_seconds);
  llm::require_positive("--context-tokens", policy.context_tokens);
  llm::require_positive("--max-result-bytes", policy.max_result_bytes);
  if (policy.warn_turns < 0) throw base::UsageError("--warn-turns must be 0 or more");
  service::choose_tools(policy.tools);
}

Json to_json(const Settings& settings) { return base::json_of(settings); }

Settings settings_from_json(const Json& json) {
  if (!json.is_object()) throw base::UsageError("the run has no settings");
  Settings settings;
  // Section by section, since a run keeps other things beside them.
  settings.each_field([&](std::string_view name, auto& section) {
    const Json given = json.value(std::string(name), Json::object());
    base::read_json(given, section, {base::Reading::Settings, name, "option"});
  });
  judge::validate(settings.judge);
  return settings;
}

}  // namespace winnow::agent
