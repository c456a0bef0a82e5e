#include "profile/hotspots.hpp"

#include "base/json.hpp"
#include "base/names.hpp"
#include "base/text.hpp"
#include "judge/result/least_time.hpp"

namespace winnow::profile {
namespace {

struct LayerGroup {
  std::vector<std::string> names;
  std::string kind;
  std::size_t calls = 0;
  double us = 0;
  double least_us = 0;
  std::map<judge::Floor, double> us_by_floor;

  double headroom_us() const { return us - least_us; }
};

// "layers.*.mlp" for "layers.3.mlp".
std::string layer_pattern(const std::string& name) {
  std::vector<std::string> parts;
  for (const std::string_view part : base::split(name, '.'))
    parts.emplace_back(part.find_first_not_of("0123456789") == std::string_view::npos ? "*" : part);
  return base::join(parts, ".");
}

void add_module_call(LayerGroup& group, const Json& call, const measure::Ceilings& ceilings) {
  const judge::Work work{call.at("bytes"), call.at("matrix_flops"), call.at("dtype"), call.at("output_bytes"),
                         call.at("elements")};
  const double us = call.at("us");
  // Inside a model, the layer before has just written the inputs.
  judge::Timing timing{.cache = "warm"};
  timing.candidate.span.median = us;
  const judge::LeastTime least = judge::least_time(work, timing, ceilings);
  ++group.calls;
  group.us += us;
  group.least_us += std::min(us, least.us());
  group.us_by_floor[least.floor()] += us;
}

Json layer_group_json(const LayerGroup& group) {
  const auto floor = std::max_element(group.us_by_floor.begin(), group.us_by_floor.end(),
                                      [](const auto& a, const auto& b) { return a.second < b.second; });
  const std::string& first = group.names.front();
  return {{"name", first},
          {"pattern", group.names.size() > 1 ? layer_pattern(first) : first},
          {"names", group.names},
          {"kind", group.kind},
          {"calls", group.calls},
          {"time_us", group.us},
          {"least_us", group.least_us},
          {"headroom_us", group.headroom_us()},
          {"sol", group.us > 0 ? group.least_us / group.us : 1},
          {"bound", base::name_of(floor->first)}};
}

}  // namespace

Json rank_modules(const Json& modules, const measure::Ceilings& ceilings) {
  std::vector<LayerGroup> groups;
  std::map<std::pair<std::string, std::string>, std::size_t> places;
  for (const Json& module : modules) {
    if (module.at("calls").empty()) continue;
    const auto [place, is_new] =
        places.try_emplace({layer_pattern(module.at("name")), module.at("kind")}, groups.size());
    if (is_new) groups.push_back({.kind = module.at("kind")});
    LayerGroup& group = groups[place->second];
    group.names.push_back(module.at("name"));
    for (const Json& call : module.at("calls")) add_module_call(group, call, ceilings);
  }
  std::stable_sort(groups.begin(), groups.end(), [](const LayerGroup& a, const LayerGroup& b) {
    return a.headroom_us() > b.headroom_us();
  });
  Json rows = Json::array();
  for (const LayerGroup& group : groups) rows.push_back(layer_group_json(group));
  return rows;
}

std::string rank_hotspots(const std::string& request) {
  const Json json = Json::parse(request);
  return base::dump_json(rank_modules(json.at("modules"), measure::ceilings_from_json(json.at("ceilings"))));
}

}  // namespace winnow::profile
