// Rules about the call as a whole, and about calls on the CPU.
#include <fmt/core.h>

#include "base/text.hpp"
#include "base/words.hpp"
#include "profile/stages.hpp"

namespace winnow::profile {
namespace {

using base::format_microseconds;
using CallRule = std::optional<Hint> (*)(const Profile&);

std::optional<Hint> fuse_launches(const Profile& profile) {
  if (profile.launches < 2) return std::nullopt;
  const double busy_us = profile.time_us - profile.gaps_us;
  const double each_us =
      profile.bound == Bound::Launch ? busy_us / profile.launches : profile.least.launch_us;
  const std::string idle =
      profile.gaps_us > 0 ? " and leaves the GPU idle for " + format_microseconds(profile.gaps_us) : "";
  return Hint{
      "fuse_launches",
      fmt::format("Do the work in fewer kernels: a call makes {} launches{}.", profile.launches, idle),
      profile.gaps_us + (profile.launches - 1) * each_us, profile.kernels.front().line};
}

std::optional<Hint> avoid_copies(const Profile& profile) {
  double copies_us = 0;
  for (const Kernel& kernel : profile.kernels) {
    if (kernel.launch.kind == measure::ActivityKind::Copy) copies_us += kernel.time_us;
  }
  if (copies_us == 0 || profile.launches < 2) return std::nullopt;
  return Hint{
      "avoid_copies",
      fmt::format(
          "Copies take {}. Keep the data on the GPU, and have the kernel write to the output directly.",
          format_microseconds(copies_us)),
      copies_us};
}

// Each pass over the data but the longest could ride along with another.
std::optional<Hint> fuse_passes(const Profile& profile) {
  if (profile.launches < 2 || profile.bound == Bound::Launch) return std::nullopt;
  const Kernel& longest = profile.kernels.front();
  if (profile.least.floor() == judge::Floor::Compute && longest.calls > 1) return std::nullopt;
  double others_us = longest.time_us - longest.time_us / longest.calls;
  for (const Kernel& kernel : profile.kernels) {
    if (&kernel != &longest && kernel.launch.kind != measure::ActivityKind::Copy) others_us += kernel.time_us;
  }
  constexpr double kRemovable = 0.7;
  return Hint{"fuse_passes",
              fmt::format("Fuse the other work into {}, so that intermediates stay in registers: the other "
                          "{} launches take {}.",
                          longest.short_name(), profile.launches - 1, format_microseconds(others_us)),
              kRemovable * others_us, longest.line};
}

double own_time_us(const Profile& profile) {
  double total = 0;
  for (const Kernel& kernel : profile.kernels) total += kernel.launch.own ? kernel.time_us : 0;
  return total;
}

std::optional<std::string_view> remark_with(const Profile& profile, std::string_view words) {
  for (const std::string_view line : base::split(profile.seen.remarks, '\n')) {
    if (base::contains(line, words)) return line;
  }
  return std::nullopt;
}

std::optional<Hint> optimise(const Profile& profile) {
  if (!remark_with(profile, "has no -O3")) return std::nullopt;
  return Hint{"optimise", "Add -O3 to extra_cflags: the code was compiled without optimisation.",
              0.9 * own_time_us(profile)};
}

std::optional<Hint> use_threads(const Profile& profile) {
  constexpr double kWorthThreadsUs = 200;
  const double cores = profile.seen.device.cpu_threads, busy = profile.seen.busy_threads.value_or(cores);
  if (own_time_us(profile) < kWorthThreadsUs || busy > 0.65 * cores) return std::nullopt;
  return Hint{
      "use_threads",
      fmt::format(
          "{:.1f} of {:.0f} threads are busy. Split the outer loop with at::parallel_for or OpenMP, and put "
          "-fopenmp in extra_cflags.",
          busy, cores),
      own_time_us(profile) * (1 - busy / cores), profile.kernels.front().line};
}

std::optional<Hint> vectorise(const Profile& profile) {
  const auto missed = remark_with(profile, "loop not vectorized");
  if (!missed || profile.seen.vectorised_by_hand || remark_with(profile, "loop vectorized") ||
      profile.bound != Bound::Compute)
    return std::nullopt;
  const std::size_t colon = missed->find(".py:");
  return Hint{
      "vectorise",
      fmt::format(
          "No loop was vectorised ({}). Give the inner loop a unit stride, no calls and no branches; a "
          "float sum needs `#pragma omp simd reduction`.",
          *missed),
      0.6 * own_time_us(profile),
      colon == std::string_view::npos ? 0 : base::leading_number(missed->substr(colon + 4))};
}

const char* what_to_look_at(const Profile& profile) {
  const bool gpu = profile.seen.device.gpu.has_value();
  if (profile.bound == Bound::Launch)
    return "the fixed costs of a call: allocations, fills, copies, checks, and waits for the device";
  if (profile.seen.work.matrix_flops > 0 && profile.bound != Bound::Memory) {
    return gpu ? "whether it computes tiles that a mask discards, at the tile sizes, and at whether the next "
                 "tile's loads overlap the products"
               : "whether it computes entries that a mask discards, at blocking for the caches, and at the "
                 "vector width";
  }
  if (profile.bound == Bound::Memory)
    return "bytes that move twice or need not move at all, and at the width and order of the accesses";
  if (!profile.kernels.empty() && profile.kernels.front().language == Language::Triton)
    return "the work of each program, the block sizes, and num_warps";
  return gpu ? "the work of each thread, the block size, and the number of loads in flight"
             : "the work for each element, the vector width, and the split between threads";
}

void apply_rules(std::initializer_list<CallRule> rules, const Profile& profile, std::vector<Hint>& hints) {
  for (const CallRule rule : rules) {
    if (auto hint = rule(profile)) hints.push_back(std::move(*hint));
  }
}

}  // namespace

void add_call_hints(const Profile& profile, std::vector<Hint>& hints) {
  apply_rules({fuse_launches, avoid_copies, fuse_passes}, profile, hints);
}

std::optional<Hint> host_overhead_hint(const Profile& profile) {
  constexpr double kHostSetsThePace = 1.2;
  const auto& loop = profile.seen.timing.loop;
  if (!profile.seen.device.gpu || !loop || loop->outcome != measure::Outcome::Slower ||
      loop->candidate_us < kHostSetsThePace * profile.time_us) {
    return std::nullopt;
  }
  return Hint{
      "host_overhead",
      fmt::format("In a loop a call takes {}, of which the GPU works for {}, so the host sets the pace. "
                  "Do less in forward: fewer launches, allocations and Python, or launch from C++. "
                  "Under a CUDA graph this cost goes away.",
                  format_microseconds(loop->candidate_us), format_microseconds(profile.time_us))};
}

Hint keep_going_hint(const Profile& profile) {
  return {"keep_going",
          fmt::format("This can be done faster, though no figure points at one cause. Look at {}.",
                      what_to_look_at(profile))};
}

void add_cpu_hints(const Profile& profile, std::vector<Hint>& hints) {
  if (profile.bound != Bound::Launch) apply_rules({optimise, use_threads, vectorise}, profile, hints);
}

}  // namespace winnow::profile
