#pragma once

#include <map>
#include <optional>
#include <string>
#include <string_view>
#include <vector>

namespace winnow::llm {

struct HttpRequest {
  std::string url;
  std::vector<std::string> headers;  // "Name: value"
  std::string body;
  double silence_seconds = 0;
  std::size_t max_response_bytes = 0;
};

struct HttpResponse {
  enum class Fault { None, Transient, Permanent };
  Fault fault = Fault::None;  // Of the transport. What had arrived by then is kept.
  std::string fault_message;
  bool connected = false;
  long status = 0;
  std::map<std::string, std::string> headers;  // Names in lower case.
  std::string body;
};

// Follows no redirect, since that would take the key elsewhere. Proxies and certificate authorities come from
// the variables that the curl command reads. Throws Cancelled.
HttpResponse post(const HttpRequest& request);

// The wait that the server asks for, in seconds.
std::optional<double> retry_after(const HttpResponse& response);

// The data of each server-sent event. Nothing if `body` is not an event stream.
std::optional<std::vector<std::string>> split_events(std::string_view body);

}  // namespace winnow::llm
