#include "service/request.hpp"

#include "base/cancel.hpp"
#include "base/json_fields.hpp"

namespace winnow::service {

judge::Options options_to_judge(const ToolRequest& request) {
  judge::Options options = request.options;
  options.hidden = request.stores;
  if (!request.opponent.text.empty()) {
    options.baseline = request.opponent.name;
    options.baseline_text = request.opponent.text;
  }
  return options;
}

void ToolResult::add_notice(std::string notice) {
  text += (text.empty() || text.ends_with('\n') ? "" : "\n") + notice + '\n';
  notices.push_back(std::move(notice));
}

Json to_json(ToolRequest request) {
  judge::make_paths_absolute(request.options);
  return base::json_of(request);
}

Json to_json(const ToolResult& result) { return base::json_of(result); }

ToolRequest request_from_json(const Json& json) {
  return base::from_json<ToolRequest>(json, base::Reading::Settings, "a request");
}

ToolResult result_from_json(const Json& json) {
  auto result = base::from_json<ToolResult>(json, base::Reading::Record, "a tool's result");
  if (result.evaluation) result.evaluation = judge::evaluation_from_json(json["evaluation"]);
  return result;
}

ToolResult call_with_retries(Tools& tools, const ToolRequest& request, const judge::Progress& progress) {
  constexpr int kAttempts = 3;
  constexpr double kPauseSeconds = 0.2;
  for (int attempt = 1;; ++attempt) {
    ToolResult result = tools.call(request, progress);
    if (result.status != ToolStatus::MachineFault) return result;
    base::throw_if_cancelled();  // Ctrl-C reaches workers too, and their death is no fault of the machine.
    if (attempt == kAttempts || result.was_retried) return result;
    base::sleep_for(kPauseSeconds * attempt);
  }
}

}  // namespace winnow::service
