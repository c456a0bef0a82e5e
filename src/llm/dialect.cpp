#include "llm/dialect.hpp"

#include <initializer_list>

#include "base/words.hpp"

namespace winnow::llm {
namespace {

bool is_one_of(const std::vector<std::string>& labels, std::initializer_list<std::string_view> wanted) {
  return std::find_first_of(labels.begin(), labels.end(), wanted.begin(), wanted.end()) != labels.end();
}

// Anthropic, vLLM and OpenRouter give a full context no code of its own, so only their words tell it from
// any other bad request.
bool speaks_of_full_context(const std::string& message) {
  const auto phrases = {"context window", "context length", "context limit", "context size",
                        "prompt is too long"};
  return std::ranges::any_of(phrases, [&](const char* phrase) { return base::contains(message, phrase); });
}

std::string string_or_empty(const Json& value) { return value.is_string() ? value.get<std::string>() : ""; }

}  // namespace

void append_text(Json& object, const char* key, const std::string& more) {
  Json& text = object[key];
  if (text.is_null()) text = "";
  text.get_ref<std::string&>() += more;
}

std::string arguments_text(const Json& arguments) {
  if (arguments.is_null()) return "";
  return arguments.is_string() ? arguments.get<std::string>() : base::dump_json(arguments);
}

Json arguments_object(const std::string& arguments) {
  auto parsed = base::parse_json(arguments);
  return parsed && parsed->is_object() ? std::move(*parsed) : Json::object();
}

std::string sound_arguments(const std::string& arguments) {
  return arguments_object(arguments).empty() ? "{}" : arguments;
}

ModelError classify_error(long status, const Json& document) {
  using Kind = ModelError::Kind;
  const Json& nested = member(document, "error");
  const Json& error = nested.is_null() ? document : nested;
  std::string message = string_or_empty(error.is_string() ? error : member(error, "message"));
  if (message.empty()) message = base::dump_json(error);
  const std::vector<std::string> labels{string_or_empty(member(error, "type")),
                                        string_or_empty(member(error, "code")),
                                        string_or_empty(member(member(error, "details"), "error_code"))};
  // llama.cpp and OpenRouter put a status into an error that comes after the headers.
  if (status == 200) status = count_member(error, "code").value_or(status);

  Kind kind = Kind::Permanent;
  if (is_one_of(labels, {"insufficient_quota", "credit_balance_exhausted", "billing_not_active",
                         "billing_error", "organization_spend_limit_exceeded", "project_spend_limit_exceeded",
                         "organization_usage_limit_exceeded", "enforced_spend_limit_reached"})) {
    kind = Kind::Permanent;
  } else if (is_one_of(labels, {"context_length_exceeded", "exceed_context_size_error"}) || status == 413 ||
             ((status == 400 || status == 200) && speaks_of_full_context(message))) {
    kind = Kind::ContextFull;
  } else if (status == 200) {
    const bool lasting = is_one_of(labels, {"invalid_request_error", "invalid_prompt", "authentication_error",
                                            "permission_error", "not_found_error"});
    kind = lasting ? Kind::Permanent : Kind::Transient;
  } else if (status == 408 || status == 409 || status == 429 || status >= 500) {
    kind = Kind::Transient;
  }
  return {kind, std::move(message), string_or_empty(member(error, "param"))};
}

}  // namespace winnow::llm
