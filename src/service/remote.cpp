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
constexpr double kLongestPauseSeconds = 30;
constexpr std::size_t kShownReplyBytes = 2000;
constexpr long kHttpOk = 200;
constexpr long kHttpTimeout = 408;
constexpr long kHttpQueueFull = 429;
constexpr long kHttpServerErrors = 500;

std::vector<std::string> headers_with_token() {
  std::vector<std::string> headers{"Content-Type: application/json"};
  const std::string token(base::trim(base::environment_variable("WINNOW_TOKEN").value_or("")));
  if (!std::ranges::all_of(token, [](char letter) { return letter > ' ' && letter <= '~'; }))
    throw base::UsageError("WINNOW_TOKEN must be ASCII, without spaces or control characters");
  if (!token.empty()) headers.push_back("Authorization: Bearer " + token);
  return headers;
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
    : url_(std::move(url)), headers_(headers_with_token()), client_(std::to_string(base::random_seed())) {
  if (base::contains(url_, "@"))
    throw base::UsageError("a server's address takes no password: put the token into WINNOW_TOKEN");
  if (!base::starts_with_any(url_, {"http://", "https://"}))
    throw base::UsageError("a server's address starts with http:// or https://, unlike '{}'", url_);
  while (url_.ends_with('/')) url_.pop_back();
  const Json greeting = ask("/v1/server", "{}", kGreetingSeconds, {});
  if (!llm::member(greeting, "winnow").is_string())
    throw base::UsageError("{} is no server of winnow's", url_);
  offer_ = base::from_json<Offer>(greeting, base::Reading::Record, "the server's answer");
}

Json RemoteTools::ask(const char* route, std::string body, double silence_seconds,
                      const judge::Progress& progress) const {
  const llm::HttpRequest request{url_ + route, headers_, std::move(body), silence_seconds,
                                 base::kMaxJsonBytes};
  const auto patience = base::Deadline::after(kQueuePatienceSeconds);
  llm::HttpResponse response = llm::post(request);
  if (response.status == kHttpQueueFull && progress) progress("waiting for room in the server's queue");
  while (response.status == kHttpQueueFull && !patience.passed()) {
    base::sleep_for(std::clamp(llm::retry_after(response).value_or(1), 1.0, kLongestPauseSeconds));
    response = llm::post(request);
  }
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
  try {
    const Json answer = ask("/v1/call", base::dump_json(to_json(std::move(sent))), kCallSeconds, progress);
    if (!answer.contains("status")) throw base::MachineError("{} answered with no result", url_);
    return result_from_json(answer);
  } catch (const base::MachineError& error) {
    return {ToolStatus::MachineFault, error.what()};
  }
}

}  // namespace winnow::service
