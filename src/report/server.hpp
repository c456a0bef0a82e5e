#pragma once

#include <memory>
#include <string>

#include "base/installation.hpp"

namespace winnow::report {

class Listener;

// Serves a site over HTTP while it lives: the files that winnow wrote, and nothing else in the folder.
class Server {
 public:
  // Port 0 takes a free one. Throws UsageError if the address cannot be had, and MachineError without
  // cpp-httplib.
  Server(const base::Installation& installation, const base::Path& site, const std::string& host, int port);
  ~Server();

  const std::string& url() const { return url_; }

 private:
  std::unique_ptr<Listener> listener_;
  std::string url_;
};

}  // namespace winnow::report
