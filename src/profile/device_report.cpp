#include <fmt/core.h>

#include "base/json.hpp"
#include "base/text.hpp"
#include "profile/profiler.hpp"

namespace winnow::profile {

Json to_json(const DeviceReport& report) {
  Json json = to_json(report.specs);
  json["measured"] = to_json(report.ceilings);
  return json;
}

std::string render(const DeviceReport& report) {
  const measure::Ceilings& ceilings = report.ceilings;
  const bool on_gpu = report.specs.gpu.has_value();
  const auto rate = [&](double gflops) {
    return fmt::format(
        "{}, ridge at {:.1f} FLOP a byte",
        gflops >= 1e3 ? fmt::format("{:.1f} TFLOP/s", gflops / 1e3) : fmt::format("{:.1f} GFLOP/s", gflops),
        gflops / ceilings.copy_gb_s);
  };
  std::string text = fmt::format("measured on {} (timer {}):\n", report.specs.name, ceilings.timer);
  text += on_gpu ? fmt::format("  launch floor: {} for an empty kernel, {} with one load and store\n",
                               base::format_microseconds(ceilings.launch_us),
                               base::format_microseconds(ceilings.round_trip_us))
                 : fmt::format("  launch floor: {} for an empty call\n",
                               base::format_microseconds(ceilings.launch_us));
  text += fmt::format("  DRAM: {:.0f} GB/s copying (read plus written), {:.0f} GB/s reading\n",
                      ceilings.copy_gb_s, ceilings.read_gb_s);
  for (const measure::CacheBandwidth& cache : ceilings.caches)
    text += fmt::format("  {}, up to {}: {:.0f} GB/s\n", on_gpu ? "L2" : "caches",
                        base::format_bytes(cache.up_to_bytes), cache.gb_s);
  if (on_gpu) text += fmt::format("  fp32 multiply-add: {}\n", rate(ceilings.fp32_gflops));
  for (const auto& [unit, gflops] : ceilings.matrix_gflops)
    text += fmt::format("  {} matrix product: {}\n", unit, rate(gflops));
  return base::printable(text);
}

}  // namespace winnow::profile
