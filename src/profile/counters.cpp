#include "profile/counters.hpp"

#include <fmt/core.h>

#include <algorithm>
#include <cmath>
#include <functional>

#include "base/text.hpp"
#include "base/words.hpp"
#include "profile/counter_rights.hpp"
#include "profile/machine_code.hpp"

namespace winnow::profile {
namespace {

constexpr std::string_view kStallPrefix = "smsp__average_warps_issue_stalled_";
constexpr std::string_view kStallSuffix = "_per_issue_active.ratio";
constexpr std::string_view kStallsOfEveryChip =
    "barrier branch_resolving dispatch_stall drain lg_throttle long_scoreboard math_pipe_throttle membar "
    "mio_throttle misc no_instruction not_selected selected short_scoreboard sleeping tex_throttle wait";

using Metric = std::function<std::optional<double>(const std::string&)>;

Accesses read_accesses(const Metric& metric, std::string_view operation, double further_bytes = 0) {
  const auto of = [&](const char* name, const char* suffix) {
    return metric(fmt::format("{}_mem_global_op_{}.{}", name, operation, suffix)).value_or(0);
  };
  return {of("l1tex__t_requests_pipe_lsu", "sum"), of("l1tex__t_sectors_pipe_lsu", "sum"),
          of("smsp__sass_data_bytes", "sum") + further_bytes};
}

Shares read_stalls(const Metric& metric, int capability) {
  std::vector<std::string_view> reasons = base::split(kStallsOfEveryChip, ' ');
  if (capability == 90) reasons.emplace_back("gmma");
  if (capability < 100) reasons.emplace_back("imc_miss");
  // Each is a number of cycles for each instruction, though its name says "ratio".
  Shares stalls;
  double cycles = 0;
  for (const std::string_view reason : reasons) {
    const double stalled = metric(fmt::format("{}{}{}", kStallPrefix, reason, kStallSuffix)).value_or(0);
    if (stalled > 0) cycles += stalls[std::string(reason)] = stalled;
  }
  for (auto& stall : stalls) stall.second *= 100 / cycles;
  return stalls;
}

// This is also the list of the metrics to collect, so that none is collected and not used.
Counters read_counters(const Metric& metric, int capability) {
  const auto sum = [&](const std::string& name) { return metric(name + ".sum").value_or(0); };
  const auto use = [&](const std::string& name) {
    return std::min(metric(name + ".avg.pct_of_peak_sustained_elapsed").value_or(0), 100.0);
  };
  // Hits and misses are counted in different replays, so on a small kernel their ratio can be impossible.
  const auto rate = [&](const char* name) {
    const auto percent = metric(name);
    return percent && *percent <= 102 ? std::optional(std::min(*percent, 100.0)) : std::nullopt;
  };
  const auto executed = [&](const char* operation) {
    return sum(fmt::format("smsp__sass_thread_inst_executed_op_{}_pred_on", operation));
  };
  const std::string dram = capability >= 120 ? "dram__bytes_op_" : "dram__bytes_";
  // GB10 shares the CPU's memory and has no counters for it. What its L2 cache fetches and is sent stands in.
  const bool has_dram = capability != 121;
  // The requests and sectors of loads include those of cp.async, but their bytes do not.
  const double async_bytes = capability >= 80 ? sum("smsp__sass_data_bytes_mem_global_op_ldgsts") : 0;
  return {
      .dram_read_bytes = has_dram ? sum(dram + "read") : kSectorBytes * sum("lts__d_sectors_fill_sysmem"),
      .dram_write_bytes =
          has_dram ? sum(dram + "write") : kSectorBytes * sum("lts__t_sectors_aperture_sysmem_op_write"),
      .memory_use = {{"DRAM", has_dram ? use("dram__throughput") : 0},
                     {"L2", use("lts__throughput")},
                     {"L1 and shared memory", use("l1tex__throughput")}},
      .pipe_use = {{"alu", use("sm__pipe_alu_cycles_active")},
                   {"fma", use("sm__pipe_fma_cycles_active")},
                   {"fp64", use("sm__pipe_fp64_cycles_active")},
                   {"tensor", use("sm__pipe_tensor_cycles_active")},
                   {"load/store", use("sm__inst_executed_pipe_lsu")},
                   {"special function", use("sm__inst_executed_pipe_xu")}},
      .issue_use = use("smsp__issue_active"),
      .l1_hit_rate = rate("l1tex__t_sector_hit_rate.pct"),
      .l2_hit_rate = rate("lts__t_sector_hit_rate.pct"),
      .achieved_occupancy = metric("sm__warps_active.avg.pct_of_peak_sustained_active").value_or(0),
      .theoretical_occupancy = metric("sm__maximum_warps_per_active_cycle_pct").value_or(0),
      .eligible_warps = metric("smsp__warps_eligible.avg.per_cycle_active").value_or(0),
      .active_lanes = metric("smsp__thread_inst_executed_per_inst_executed.ratio").value_or(0),
      .loads = read_accesses(metric, "ld", async_bytes),
      .stores = read_accesses(metric, "st"),
      .async_load_bytes = async_bytes,
      .tma_loads = capability >= 90 ? sum("smsp__inst_executed_op_tma_ld") : 0,
      .wgmma_instructions = capability == 90 ? sum("smsp__sass_inst_executed_op_shared_gmma") : 0,
      .local_sectors =
          sum("l1tex__t_sectors_pipe_lsu_mem_local_op_ld") + sum("l1tex__t_sectors_pipe_lsu_mem_local_op_st"),
      .atomic_sectors = sum("l1tex__t_sectors_pipe_lsu_mem_global_op_atom") +
                        sum("l1tex__t_sectors_pipe_lsu_mem_global_op_red"),
      .shared_wavefronts = sum("l1tex__data_pipe_lsu_wavefronts_mem_shared"),
      .bank_conflicts = sum("l1tex__data_bank_conflicts_pipe_lsu_mem_shared"),
      .flops = executed("fadd") + executed("fmul") + executed("dadd") + executed("dmul") +
               2 * (executed("ffma") + executed("dfma")),
      .stalls = read_stalls(metric, capability),
  };
}

std::vector<std::string> csv_fields(std::string_view line) {
  std::vector<std::string> fields(1);
  bool quoted = false;
  for (std::size_t i = 0; i < line.size(); ++i) {
    if (line[i] == '"') {
      if (!quoted && i > 0 && line[i - 1] == '"') fields.back() += '"';
      quoted = !quoted;
    } else if (line[i] == ',' && !quoted) {
      fields.emplace_back();
    } else {
      fields.back() += line[i];
    }
  }
  return fields;
}

std::optional<double> csv_number(std::string text) {
  std::erase(text, ',');
  const auto value = base::parse_number<double>(text);
  return value && *value >= 0 && *value < 1e30 ? value : std::nullopt;
}

std::array<int, 3> csv_shape(std::string_view text) {  // "(256, 1, 1)"
  std::array<int, 3> shape{};
  const auto parts = base::split(text.substr(text.empty() ? 0 : 1), ',');
  for (std::size_t i = 0; i < std::min(parts.size(), shape.size()); ++i) {
    shape[i] = base::leading_number(base::trim(parts[i]));
  }
  return shape;
}

}  // namespace

std::vector<std::pair<std::string, double>> ranked(const Shares& shares) {
  std::vector<std::pair<std::string, double>> list(shares.begin(), shares.end());
  std::ranges::stable_sort(list, [](const auto& a, const auto& b) { return a.second > b.second; });
  return list;
}

double Accesses::ideal_sectors() const {
  return used_bytes > 0 ? std::min(sectors, std::max(requests, used_bytes / kSectorBytes)) : sectors;
}

double Counters::stalled_on(std::initializer_list<const char*> reasons) const {
  double percent = 0;
  for (const char* reason : reasons) percent += stalls.contains(reason) ? stalls.at(reason) : 0;
  return percent / 100;
}

std::vector<std::string> ncu_arguments(const device::GpuSpecs& gpu, bool warm_cache) {
  std::vector<std::string> metrics;
  read_counters(
      [&](const std::string& name) {
        metrics.push_back(name);
        return std::nullopt;
      },
      gpu.major * 10 + gpu.minor);
  // The filter takes the first launch of each kernel in each shape, so a loop of launches costs one replay.
  const std::string words = fmt::format(
      "--clock-control none --cache-control {} --target-processes all --profile-from-start off "
      "--filter-mode per-launch-config --kernel-name-base mangled --kernel-id :::1 "
      "--csv --page raw --print-units base --print-kernel-base mangled --metrics {}",
      warm_cache ? "none" : "all", base::join(metrics, ","));
  const auto arguments = base::split(words, ' ');
  return {arguments.begin(), arguments.end()};
}

std::vector<CountedLaunch> parse_ncu_log(std::string_view log) {
  std::vector<CountedLaunch> launches;
  std::vector<std::string> header;
  for (const std::string_view line : base::split(log, '\n')) {
    if (!line.starts_with('"')) continue;
    std::vector<std::string> fields = csv_fields(base::trim(line));
    if (fields.front() == "ID") {
      header = std::move(fields);
    } else if (fields.size() == header.size() && csv_number(fields.front())) {  // The row of units has no id.
      std::map<std::string, std::string> row;
      for (std::size_t i = 0; i < fields.size(); ++i) row[header[i]] = std::move(fields[i]);
      const auto capability = std::lround(10 * std::min(csv_number(row["CC"]).value_or(0), 100.0));
      Counters counters = read_counters([&](const std::string& name) { return csv_number(row[name]); },
                                        static_cast<int>(capability));
      if (counters.stalls.empty()) continue;
      launches.push_back({demangle_kernel(row["Kernel Name"]), csv_shape(row["Grid Size"]),
                          csv_shape(row["Block Size"]), std::move(counters)});
    }
  }
  return launches;
}

std::string ncu_refusal(std::string_view log) {
  constexpr std::string_view kError = "==ERROR==";
  if (base::contains(log, "ERR_NVGPUCTRPERM")) {
    return fmt::format("the driver denies the counters (ERR_NVGPUCTRPERM). {}", kGetCounters);
  }
  std::vector<std::string> errors;
  for (const std::string_view line : base::split(log, '\n')) {
    if (line.starts_with(kError) && errors.size() < 2)
      errors.emplace_back(base::trim(line.substr(kError.size())));
  }
  return errors.empty() ? "" : "ncu says: " + base::shorten(base::join(errors, " "), 400);
}

}  // namespace winnow::profile
