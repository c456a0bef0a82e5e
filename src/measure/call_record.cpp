#include <stdexcept>

#include "base/json.hpp"
#include "base/names.hpp"
#include "base/text.hpp"
#include "measure/call_timer.hpp"

namespace winnow::measure {
namespace {

double duration_field(const Json& json, const char* key) {
  constexpr double kYear = 3e13;
  const double value = json.at(key);
  if (!(value >= 0 && value < kYear)) throw std::domain_error("an impossible time");
  return value;
}

}  // namespace

Json to_json(const CallRecord& record) {
  Json activities = Json::array();
  for (const Activity& activity : record.activities) {
    activities.push_back({{"kind", base::name_of(activity.kind)},
                          {"name", activity.name},
                          {"start_us", activity.start_us},
                          {"duration_us", activity.duration_us},
                          {"own", activity.own},
                          {"stream", activity.stream},
                          {"grid", activity.grid},
                          {"block", activity.block},
                          {"registers", activity.registers},
                          {"shared_bytes", activity.shared_bytes},
                          {"local_bytes", activity.local_bytes},
                          {"bytes", activity.bytes}});
  }
  return {{"span_us", record.span_us},
          {"kernel_us", record.kernel_us},
          {"host_us", record.host_us},
          {"activity_count", record.activity_count},
          {"other_streams", record.other_streams},
          {"unjoined", record.unjoined},
          {"unordered", record.unordered},
          {"activities", activities}};
}

std::vector<Activity> activities_from_json(const Json& json) {
  constexpr std::size_t kLongestName = 600;
  std::vector<Activity> activities;
  for (const Json& item : json) {
    activities.push_back({
        .kind = base::from_name<ActivityKind>(item.value("kind", "")).value_or(ActivityKind::Kernel),
        .name = base::shorten(item.at("name").get<std::string>(), kLongestName),
        .start_us = duration_field(item, "start_us"),
        .duration_us = duration_field(item, "duration_us"),
        .own = item.at("own"),
        .stream = item.value("stream", 0),
        .grid = item.value("grid", std::array<int, 3>{}),
        .block = item.value("block", std::array<int, 3>{}),
        .registers = item.value("registers", 0),
        .shared_bytes = item.value("shared_bytes", 0),
        .local_bytes = item.value("local_bytes", 0),
        .bytes = item.value("bytes", std::uint64_t{0}),
    });
  }
  return activities;
}

CallRecord call_record_from_json(const Json& json) {
  CallRecord record{duration_field(json, "span_us"),
                    duration_field(json, "kernel_us"),
                    duration_field(json, "host_us"),
                    json.at("activity_count"),
                    json.at("other_streams"),
                    json.at("unjoined"),
                    json.at("unordered"),
                    activities_from_json(json.at("activities"))};
  if (record.host_us == 0) throw std::domain_error("a call that took no time");
  return record;
}

}  // namespace winnow::measure
