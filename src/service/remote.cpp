#include "service/remote.hpp"

#include "base/cancel.hpp"
#include "base/json_fields.hpp"
#include "base/random.hpp"
#include "base/text.hpp"
#include "base/words.hpp"
#include "llm/http.hpp"
#include "llm/members.hpp"

namespace winnow::service {
namespace {

constexpr double kGreetingSeconds = 30;
constexpr double kCallSeconds = 86'400;  // The server has a deadline of its own, and TCP notices a lost one.
constexpr double kQueuePatienceSeconds = 1800;
constexpr double kUsualAbsenceSeconds = 60;  // Enough for a restart.
constexpr double kLongestPauseSeconds = 30;
constexpr std::size_t kShownReplyBytes = 2000;
constexpr long kHttpOk = 200;
constexpr long kHttpTimeout = 408;
constexpr long kHttpQueueFull = 429;
constexpr long kHttpServerErrors = 500;
constexpr long kHttpBadGateway = 502;
constexpr long kHttpUnavailable = 503;

std::vector<std::string> headers_with_token() {
  std::vector<std::string> headers{"Content-Type: application/json"};
  const std::string token(base::trim(base::environment_variable("WINNOW_TOKEN").value_or("")));
  if (!std::ranges::all_of(token, [](char letter) { return letter > ' ' && letter <= '~'; }))
    throw base::UsageError("WINNOW_TOKEN must be ASCII, without spaces or control characters");
  if (!token.empty()) headers.push_back("Authorization: Bearer " + token);
  return headers;
}

double absence_seconds() {
  const auto text = base::environment_variable("WINNOW_SERVER_TIMEOUT");
  const auto seconds = text ? base::parse_number<double>(*text) : kUsualAbsenceSeconds;
  if (seconds && *seconds >= 0) return *seconds;
  throw base::UsageError("WINNOW_SERVER_TIMEOUT must be a number of seconds, not '{}'", text.value());
}

// It names no file, since the server has none of this machine's.
ToolRequest self_contained(ToolRequest request) {
  if (!request.options.allow_read.empty())
    throw base::UsageError("allow_read does not reach a server; give --allow-read to `winnow serve` there");
  if (request.options.has_baseline_file() && request.opponent.text.empty())
    request.opponent = judge::baseline_source(request.options, request.problem.entry);
  if (!request.opponent.text.empty()) request.options.baseline = "eager";
  request.stores.clear();
  return request;
}

}  // namespace

RemoteTools::RemoteTools(std::string url)
    : url_(std::move(url)),
      headers_(headers_with_token()),
      client_(std::to_string(base::random_seed())),
      absence_seconds_(absence_seconds()) {
  if (base::contains(url_, "@"))
    throw base::UsageError("a server's address takes no password: put the token into WINNOW_TOKEN");
  if (!base::starts_with_any(url_, {"http://", "https://"}))
    throw base::UsageError("a server's address starts with http:// or https://, unlike '{}'", url_);
  while (url_.ends_with('/')) url_.pop_back();
  llm::HttpResponse response = llm::post(request_to("/v1/server", "{}", kGreetingSeconds));
  const bool was_reached = response.connected || base::contains(response.fault_message, "SSL");
  if (was_reached && response.fault == llm::HttpResponse::Fault::Transient)
    response.fault_message +=
        "; the address starts with https:// for a server with --tls-cert, and else with http://";
  const Json greeting = answer_in(response);
  if (!llm::member(greeting, "winnow").is_string())
    throw base::UsageError("{} is no server of winnow's", url_);
  offer_ = base::from_json<Offer>(greeting, base::Reading::Record, "the server's answer");
}

llm::HttpRequest RemoteTools::request_to(const char* route, std::string body, double silence_seconds) const {
  return {url_ + route, headers_, std::move(body), silence_seconds, base::kMaxJsonBytes};
}

std::optional<base::Deadline> RemoteTools::note_absence(const llm::HttpResponse& response) {
  const bool is_away = response.fault == llm::HttpResponse::Fault::Transient ||
                       response.status == kHttpBadGateway || response.status == kHttpUnavailable;
  const std::lock_guard lock(mutex_);
  if (!is_away) back_by_.reset();
  if (is_away && !back_by_) back_by_ = base::Deadline::after(absence_seconds_);
  return back_by_;
}

llm::HttpResponse RemoteTools::post_patiently(const llm::HttpRequest& request,
                                              const judge::Progress& progress) {
  const auto room_by = base::Deadline::after(kQueuePatienceSeconds);
  // Only its first absence counts, since this very task may be what brings the server down.
  std::optional<base::Deadline> back_by;
  std::string_view told;
  const auto wait = [&](std::string_view why, double seconds) {
    if (progress && std::exchange(told, why) != why) progress(why);
    base::sleep_for(seconds);
  };
  while (true) {
    llm::HttpResponse response = llm::post(request);
    if (const auto absence = note_absence(response)) {
      if (!back_by) back_by = absence;
      if (back_by.value().passed()) return response;
      wait("waiting for the server to come back", 1);
    } else if (response.status == kHttpQueueFull && !room_by.passed()) {
      wait("waiting for room in the server's queue",
           std::clamp(llm::retry_after(response).value_or(1), 1.0, kLongestPauseSeconds));
    } else {
      return response;
    }
  }
}

Json RemoteTools::answer_in(const llm::HttpResponse& response) const {
  if (response.fault != llm::HttpResponse::Fault::None)
    throw base::MachineError("no answer from {}: {}", url_, response.fault_message);
  auto answer = base::parse_json(response.body);
  if (response.status == kHttpOk && answer) return std::move(*answer);

  const bool explains = answer && llm::member(*answer, "message").is_string();
  const std::string said = explains ? llm::text_member(*answer, "message") : response.body;
  const std::string message =
      fmt::format("{} answered {}: {}", url_, response.status, base::one_line(said, kShownReplyBytes));
  const bool is_ours = response.status != kHttpOk && response.status < kHttpServerErrors &&
                       response.status != kHttpTimeout && response.status != kHttpQueueFull;
  if (is_ours) throw base::UsageError(message);
  throw base::MachineError(message);
}

ToolResult RemoteTools::call(const ToolRequest& request, const judge::Progress& progress) {
  ToolRequest sent = self_contained(request);
  if (!sent.series.empty()) sent.series.insert(0, client_ + ' ');
  ToolResult result;
  try {
    const auto call = request_to("/v1/call", base::dump_json(to_json(std::move(sent))), kCallSeconds);
    const Json answer = answer_in(post_patiently(call, progress));
    if (!answer.contains("status")) throw base::MachineError("{} answered with no result", url_);
    result = result_from_json(answer);
  } catch (const base::MachineError& error) {
    result = {ToolStatus::MachineFault, error.what()};
  }
  result.was_retried = true;  // A server tries a faulty machine again by itself.
  return result;
}

}  // namespace winnow::service
