#include "llm/endpoint.hpp"

#include "base/errors.hpp"
#include "base/files.hpp"
#include "base/text.hpp"
#include "base/words.hpp"

namespace winnow::llm {
namespace {

bool is_visible_ascii(std::string_view text) {
  return std::ranges::all_of(text, [](char c) { return c > ' ' && c < 0x7f; });
}

// The address is stored with the run, so it must hold no secret. No message repeats it, in case it does.
void check_base_url(std::string_view url, std::string_view query) {
  if (!(url.starts_with("http://") || url.starts_with("https://")) || !is_visible_ascii(url) ||
      !is_visible_ascii(query) || base::split(url, '/').at(2).empty()) {
    throw base::UsageError("--base-url must look like http://localhost:8000/v1");
  }
  const bool plain_query =
      query.empty() || (query.starts_with("?api-version=") && query.find('&') == query.npos);
  if (base::split(url, '/').at(2).find('@') != url.npos || !plain_query) {
    throw base::UsageError(
        "--base-url may hold no password and no query but api-version; put the key into an environment "
        "variable and name that with --api-key-env");
  }
}

std::string read_key(const Settings& settings, Provider provider) {
  const bool named = !settings.api_key_env.empty();
  const char* usual = provider == Provider::Anthropic ? "ANTHROPIC_API_KEY" : "OPENAI_API_KEY";
  std::string key(
      base::trim(base::environment_variable(named ? settings.api_key_env.c_str() : usual).value_or("")));
  // Someone may have passed the key itself in place of its variable's name.
  const std::string variable = named ? "the variable that --api-key-env names" : usual;
  if (!is_visible_ascii(key)) throw base::UsageError(variable + " holds characters that no key has");
  if (!key.empty()) return key;
  if (named || provider != Provider::Chat)
    throw base::UsageError(variable + " is not set; it must hold the key");
  if (settings.base_url.empty()) {
    throw base::UsageError(
        "a chat: model needs --base-url for your own server, or OPENAI_API_KEY for OpenAI's");
  }
  return key;
}

}  // namespace

Endpoint::Endpoint(const Settings& settings, const std::string& path) {
  const Provider provider = parse_spec(settings.model).provider;
  const bool anthropic = provider == Provider::Anthropic;
  std::string given = settings.base_url;
  if (given.empty()) given = anthropic ? "https://api.anthropic.com/v1" : "https://api.openai.com/v1";
  const std::size_t query_start = std::min(given.find('?'), given.size());
  const std::string query = given.substr(query_start);
  url_ = given.substr(0, query_start);
  check_base_url(url_, query);
  while (url_.ends_with('/')) url_.pop_back();
  url_ += path + query;

  key_ = read_key(settings, provider);
  headers_.emplace_back("Content-Type: application/json");
  if (anthropic) {
    headers_.push_back("x-api-key: " + key_);
    headers_.emplace_back("anthropic-version: 2023-06-01");
  } else if (!key_.empty()) {
    // Only Azure's dated API has a version in the address.
    headers_.push_back((query.empty() ? "Authorization: Bearer " : "api-key: ") + key_);
  }
}

bool Endpoint::key_is_a_word() const {
  constexpr std::size_t kLongestWord = 15;
  return key_.size() <= kLongestWord && std::ranges::all_of(key_, [](char c) { return std::isalpha(c); });
}

std::string Endpoint::without_key(const std::string& text) const {
  // Shorter ones are placeholders for local servers, such as "EMPTY", and occur in ordinary text.
  constexpr std::size_t kShortestSecret = 8;
  return key_.size() < kShortestSecret ? text : base::replace_all(text, key_, "[key]");
}

}  // namespace winnow::llm
