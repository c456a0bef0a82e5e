#include "compat/exec_result.hpp"

#include <fmt/core.h>

#include "base/json.hpp"

namespace winnow::compat {
namespace {

constexpr double kUnset = -1.0;

Json where_it_ran(const Json& evaluation) {
  const Json& environment = evaluation.at("environment");
  return {{"hardware", environment.at("device_name")}, {"device", environment.at("device")}};
}

Json runtime_stats(const Json& microseconds, const Json& evaluation) {
  Json stats = Json::object();
  for (const char* key : {"mean", "std", "min", "max"}) stats[key] = microseconds.at(key).get<double>() / 1e3;
  stats["num_trials"] = microseconds.at("samples");
  stats.update(where_it_ran(evaluation));
  return stats;
}

// Scripts tell failures apart by which of these keys there is.
std::string failure_key(const std::string& verdict) {
  if (verdict == "build_error") return "compilation_error";
  return verdict == "incorrect" ? "correctness_issue" : "runtime_error";
}

// Scripts show this text to a model. A compiler's or an exception's message has its line in it already.
std::string message_with_line(const Json& rejection) {
  std::string message = rejection.at("message");
  const auto line = base::optional_field<int>(rejection, "line");
  if (!line || message.find(fmt::format(":{}:", *line)) != std::string::npos) return message;
  return fmt::format("line {}: {}", *line, message);
}

Json metadata(const Json& evaluation) {
  Json data = where_it_ran(evaluation);
  const std::string verdict = evaluation.at("verdict");
  const Json& trials = evaluation.at("trials");
  if (trials.at("total") != 0) {
    data["correctness_trials"] =
        fmt::format("({} / {})", trials.at("passed").get<int>(), trials.at("total").get<int>());
  }
  if (verdict != "correct") {
    const Json& rejection = evaluation.at("findings").at(0);
    data[failure_key(verdict)] = message_with_line(rejection);
    data[failure_key(verdict) + "_name"] = rejection.at("code");
  }
  data["winnow"] = evaluation;
  return data;
}

Json memory_stats(const Json& memory) {
  constexpr double kMiB = 1 << 20;
  const double candidate = memory.at("candidate_bytes");
  const double reference = memory.at("reference_bytes");
  return {{"peak_memory_bytes", memory["candidate_bytes"]},
          {"peak_memory_mb", candidate / kMiB},
          {"ref_peak_memory_bytes", memory["reference_bytes"]},
          {"ref_peak_memory_mb", reference / kMiB},
          {"memory_ratio", reference > 0 ? Json(candidate / reference) : Json(nullptr)}};
}

void add_measurements(Json& result, const Json& evaluation, Clock clock) {
  const Json& timing = evaluation.at("timing");
  const std::string suffix = clock == Clock::Host ? "_host_us" : "_us";
  for (const auto& [field, side] : {std::pair{"runtime", "candidate"}, {"ref_runtime", "reference"}}) {
    const Json stats = runtime_stats(timing.at(side + suffix), evaluation);
    result[field] = stats.at("mean");
    result[std::string(field) + "_stats"] = stats;
  }
  if (const Json& memory = evaluation.at("memory"); !memory.is_null())
    result["memory_stats"] = memory_stats(memory);
  if (const Json& sol = evaluation.at("sol"); !sol.is_null()) result["sol_stats"] = {{"sol_score", sol}};
}

// The errors cover the problem's own draws alone, so they say nothing of a rejection on another.
bool is_wrong_on_own_draw(const Json& evaluation) {
  const Json& draws = evaluation.at("trials").at("draws");
  return !draws.empty() && draws.back().at("passed") == false &&
         draws.back().at("draw").get<std::string>().starts_with("own") &&
         evaluation.at("findings").at(0).at("code") == "wrong_output";
}

void add_errors(Json& result, const Json& evaluation) {
  const Json& errors = evaluation.at("errors");
  result["numerical_precision"] = {{"max_abs_error", errors.at("max_abs")},
                                   {"mean_abs_error", errors.at("mean_abs")},
                                   {"max_rel_error", errors.at("max_rel")}};
  if (!is_wrong_on_own_draw(evaluation)) return;
  // KernelBench has a string for each failed trial. winnow stops at the first.
  for (const auto& [theirs, ours] :
       {std::pair{"max_difference", "max_abs"}, {"avg_difference", "mean_abs"}}) {
    if (errors.at(ours).is_number())
      result["metadata"][theirs] = Json::array({fmt::format("{:.6f}", errors[ours].get<double>())});
  }
}

}  // namespace

Json exec_result(const Json& evaluation, Clock clock) {
  Json result{{"compiled", evaluation.at("verdict") != "build_error"},
              {"correctness", evaluation.at("verdict") == "correct"},
              {"metadata", metadata(evaluation)},
              {"runtime", kUnset},
              {"runtime_stats", Json::object()},
              {"ref_runtime", kUnset},
              {"ref_runtime_stats", Json::object()}};
  if (!evaluation.at("timing").is_null()) add_measurements(result, evaluation, clock);
  if (!evaluation.at("errors").is_null()) add_errors(result, evaluation);
  return result;
}

std::string exec_result_text(const std::string& request) {
  const Json parsed = Json::parse(request);
  const Clock clock = parsed.at("host_time").get<bool>() ? Clock::Host : Clock::Device;
  return base::dump_json(exec_result(parsed.at("evaluation"), clock));
}

}  // namespace winnow::compat
