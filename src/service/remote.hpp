// The tools of a `winnow serve --http` on another machine. Its token is WINNOW_TOKEN.
#pragma once

#include <mutex>

#include "base/clock.hpp"
#include "llm/http.hpp"
#include "service/gate.hpp"

namespace winnow::service {

class RemoteTools final : public Tools {
 public:
  // Asks the server what it has. Throws UsageError for a bad address or token, and MachineError.
  explicit RemoteTools(std::string url);

  const Offer& offer() const { return offer_; }
  // Waits while the server's queue is full, and for WINNOW_SERVER_TIMEOUT seconds while the server is away.
  // After that it is a fault of the machine. Cancelling closes the connection, which ends the work there.
  ToolResult call(const ToolRequest& request, const judge::Progress& progress) override;

 private:
  llm::HttpRequest request_to(const char* route, std::string body, double silence_seconds) const;
  llm::HttpResponse post_patiently(const llm::HttpRequest& request, const judge::Progress& progress);
  // Until when the server's present absence is waited out. Nothing if it has answered.
  std::optional<base::Deadline> note_absence(const llm::HttpResponse& response);
  // Throws UsageError and MachineError.
  Json answer_in(const llm::HttpResponse& response) const;

  std::string url_;
  std::vector<std::string> headers_;
  std::string client_;  // Keeps its series apart from those of other clients.
  Offer offer_;
  const double absence_seconds_;
  std::mutex mutex_;
  std::optional<base::Deadline> back_by_;  // One for all calls, or a long batch would wait again and again.
};

}  // namespace winnow::service
