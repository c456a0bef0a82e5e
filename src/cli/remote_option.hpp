#pragma once

#include "cli/command.hpp"
#include "service/remote.hpp"

namespace winnow::cli {

// `--remote`, for the commands whose tools may run on a server.
class RemoteOption {
 public:
  void declare(Arguments& arguments) {
    arguments.option("--remote", url_,
                     "The URL of a `winnow serve --http` that does the work, with WINNOW_TOKEN");
  }
  bool given() const { return url_.has_value(); }

  // Null without the option. An empty `device` becomes the server's kind, since a record keeps a GPU's times
  // apart from a CPU's, and this machine's own kind says nothing of them.
  std::unique_ptr<service::RemoteTools> connect(std::string& device) const {
    if (!url_) return nullptr;
    auto tools = std::make_unique<service::RemoteTools>(*url_);
    if (device.empty()) device = tools->offer().device;
    return tools;
  }

 private:
  std::optional<std::string> url_;
};

}  // namespace winnow::cli
