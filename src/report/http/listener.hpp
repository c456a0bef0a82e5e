// The seam between winnow and its HTTP module. cpp-httplib is a shared library on Debian, and only `--serve`
// needs it, so it is loaded on demand and every other command runs on a machine without it.
#pragma once

#include <functional>
#include <string>

namespace winnow::report {

struct HttpReply {
  int status = 200;
  std::string type;
  std::string body;
};

// Called from several threads, with the Host header and the decoded path of a GET or HEAD request.
using HttpHandler = std::function<HttpReply(const std::string& host, const std::string& path)>;

// Answers requests until it is destroyed.
class Listener {
 public:
  virtual ~Listener() = default;
  virtual int port() const = 0;
};

}  // namespace winnow::report

// Port 0 takes a free one. Null if the address cannot be had.
extern "C" __attribute__((visibility("default"))) winnow::report::Listener* winnow_listen(
    const std::string& host, int port, const winnow::report::HttpHandler& handler);
