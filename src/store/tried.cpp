#include "store/tried.hpp"

#include <algorithm>
#include <cmath>

#include "base/text.hpp"
#include "base/words.hpp"

namespace winnow::store {
namespace {

// Null if it is not there.
Json part_at(const Json& json, const char* path) {
  const Json::json_pointer pointer(path);
  return json.contains(pointer) ? json.at(pointer) : Json();
}

std::optional<double> number_at(const Json& json, const char* path) {
  const Json found = part_at(json, path);
  return found.is_number() ? std::optional(found.get<double>()) : std::nullopt;
}

std::string text_at(const Json& json, const char* path) {
  const Json found = part_at(json, path);
  return found.is_string() ? found.get<std::string>() : "";
}

std::optional<double> first_of(std::initializer_list<std::optional<double>> figures) {
  const auto* found = std::ranges::find_if(figures, [](const auto& figure) { return figure.has_value(); });
  return found != figures.end() ? *found : std::nullopt;
}

// Geometric.
std::optional<double> mean_time(const Json& shapes) {
  double logarithms = 0;
  for (const Json& shape : shapes) {
    const auto time = number_at(shape, "/candidate_us");
    if (!time) return std::nullopt;
    logarithms += std::log(*time);
  }
  return shapes.empty() ? std::nullopt
                        : std::optional(std::exp(logarithms / static_cast<double>(shapes.size())));
}

// Without a draw's seed and single elements, so that one fault reads the same each time.
std::string gist_of(std::string message) {
  const std::size_t seed = message.find(" (seed ");
  const std::size_t end = message.find("): ", seed);
  if (end == std::string::npos) return message;
  message.erase(seed, end + 1 - seed);
  const std::size_t pattern = message.find("Pattern: ");
  return message.substr(0, message.find('\n')) +
         (pattern == std::string::npos ? "" : " " + message.substr(pattern));
}

std::string first_error(const Json& findings) {
  for (const Json& finding : findings) {
    if (text_at(finding, "/severity") == "error")
      return base::one_line(text_at(finding, "/code") + ": " + gist_of(text_at(finding, "/message")), 240);
  }
  return "";
}

}  // namespace

std::string kernel_id(KernelNumber number) { return "k" + std::to_string(number); }

std::optional<KernelNumber> kernel_number(std::string_view id) {
  if (id.size() < 2 || id[0] != 'k' || !base::is_digit(id[1])) return std::nullopt;
  return base::parse_number<KernelNumber>(id.substr(1));
}

Json terms_of(const Json& options, bool gpu) {
  static const Json kDefaults{
      {"precision", "default"}, {"mode", "auto"}, {"backward", false}, {"ranks", 1},
      {"set", Json::array()},   {"fit", false},   {"fit_mb", nullptr}, {"workloads", Json::array()}};
  Json terms{{"device", gpu ? "cuda" : "cpu"}};
  for (const auto& usual : kDefaults.items()) {
    const auto given = options.find(usual.key());
    if (given != options.end() && !given->is_null() && *given != usual.value()) terms[usual.key()] = *given;
  }
  return terms;
}

void Tried::set_evaluation(const Json& given) {
  evaluation = given;
  verdict = text_at(given, "/verdict");
  const Json findings = part_at(given, "/findings");
  fault = first_error(findings);
  // An earlier release timed a span, which cannot be set against today's times.
  static const Json kUntimed;
  const Json& timed = text_at(given, "/timing/definition") == "device_time" ? given : kUntimed;
  // Never the headline alone where there are several shapes: another kernel's may be of another shape.
  time_us =
      first_of({number_at(timed, "/suite/ranking_us"), number_at(timed, "/shapes/weighted_us"),
                mean_time(part_at(timed, "/shapes/each")), number_at(timed, "/timing/candidate_us/median")});
  speedup =
      first_of({number_at(timed, "/suite/ranking_speedup"), number_at(timed, "/shapes/weighted_speedup"),
                number_at(timed, "/shapes/mean_speedup"), number_at(timed, "/timing/speedup")});
  loop_speedup = number_at(timed, "/timing/loop/speedup");
  sol = number_at(timed, "/sol");
  baseline = text_at(timed, "/timing/baseline");
  const auto may_hang = [](const Json& finding) { return text_at(finding, "/code") == "divergent_barrier"; };
  contender = verdict == "correct" && time_us && std::none_of(findings.begin(), findings.end(), may_hang);
  if (!contender) promoted.reset();
}

Tried summary_of(const Json& evaluation) {
  Tried tried;
  tried.set_evaluation(evaluation);
  return tried;
}

}  // namespace winnow::store
