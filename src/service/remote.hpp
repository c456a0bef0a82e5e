// The tools of a `winnow serve --http` on another machine. Its token is WINNOW_TOKEN.
#pragma once

#include "service/gate.hpp"

namespace winnow::service {

class RemoteTools final : public Tools {
 public:
  // Asks the server what it has. Throws UsageError for a bad address or token, and MachineError.
  explicit RemoteTools(std::string url);

  const Offer& offer() const { return offer_; }
  // Waits while the server's queue is full. A server that is lost is a fault of the machine. Cancelling
  // closes the connection, which ends the work there.
  ToolResult call(const ToolRequest& request, const judge::Progress& progress) override;

 private:
  // Throws UsageError and MachineError.
  Json ask(const char* route, std::string body, double silence_seconds,
           const judge::Progress& progress) const;

  std::string url_;
  std::vector<std::string> headers_;
  std::string client_;  // Keeps its series apart from those of other clients.
  Offer offer_;
};

}  // namespace winnow::service
