#include <fmt/format.h>

#include <algorithm>
#include <cmath>

#include "base/names.hpp"
#include "base/text.hpp"
#include "profile/roofline.hpp"

namespace winnow::profile {
namespace {

using base::format_bytes;
using base::format_microseconds;

constexpr std::size_t kKernelsListed = 8;
constexpr std::size_t kKernelsDetailed = 4;
constexpr double kShareDetailed = 0.1;

std::string figure_text(double value) {
  return fmt::format(fmt::runtime(value >= 100 ? "{:.0f}" : "{:.3g}"), value);
}

std::string floor_text(double us) { return us < 0.01 ? "under 0.01 µs" : format_microseconds(us); }

std::string shape_text(const std::array<int, 3>& shape) {
  const int rank = shape[2] > 1 ? 3 : shape[1] > 1 ? 2 : 1;
  return fmt::format("{}", fmt::join(shape.begin(), shape.begin() + rank, "x"));
}

std::string shares_text(const Shares& shares, std::size_t most) {
  std::vector<std::string> parts;
  for (const auto& [name, percent] : ranked(shares)) {
    if (parts.empty() || (parts.size() < most && percent >= 0.5))
      parts.push_back(fmt::format("{} {:.0f}%", name, percent));
  }
  return base::join(parts, ", ");
}

// Rounded so that the figures that are shown add up to 100.
std::string stalls_text(const Shares& stalls) {
  constexpr std::size_t kShown = 4;
  std::vector<std::string> parts;
  long rest = 100;
  for (const auto& [reason, percent] : ranked(stalls)) {
    const long whole = std::min(rest, std::lround(percent));
    if (whole == 0 || parts.size() == kShown) break;
    parts.push_back(fmt::format("{} {}%", reason, whole));
    rest -= whole;
  }
  if (rest > 0) parts.push_back(fmt::format("others {}%", rest));
  return base::join(parts, ", ");
}

std::string accesses_text(const Kernel& kernel) {
  const Counters& counters = *kernel.counters;
  std::vector<std::string> parts;
  for (const auto& [name, accesses] : {std::pair{"loads", counters.loads}, {"stores", counters.stores}}) {
    if (accesses.requests == 0) continue;
    parts.push_back(fmt::format("{} {:.1f} sectors a request (ideal {:.1f})", name,
                                accesses.sectors_per_request(), accesses.ideal_per_request()));
  }
  if (kernel.launch.shared_bytes > 0) {  // The counters also see other traffic on that path.
    parts.push_back(fmt::format("{:.0f} bank conflicts in {:.0f} wavefronts", counters.bank_conflicts,
                                counters.shared_wavefronts));
  }
  return parts.empty() ? "none" : base::join(parts, "; ");
}

std::string counter_lines(const Kernel& kernel, const device::GpuSpecs& gpu) {
  const Counters& counters = *kernel.counters;
  const auto rate = [](const std::optional<double>& percent) {
    return percent ? fmt::format("{:.0f}%", *percent) : "unclear";
  };
  const double nanoseconds = 1e3 * kernel.time_us / kernel.calls;
  std::string text = fmt::format(
      "    DRAM       read {} at {} GB/s, wrote {} at {} GB/s: {:.1f}% of the peak {:.0f} GB/s\n",
      format_bytes(counters.dram_read_bytes), figure_text(counters.dram_read_bytes / nanoseconds),
      format_bytes(counters.dram_write_bytes), figure_text(counters.dram_write_bytes / nanoseconds),
      100 * (counters.dram_read_bytes + counters.dram_write_bytes) / nanoseconds / gpu.bandwidth_gb_s,
      gpu.bandwidth_gb_s);
  text += fmt::format("    caches     L1 {:.0f}% busy, hit rate {}; L2 {:.0f}% busy, hit rate {}\n",
                      counters.memory_use.at("L1 and shared memory"), rate(counters.l1_hit_rate),
                      counters.memory_use.at("L2"), rate(counters.l2_hit_rate));
  text += fmt::format("    accesses   {}\n", accesses_text(kernel));
  text += fmt::format("    pipes      {}; issue {:.0f}%\n", shares_text(counters.pipe_use, 6),
                      counters.issue_use);
  return text + fmt::format("    stalls     {}\n", stalls_text(counters.stalls));
}

std::string kernel_details(const Kernel& kernel, const device::GpuSpecs& gpu) {
  const measure::Activity& launch = kernel.launch;
  const Occupancy& occupancy = *kernel.occupancy;
  std::string text =
      fmt::format("    launch     grid {}, block {}, {} waves; {} registers, {} shared, {} local (spills)\n",
                  shape_text(launch.grid), shape_text(launch.block), figure_text(occupancy.waves),
                  launch.registers, format_bytes(launch.shared_bytes), format_bytes(launch.local_bytes));
  text += fmt::format("    occupancy  at most {:.0f}% (limit: {})", occupancy.theoretical,
                      base::name_of(occupancy.limiter));
  if (!kernel.counters) return text + '\n';
  return text +
         fmt::format(", achieved {:.0f}%; {:.2f} eligible warps a cycle\n",
                     kernel.counters->achieved_occupancy, kernel.counters->eligible_warps) +
         counter_lines(kernel, gpu);
}

std::string kernel_lines(const Profile& profile) {
  if (profile.kernels.empty())
    return profile.seen.timing.timer == "events" ? "kernels    not listed: CUPTI is not available\n"
                                                 : "kernels    none ran\n";
  std::string text = fmt::format("kernels    {} in a call", profile.launches);
  if (profile.gaps_us > 0) text += fmt::format(", with {} of gaps", format_microseconds(profile.gaps_us));
  text += '\n';
  double rest = 1;
  for (std::size_t i = 0; i < std::min(profile.kernels.size(), kKernelsListed); ++i) {
    const Kernel& kernel = profile.kernels[i];
    rest -= kernel.share;
    text += fmt::format("  {}{}: {:.0f}%, {}, {} call{}\n", kernel.short_name(),
                        kernel.line > 0     ? fmt::format(" (line {})", kernel.line)
                        : kernel.launch.own ? ""
                                            : " (PyTorch)",
                        100 * kernel.share, format_microseconds(kernel.time_us), kernel.calls,
                        kernel.calls == 1 ? "" : "s");
    if (kernel.occupancy && (i == 0 || (i < kKernelsDetailed && kernel.share >= kShareDetailed)))
      text += kernel_details(kernel, *profile.seen.device.gpu);
  }
  if (profile.kernels.size() > kKernelsListed)
    text +=
        fmt::format("  {} others: {:.0f}%\n", profile.kernels.size() - kKernelsListed, 100 * std::abs(rest));
  return text;
}

std::string comparison_lines(const judge::Timing& timing, const judge::RenderOptions& options) {
  const auto ratio = [](const auto& compared) {
    return fmt::format("{}x, {}", figure_text(compared.speedup.value), base::name_of(compared.outcome));
  };
  std::string text;
  if (options.speedup) {
    text = fmt::format("baseline   {} ({}): {}\n", format_microseconds(timing.reference.span.median),
                       timing.baseline, ratio(timing));
  }
  if (!timing.loop) return text;
  text += fmt::format("loop       {} a call, back to back", format_microseconds(timing.loop->candidate_us));
  if (options.speedup)
    text +=
        fmt::format(", against {}: {}", format_microseconds(timing.loop->reference_us), ratio(*timing.loop));
  return text + '\n';
}

// The floors may overlap, but a short kernel moves nothing while it starts.
std::string room_text(const Profile& profile) {
  if (profile.at_limit()) return "at the limit";
  std::string text = fmt::format("at most {}x is left to gain", figure_text(1 / profile.sol()));
  const judge::LeastTime& least = profile.least;
  constexpr double kShareThatShows = 0.1;
  if (!profile.seen.device.gpu || least.floor() == judge::Floor::Launch ||
      least.launch_us < kShareThatShows * least.us())
    return text;
  return fmt::format("{}, or {}x if the launch comes on top", text,
                     figure_text(std::max(profile.time_us / (least.us() + least.launch_us), 1.0)));
}

std::string headline_lines(const Profile& profile, const judge::RenderOptions& options) {
  const judge::LeastTime& least = profile.least;
  const RooflinePoint point = roofline_point(profile);
  std::string text = fmt::format("bound      {}: {}\n", base::name_of(profile.bound), profile.evidence);
  text += fmt::format("time       {} (noise {}) on {}\n", format_microseconds(profile.time_us),
                      format_microseconds(profile.noise_us),
                      profile.seen.timing.inputs.empty() ? "no inputs" : profile.seen.timing.inputs);
  text += comparison_lines(profile.seen.timing, options);
  text += fmt::format("sol        {:.2g}: {}; floors: launch {}, bytes {}, operations {}{}\n", profile.sol(),
                      room_text(profile), format_microseconds(least.launch_us), floor_text(least.memory_us),
                      floor_text(least.compute_us),
                      least.overcounted ? " (without work of the reference's that proved needless)" : "");
  return text + fmt::format("roofline   {} of {} GB/s{}, {} of {} GFLOP/s; {} FLOP a byte, ridge at {}\n",
                            figure_text(point.bytes / profile.time_us / 1e3),
                            figure_text(least.bandwidth_gb_s), point.counted ? " by DRAM's counters" : "",
                            figure_text(point.flops / profile.time_us / 1e3), figure_text(least.peak_gflops),
                            figure_text(point.flops / std::max(point.bytes, 1.0)),
                            figure_text(least.peak_gflops / least.bandwidth_gb_s));
}

std::string change_line(const Profile& profile) {
  if (!profile.change) return {};
  std::string text =
      fmt::format("change     {}: {} -> {}", base::name_of(profile.change->trend),
                  format_microseconds(profile.change->before_us), format_microseconds(profile.time_us));
  for (const Change::Figure& figure : profile.change->figures)
    text += fmt::format("; {} {} -> {}", figure.name, figure_text(figure.before), figure_text(figure.after));
  return text + '\n';
}

std::string hint_lines(const Profile& profile) {
  if (profile.hints.empty()) return "hints      none: no figure points at a cause\n";
  std::string text = "hints\n";
  for (std::size_t i = 0; i < profile.hints.size(); ++i) {
    const Hint& hint = profile.hints[i];
    text += fmt::format(
        "  {}. {}{}{}\n", i + 1, hint.line > 0 ? fmt::format("line {}, ", hint.line) : "", hint.message,
        hint.saved_us > 0 ? fmt::format(" (estimated gain {:.{}f}x)", hint.gain, hint.gain < 10 ? 1 : 0)
                          : "");
  }
  return text;
}

std::string guides_line(const Profile& profile) {
  if (profile.guides.empty()) return {};
  return fmt::format("guides     {}: see the tool read_guide, or `winnow guide TOPIC`\n",
                     base::join(profile.guides, ", "));
}

}  // namespace

std::string render(const Profile& profile, const judge::RenderOptions& options) {
  const Observations& seen = profile.seen;
  std::string text = headline_lines(profile, options) + change_line(profile) + kernel_lines(profile);
  if (seen.busy_threads)
    text += fmt::format("threads    {:.1f} of {} busy\n", *seen.busy_threads, seen.device.cpu_threads);
  if (!seen.device.gpu && !seen.remarks.empty() && !seen.vectorised_by_hand)
    text += fmt::format("compiler\n{}\n", base::shorten(base::trim(seen.remarks), 900));
  if (seen.device.gpu && !profile.has_counters())
    text += fmt::format("counters   none, so no stalls, hit rates, pipe use or coalescing: {}\n",
                        seen.why_no_counters);
  return base::printable(text + hint_lines(profile) + guides_line(profile));
}

}  // namespace winnow::profile
