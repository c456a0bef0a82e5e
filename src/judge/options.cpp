#include "judge/options.hpp"

#include <fmt/core.h>

#include <cmath>
#include <type_traits>

#include "base/errors.hpp"
#include "base/json.hpp"
#include "base/names.hpp"
#include "base/text.hpp"
#include "device/device_id.hpp"

namespace winnow::judge {
namespace {

constexpr int kMaxTrials = 1000;
constexpr int kMaxRanks = 64;
constexpr int kMaxTimedCalls = 10000;

// The one list of the options' names. `Self` is Options, const or not.
template <typename Self, typename Visit>
void for_each_option(Self& options, const Visit& visit) {
  visit("device", options.device);
  visit("seed", options.seed);
  visit("precision", options.precision);
  visit("build", options.build);
  visit("timeout", options.timeout);
  visit("trials", options.trials);
  visit("strict", options.strict);
  visit("require_kernel", options.require_kernel);
  visit("min_kernel_share", options.min_kernel_share);
  visit("tolerance", options.tolerance);
  visit("draws", options.draws);
  visit("sanitize", options.sanitize);
  visit("require_sandbox", options.require_sandbox);
  visit("warm_cache", options.warm_cache);
  visit("baseline", options.baseline);
  visit("energy", options.energy);
  visit("allow_read", options.allow_read);
  visit("set", options.set);
  visit("fit", options.fit);
  visit("fit_mb", options.fit_mb);
  visit("vary_shapes", options.vary_shapes);
  visit("ranks", options.ranks);
  visit("mode", options.mode);
  visit("backward", options.backward);
  visit("protocol", options.protocol);
  visit("timer", options.timer);
  visit("timed_calls", options.timed_calls);
  visit("timeout_scale", options.timeout_scale);
}

void require_option(bool holds, std::string_view option, std::string_view what) {
  if (!holds) throw base::UsageError(fmt::format("{} must be {}", option, what));
}

template <typename T>
Json option_json(const T& value) {
  if constexpr (std::is_enum_v<T>) {
    return base::name_of(value);
  } else {
    return value;
  }
}

template <typename T>
Json option_json(const std::optional<T>& value) {
  return base::or_null(value);
}

template <typename T>
void read_option(const char* name, const Json& json, T& target) {
  if constexpr (std::is_enum_v<T>) {
    const auto value = json.is_string() ? base::from_name<T>(json.get<std::string>()) : std::nullopt;
    require_option(value.has_value(), name, "one of " + base::join(base::all_names<T>(), ", "));
    target = *value;
    return;
  } else if constexpr (std::is_same_v<T, bool>) {
    require_option(json.is_boolean(), name, "true or false");
  } else if constexpr (std::is_integral_v<T>) {
    require_option(
        json.is_number_integer() && json >= 0 && json.get<std::uint64_t>() <= std::numeric_limits<T>::max(),
        name, "a whole number, not negative");
  } else if constexpr (std::is_floating_point_v<T>) {
    require_option(json.is_number(), name, "a number");
  } else if constexpr (std::is_same_v<T, std::string>) {
    require_option(json.is_string(), name, "a string");
  } else {
    require_option(json.is_array() && std::all_of(json.begin(), json.end(),
                                                  [](const Json& item) { return item.is_string(); }),
                   name, "a list of strings");
  }
  target = json.get<T>();
}

template <typename T>
void read_option(const char* name, const Json& json, std::optional<T>& target) {
  read_option(name, json, target.emplace());
}

}  // namespace

void validate(const Options& options) {
  if (!options.device.empty()) device::parse_device(options.device);
  require_option(options.timeout > 0 && std::isfinite(options.timeout), "timeout",
                 "a positive number of seconds");
  require_option(options.trials >= 1 && options.trials <= kMaxTrials, "trials",
                 fmt::format("from 1 to {}", kMaxTrials));
  const double share = options.min_kernel_share.value_or(0);
  require_option(share >= 0 && share <= 1, "min_kernel_share", "from 0 to 1");
  const double tolerance = options.tolerance.value_or(0);
  require_option(tolerance >= 0 && std::isfinite(tolerance), "tolerance", "a number, not negative");
  require_option(options.ranks >= 1 && options.ranks <= kMaxRanks, "ranks",
                 fmt::format("from 1 to {}", kMaxRanks));
  require_option(
      options.ranks == 1 || !(options.energy || options.sanitize || options.protocol != Protocol::Winnow),
      "ranks", "1 with energy, sanitize or another protocol, which follow one process");
  const int timed_calls = options.timed_calls.value_or(1);
  require_option(timed_calls >= 1 && timed_calls <= kMaxTimedCalls, "timed_calls",
                 fmt::format("from 1 to {}", kMaxTimedCalls));
  require_option(options.timeout_scale >= 0 && std::isfinite(options.timeout_scale), "timeout_scale",
                 "a number, not negative");
  const double fit_mb = options.fit_mb.value_or(1);
  require_option(fit_mb > 0 && std::isfinite(fit_mb), "fit_mb", "a positive number of megabytes");
  for (const std::string& setting : options.set) {
    const std::size_t equals = setting.find('=');
    require_option(equals != 0 && equals != std::string::npos, "set", "NAME=VALUE, unlike " + setting);
  }
  for (const std::string& path : options.allow_read) {
    std::error_code ignored;
    require_option(std::filesystem::exists(path, ignored), "allow_read",
                   "a path that exists, unlike " + path);
  }
}

Json to_json(const Options& options) {
  Json json = Json::object();
  for_each_option(options, [&](const char* name, const auto& value) { json[name] = option_json(value); });
  return json;
}

Options options_from_json(const Json& json) {
  require_option(json.is_object(), "the options", "an object");
  Options options;
  std::vector<std::string> known;
  for_each_option(options, [&](const char* name, auto& target) {
    known.emplace_back(name);
    if (json.contains(name) && !json[name].is_null()) read_option(name, json[name], target);
  });
  for (const auto& item : json.items()) {
    if (std::find(known.begin(), known.end(), item.key()) != known.end()) continue;
    throw base::UsageError(fmt::format("there is no option '{}'; did you mean '{}'?", item.key(),
                                       base::nearest(item.key(), known)));
  }
  validate(options);
  return options;
}

}  // namespace winnow::judge
