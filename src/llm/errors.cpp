#include "llm/errors.hpp"

#include <algorithm>
#include <cctype>
#include <initializer_list>

#include "base/words.hpp"
#include "llm/members.hpp"

namespace winnow::llm {
namespace {

using Phrases = std::initializer_list<std::string_view>;

bool is_one_of(const std::vector<std::string>& labels, Phrases wanted) {
  return std::find_first_of(labels.begin(), labels.end(), wanted.begin(), wanted.end()) != labels.end();
}

bool mentions(std::string text, Phrases phrases) {
  text = base::lower_case(text);
  return std::ranges::any_of(phrases, [&](std::string_view phrase) { return base::contains(text, phrase); });
}

// Most servers give a full context no code of its own, so only their words tell it from any other bad
// request.
bool speaks_of_full_context(const std::string& message) {
  return mentions(
      message, {"context window", "context length", "context limit", "context size", "prompt is too long",
                "input is too long", "maximum model length", "maximum prompt length", "maximum input length",
                "maximum allowed length", "range of input length", "maximum number of tokens allowed",
                "model token limit", "input tokens exceed", "reduce the length of the messages"});
}

// For an error that came after the headers, and so has no status to say it.
bool may_pass(const Json& document, const std::vector<std::string>& labels, const std::string& code) {
  // Nearly all codes of a failed response are verdicts on the request, and each try of it is paid for.
  if (member(document, "status") == "failed" && !code.empty()) {
    return mentions(code, {"server", "internal", "unavailable", "overload", "capacity", "timeout",
                           "rate_limit", "too_many", "slow_down"});
  }
  return std::ranges::none_of(labels, [](const std::string& label) {
    return mentions(label, {"invalid_request", "invalid_prompt", "authentication", "permission", "not_found",
                            "policy", "content_filter", "data_residency"});
  });
}

std::string string_or_empty(const Json& value) { return value.is_string() ? value.get<std::string>() : ""; }

// Gemini sends its error as the one item of a list.
const Json& unwrapped(const Json& document) {
  return document.is_array() && !document.empty() ? document.front() : document;
}

}  // namespace

bool carries_error(const Json& document) {
  return !member(unwrapped(document), "error").is_null() || member(document, "type") == "error";
}

ModelError classify_error(long status, const Json& document) {
  using Kind = ModelError::Kind;
  const Json& nested = member(unwrapped(document), "error");
  const Json& error = nested.is_null() ? document : nested;
  std::string message = string_or_empty(error.is_string() ? error : member(error, "message"));
  if (message.empty()) message = base::dump_json(error);
  const std::string code = string_or_empty(member(error, "code"));
  const std::vector<std::string> labels{string_or_empty(member(error, "type")), code,
                                        string_or_empty(member(member(error, "details"), "error_code"))};
  // llama.cpp and OpenRouter put a status into an error that comes after the headers.
  if (status == 200) status = count_member(error, "code").value_or(status);

  Kind kind = Kind::Permanent;
  if (is_one_of(labels, {"insufficient_quota", "credit_balance_exhausted", "billing_not_active",
                         "billing_error", "organization_spend_limit_exceeded", "project_spend_limit_exceeded",
                         "organization_usage_limit_exceeded", "enforced_spend_limit_reached"})) {
    kind = Kind::Permanent;
  } else if (is_one_of(labels, {"context_length_exceeded", "exceed_context_size_error"}) || status == 413 ||
             ((status == 400 || status == 422 || status == 200) && speaks_of_full_context(message))) {
    kind = Kind::ContextFull;
  } else if (status == 200 ? may_pass(document, labels, code)
                           : status == 408 || status == 409 || status == 429 || status >= 500) {
    kind = Kind::Transient;
  }
  return {kind, std::move(message), string_or_empty(member(error, "param"))};
}

}  // namespace winnow::llm
