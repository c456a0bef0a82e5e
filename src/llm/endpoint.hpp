#pragma once

#include <string>
#include <vector>

#include "llm/settings.hpp"

namespace winnow::llm {

// Where requests go, and how they are signed. The key stays in here.
class Endpoint {
 public:
  // Throws UsageError for a bad address or a missing key.
  Endpoint(const Settings& settings, const std::string& path);

  const std::string& url() const { return url_; }
  const std::vector<std::string>& headers() const { return headers_; }
  // Servers and proxies like to quote the key that they refuse.
  std::string without_key(const std::string& text) const;
  // Such as "placeholder", for a local server. Cutting it out of a model's reply would spoil the reply.
  bool key_is_a_word() const;

 private:
  std::string url_;
  std::string key_;
  std::vector<std::string> headers_;
};

}  // namespace winnow::llm
