#include "report/embedded.hpp"
#include "report/plot.hpp"
#include "report/run_parts.hpp"

namespace winnow::report {
namespace {

bool has_place_on(Field roofline) {
  return roofline["intensity"].number() > 0.0 && roofline["achieved_gflops"].number() > 0.0;
}

Html roofline_plot(Field roofline) {
  const double bandwidth = roofline["bandwidth_gb_s"].number().value_or(0);
  const double peak = roofline["peak_gflops"].number().value_or(0);
  if (bandwidth <= 0 || peak <= 0) return {};
  const double ridge = peak / bandwidth;
  const double intensity = roofline["intensity"].number().value_or(0);
  const double achieved = roofline["achieved_gflops"].number().value_or(0);

  Plot plot{"Roofline: throughput against arithmetic intensity"};
  plot.x = Axis::log_around("arithmetic intensity (FLOP per byte)", {ridge / 30, ridge * 4, intensity});
  plot.y = Axis::log_around("GFLOP/s", {bandwidth * plot.x.low, peak, achieved});
  plot.series = {{"memory roof, " + show_number(bandwidth, "GB/s"),
                  "s0",
                  Series::Shape::Line,
                  {{plot.x.low, bandwidth * plot.x.low}, {ridge, peak}}},
                 {"compute roof, " + show_number(peak, "GFLOP/s"),
                  "s3",
                  Series::Shape::Line,
                  {{ridge, peak}, {plot.x.high, peak}}}};
  if (has_place_on(roofline)) {
    const std::string hint = show_number(achieved, "GFLOP/s at ") + show_number(intensity, "FLOP per byte");
    plot.series.push_back({"this kernel", "s1", Series::Shape::Dots, {{intensity, achieved, hint}}});
  }
  return plot.render();
}

std::string share_of_roof(Field achieved, Field roof) {
  if (!achieved.number() || !(roof.number() > 0.0)) return "";
  return show_share(*achieved.number() / *roof.number()) + " of the roof";
}

Html rate_facts(Field profile) {
  const Field roofline = profile["roofline"];
  const Field floors = profile["floors"];
  // A count of 0 also stands for operations that nothing could count.
  const auto counted = [](Field field) { return field.number() > 0.0 ? field.number() : std::nullopt; };
  const char* why = "no operations were counted";
  return facts("rows", {{"Bandwidth", show_number(roofline["achieved_gb_s"].number(), "GB/s"), "not measured",
                         share_of_roof(roofline["achieved_gb_s"], roofline["bandwidth_gb_s"])},
                        {"Throughput", show_number(counted(roofline["achieved_gflops"]), "GFLOP/s"), why,
                         share_of_roof(roofline["achieved_gflops"], roofline["peak_gflops"])},
                        {"Intensity", show_number(counted(roofline["intensity"]), "FLOP/byte"), why},
                        {"Ridge", show_number(roofline["ridge"].number(), "FLOP/byte")},
                        {"Least time for a launch", show_micros(counted(floors["launch_us"]))},
                        {"Least time for the bytes", show_micros(counted(floors["memory_us"]))},
                        {"Least time for the operations", show_micros(counted(floors["compute_us"]))},
                        {"Gaps between launches", show_micros(counted(profile["gaps_us"]))},
                        {"Busy threads", show_number(profile["busy_threads"].number())}});
}

// The largest reasons, and the rest as one, so that the bars add up.
Html stall_bars(Field stalls) {
  constexpr std::size_t kShown = 8;
  std::vector<Bar> list;
  for (const auto& [reason, share] : stalls.members()) {
    if (share.number() > 0.0) list.push_back({show_code(reason), *share.number()});
  }
  std::ranges::stable_sort(list, std::greater(), &Bar::percent);
  if (list.size() > kShown + 1) {
    Bar rest{"all the rest"};
    for (; list.size() > kShown; list.pop_back()) rest.percent += list.back().percent;
    list.push_back(rest);
  }
  return bars(list);
}

Html launches_table(Field kernels, const std::string& why_no_counters) {
  Table table{.id = "launches",
              .label = "Device work",
              .columns = {{"Name"},
                          {"Calls", true},
                          {"Time", true},
                          {"Share", true},
                          {"Grid"},
                          {"Block"},
                          {"Registers", true, "For each thread"},
                          {"Shared", true, "For each block"},
                          {"Local", true, "For each thread: spills and local arrays"},
                          {"Waves", true},
                          {"Occupancy", true, "Achieved"},
                          {"At most", true, "Theoretical occupancy"},
                          {"Limited by", false, "What limits the theoretical occupancy"}}};
  bool any_launch = false;
  for (const Field kernel : kernels.items()) {
    any_launch |= static_cast<bool>(kernel["grid"]);
    const auto figure = [](Field value, std::string (*show)(Figure)) {
      return Cell{show(value.number()), value.number()};
    };
    const Field occupancy = kernel["occupancy"];
    const std::string kind = kernel["kind"].text();
    std::vector<Cell>& row = table.rows.emplace_back(
        std::vector<Cell>{{.text = kernel["name"].text(),
                           .style = "name mono",
                           .mark = kernel["own"].is_true() ? "custom"
                                   : kind == "kernel"      ? "library"
                                                           : kind},
                          figure(kernel["calls"], show_count),
                          figure(kernel["time_us"], show_micros),
                          figure(kernel["share"], show_share),
                          {.text = kernel["grid"].joined("×"), .style = "nowrap"},
                          {.text = kernel["block"].joined("×"), .style = "nowrap"},
                          figure(kernel["registers"], show_count),
                          figure(kernel["shared_bytes"], show_bytes),
                          figure(kernel["local_bytes"], show_bytes),
                          {show_number(kernel["waves"].number()), kernel["waves"].number()},
                          figure(occupancy["achieved"], show_percent),
                          figure(occupancy["theoretical"], show_percent),
                          {show_code(occupancy["limiter"].text())}});
    for (Cell& cell : row) {
      if (cell.text.empty())
        cell.hint = kernel["grid"] ? list_of({"not measured", why_no_counters}, ": ") : "not a GPU kernel";
    }
  }
  if (!any_launch) {  // On a CPU, the columns from the grid on have no meaning.
    constexpr std::size_t kCommonColumns = 4;
    table.columns.resize(kCommonColumns);
    for (std::vector<Cell>& row : table.rows) row.resize(kCommonColumns);
  }
  return table.render();
}

std::vector<View> hint_views(Field hints) {
  std::vector<View> views;
  for (const Field hint : hints.items()) {
    views.emplace_back()
        .set("message", hint["message"].text())
        .set("gain", show_ratio(hint["gain"].number()))
        .set("line", hint["line"].text());
  }
  return views;
}

}  // namespace

Html profile_section(Field profile) {
  if (!profile) return {};
  const Field roofline = profile["roofline"];
  const std::string why_no_counters = profile["counters"]["reason"].text();

  return View()
      .set("bound", profile["bound"].text())
      .set("evidence", profile["evidence"].text())
      .set("method", profile["method"].text())
      .set("has_hints", !profile["hints"].items().empty())
      .set("hints", hint_views(profile["hints"]))
      .set("code_id", kFinalCodeId)
      .set("roofline", roofline_plot(roofline))
      .set("roofline_facts", rate_facts(profile))
      .set("placed", has_place_on(roofline))
      .set("stalls", stall_bars(profile["stalls"]))
      .set("why_no_counters",
           why_no_counters.empty() ? "the profile has no hardware counters" : why_no_counters)
      .set("launches", launches_table(profile["kernels"], why_no_counters))
      .render(embedded::report_profile_html());
}

}  // namespace winnow::report
