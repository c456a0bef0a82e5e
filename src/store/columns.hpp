// Which member goes into which column. Each list is written once, and gives the SQL, the binding and the
// reading alike.
#pragma once

#include <type_traits>

#include "store/run.hpp"
#include "store/sqlite.hpp"

namespace winnow::store {

inline constexpr auto kOutlineColumns = [](auto& run, auto&& column) {
  column("name", run.name);
  column("cell", run.cell);
  column("problem", run.problem);
  column("problem_path", run.problem_path);
  column("level", run.level);
  column("variant", run.variant);
  column("model", run.model);
  column("scripted", run.scripted);
  column("backend", run.backend);
  column("precision", run.precision);
  column("max_turns", run.max_turns);
  column("started", run.started);
  column("seconds", run.seconds);
  column("truncated", run.truncated);
  column("finished", run.finished);
  column("ending", run.ending);
  column("error", run.error);
  column("outcome", run.outcome);
  column("auto_submitted", run.auto_submitted);
  column("evaluation", run.evaluation);
  column("kernel_code", run.kernel_code);
  column("problem_source", run.problem_source);
};

inline constexpr auto kRunColumns = [](auto& run, auto&& column) {
  kOutlineColumns(run, column);
  column("settings", run.settings);
  column("profile", run.profile);
  column("stock_check", run.stock_check);
  column("system_prompt", run.system_prompt);
  column("first_prompt", run.first_prompt);
};

inline constexpr auto kUsageColumns = [](auto& usage, auto&& column) {
  column("input_tokens", usage.tokens.input);
  column("output_tokens", usage.tokens.output);
  column("cached_tokens", usage.tokens.cached);
  column("reasoning_tokens", usage.tokens.reasoning);
  column("cost_usd", usage.cost_usd);
};

inline constexpr auto kTurnTextColumns = [](auto& turn, auto&& column) {
  kUsageColumns(turn, column);
  column("model_seconds", turn.model_seconds);
  column("tool_seconds", turn.tool_seconds);
  column("seconds", turn.seconds);
  column("reasoning", turn.reasoning);
  column("text", turn.text);
  column("feedback", turn.feedback);
};

inline constexpr auto kTurnColumns = [](auto& turn, auto&& column) {
  kTurnTextColumns(turn, column);
  column("native", turn.native);
};

inline constexpr auto kCallTextColumns = [](auto& call, auto&& column) {
  column("id", call.id);
  column("name", call.name);
  column("finished", call.finished);
  column("ok", call.ok);
  column("kernel_id", call.kernel_id);
  column("seconds", call.seconds);
  column("arguments", call.arguments);
  column("text", call.text);
};

inline constexpr auto kCallColumns = [](auto& call, auto&& column) {
  kCallTextColumns(call, column);
  column("result", call.result);
};

inline constexpr auto kKernelColumns = [](auto& kernel, auto&& column) {
  column("id", kernel.id);
  column("turn", kernel.turn);
  column("evaluation", kernel.evaluation);
  column("code", kernel.code);
};

template <typename Record, typename Columns>
std::vector<std::string> column_names(Columns columns) {
  std::vector<std::string> names;
  const Record record{};
  columns(record, [&names](const char* name, const auto&) { names.emplace_back(name); });
  return names;
}

struct BindColumn {
  Query& query;

  template <typename T>
  void operator()(const char* name, const T& value) const {
    if constexpr (std::is_integral_v<T>) {
      query.bind(static_cast<std::int64_t>(value));
    } else if constexpr (std::is_same_v<T, Json>) {
      value.is_null() ? query.bind_null() : query.bind(base::dump_json(value));
    } else if constexpr (requires { value.has_value(); }) {
      value ? (*this)(name, *value) : query.bind_null();
    } else {
      query.bind(value);
    }
  }
};

// A null leaves the member as it was made.
struct ReadColumn {
  Query& query;

  template <typename T>
  void operator()(const char* name, T& value) const {
    if (query.skip_null()) return;
    if constexpr (std::is_integral_v<T>) {
      value = static_cast<T>(query.integer());
    } else if constexpr (std::is_same_v<T, double>) {
      value = query.real();
    } else if constexpr (std::is_same_v<T, std::string>) {
      value = query.text();
    } else if constexpr (std::is_same_v<T, Json>) {
      // Not parse_json: whatever was saved must load again, also past the limits for untrusted text.
      value = Json::parse(query.text(), nullptr, false);
      if (value.is_discarded()) query.database().throw_damaged(std::string(name) + " is not JSON");
    } else {
      (*this)(name, value.emplace());
    }
  }
};

}  // namespace winnow::store
