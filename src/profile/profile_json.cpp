#include "base/json_fields.hpp"
#include "profile/roofline.hpp"

namespace winnow::profile {
namespace {

constexpr std::size_t kKernelsInJson = 50;

template <typename Value>
Json null_unless(bool known, const Value& value) {
  return known ? Json(value) : Json(nullptr);
}

Json shares_json(const Shares& shares) {
  Json object = Json::object();
  for (const auto& [name, percent] : ranked(shares)) object[name] = percent;
  return null_unless(!shares.empty(), object);
}

Json accesses_json(const Accesses& accesses) {
  return null_unless(accesses.requests > 0, Json{{"requests", accesses.requests},
                                                 {"sectors_per_request", accesses.sectors_per_request()},
                                                 {"ideal", accesses.ideal_per_request()}});
}

Json counters_json(const Kernel& kernel) {
  if (!kernel.counters) return nullptr;
  const Counters& counters = *kernel.counters;
  const double nanoseconds = 1e3 * kernel.time_us / kernel.calls;
  return {{"dram_read_bytes", counters.dram_read_bytes},
          {"dram_write_bytes", counters.dram_write_bytes},
          {"dram_read_gb_s", counters.dram_read_bytes / nanoseconds},
          {"dram_write_gb_s", counters.dram_write_bytes / nanoseconds},
          {"memory_use", shares_json(counters.memory_use)},
          {"l1_hit_rate", base::or_null(counters.l1_hit_rate)},
          {"l2_hit_rate", base::or_null(counters.l2_hit_rate)},
          {"pipe_use", shares_json(counters.pipe_use)},
          {"busiest_pipe", ranked(counters.pipe_use).front().first},
          {"issue_use", counters.issue_use},
          {"eligible_warps", counters.eligible_warps},
          {"active_lanes", counters.active_lanes},
          {"loads", accesses_json(counters.loads)},
          {"stores", accesses_json(counters.stores)},
          {"async_load_bytes", counters.async_load_bytes},
          {"tma_loads", counters.tma_loads},
          {"wgmma_instructions", counters.wgmma_instructions},
          {"local_sectors", counters.local_sectors},
          {"atomic_sectors", counters.atomic_sectors},
          {"shared_wavefronts", counters.shared_wavefronts},
          {"bank_conflicts", counters.bank_conflicts},
          {"flops", counters.flops},
          {"stalls", shares_json(counters.stalls)}};
}

Json kernel_json(const Kernel& kernel) {
  const measure::Activity& launch = kernel.launch;
  Json json{{"name", launch.name},
            {"kind", base::name_of(launch.kind)},
            {"own", launch.own},
            {"calls", kernel.calls},
            {"time_us", kernel.time_us},
            {"share", kernel.share},
            {"line", null_unless(kernel.line > 0, kernel.line)}};
  if (launch.bytes > 0) json["bytes"] = launch.bytes;
  if (!kernel.occupancy) return json;
  json.update({{"grid", launch.grid},
               {"block", launch.block},
               {"registers", launch.registers},
               {"shared_bytes", launch.shared_bytes},
               {"local_bytes", launch.local_bytes},
               {"waves", kernel.occupancy->waves},
               {"occupancy",
                {{"achieved", kernel.counters ? Json(kernel.counters->achieved_occupancy) : Json(nullptr)},
                 {"theoretical", kernel.occupancy->theoretical},
                 {"limiter", base::name_of(kernel.occupancy->limiter)}}},
               {"counters", counters_json(kernel)}});
  return json;
}

Json roofline_json(const Profile& profile) {
  const judge::LeastTime& least = profile.least;
  const RooflinePoint point = roofline_point(profile);
  return {{"bandwidth_gb_s", least.bandwidth_gb_s},
          {"peak_gflops", least.peak_gflops},
          {"ridge", least.peak_gflops / least.bandwidth_gb_s},
          {"intensity", null_unless(point.bytes > 0, point.flops / point.bytes)},
          {"achieved_gflops", point.flops / profile.time_us / 1e3},
          {"achieved_gb_s", point.bytes / profile.time_us / 1e3}};
}

Json change_json(const Change& change) {
  return {{"outcome", base::name_of(change.trend)},
          {"before_us", change.before_us},
          {"noise_us", change.noise_us},
          {"changed", base::json_of(change.figures)}};
}

}  // namespace

Json to_json(const Profile& profile) {
  Json kernels = Json::array();
  for (std::size_t i = 0; i < std::min(profile.kernels.size(), kKernelsInJson); ++i)
    kernels.push_back(kernel_json(profile.kernels[i]));
  Json hints = Json::array();
  for (const Hint& hint : profile.hints) {
    hints.push_back({{"code", hint.code},
                     {"message", hint.message},
                     {"gain", null_unless(hint.saved_us > 0, hint.gain)},
                     {"line", null_unless(hint.line > 0, hint.line)}});
  }
  const judge::LeastTime& least = profile.least;
  return {{"bound", base::name_of(profile.bound)},
          {"evidence", profile.evidence},
          {"sol", profile.sol()},
          {"time_us", profile.time_us},
          {"baseline_us", profile.seen.timing.reference.span.median},
          {"loop", base::json_of(profile.seen.timing.loop)},
          {"least_us", least.us()},
          {"noise_us", profile.noise_us},
          {"floors",
           {{"launch_us", least.launch_us},
            {"memory_us", least.memory_us},
            {"compute_us", least.compute_us},
            {"bytes", least.bytes},
            {"operations", least.operations},
            {"overcounted", least.overcounted}}},
          {"method", method_of(profile)},
          {"counters",
           {{"available", profile.has_counters()},
            {"reason", null_unless(!profile.has_counters(), profile.seen.why_no_counters)}}},
          {"roofline", roofline_json(profile)},
          {"launches", profile.launches},
          {"gaps_us", profile.gaps_us},
          {"kernels", kernels},
          {"stalls", shares_json(profile.stalls())},
          {"busy_threads", base::or_null(profile.seen.busy_threads)},
          {"remarks", profile.seen.remarks},
          {"hints", hints},
          {"guides", profile.guides},
          {"change", profile.change ? change_json(*profile.change) : Json(nullptr)},
          {"seconds", profile.seconds}};
}

}  // namespace winnow::profile
