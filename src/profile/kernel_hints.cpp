// Rules about one GPU kernel of the candidate's own. Each gives the share of that kernel's time that its
// advice could save.
#include <fmt/core.h>

#include <cmath>

#include "base/text.hpp"
#include "profile/stages.hpp"

namespace winnow::profile {
namespace {

struct Subject {
  const Profile& profile;
  const Kernel& kernel;
  const Counters* counters;  // May be null.

  int multiprocessors() const { return profile.seen.device.gpu->multiprocessors; }
  bool fills_the_gpu() const { return kernel.blocks() >= multiprocessors(); }
  // How far the kernel's time hangs on its memory instructions, from 0 to 1.
  double memory_pressure() const {
    constexpr double kFullUse = 80;
    const double waiting = counters->stalled_on({"long_scoreboard", "lg_throttle", "mio_throttle", "drain"});
    return std::min(1.0, std::max(ranked(counters->memory_use).front().second / kFullUse, waiting));
  }
  // It takes most of the time of a problem whose least time is set by its matrix products.
  bool does_matrix_work() const {
    return profile.seen.work.matrix_flops > 0 && profile.least.floor() == judge::Floor::Compute &&
           kernel.share > 0.3;
  }
};

struct Advice {
  const char* code;
  std::string message;
  double saved_share;
  std::optional<Operation> at = std::nullopt;
};

using KernelRule = std::optional<Advice> (*)(const Subject&);

std::optional<Advice> widen_grid(const Subject& subject) {
  const double used = subject.kernel.blocks() / subject.multiprocessors();
  if (used > 0.7) return std::nullopt;
  return Advice{
      "more_blocks",
      fmt::format("its grid of {:.0f} leaves most of the {} SMs idle. Split the work over more blocks.",
                  subject.kernel.blocks(), subject.multiprocessors()),
      1 - used};
}

std::optional<Advice> coalesce(const Subject& subject) {
  if (subject.counters == nullptr) return std::nullopt;
  const Accesses &loads = subject.counters->loads, &stores = subject.counters->stores;
  const double wasted_loads = loads.sectors - loads.ideal_sectors(),
               wasted_stores = stores.sectors - stores.ideal_sectors();
  const bool in_loads = wasted_loads >= wasted_stores;
  const Accesses& worst = in_loads ? loads : stores;
  if (worst.sectors <= 1.5 * worst.ideal_sectors()) return std::nullopt;
  const double all = loads.sectors + stores.sectors + subject.counters->local_sectors;
  return Advice{
      "coalesce",
      fmt::format(
          "its {} touch {:.1f} sectors a request, where {:.1f} would hold the data. Have neighbouring "
          "threads access neighbouring addresses, through a shared-memory tile if need be.",
          in_loads ? "loads" : "stores", worst.sectors_per_request(), worst.ideal_per_request()),
      (wasted_loads + wasted_stores) / all * subject.memory_pressure(),
      in_loads ? Operation::GlobalLoad : Operation::GlobalStore};
}

std::optional<Advice> pad_shared_memory(const Subject& subject) {
  const Counters* counters = subject.counters;
  if (counters == nullptr || subject.kernel.launch.shared_bytes == 0 ||
      counters->bank_conflicts <= 0.3 * counters->shared_wavefronts)
    return std::nullopt;
  const double wasted = std::min(1.0, counters->bank_conflicts / std::max(counters->shared_wavefronts, 1.0));
  const double waiting = counters->stalled_on({"short_scoreboard", "mio_throttle"});
  const double pressure = std::max(waiting, counters->memory_use.at("L1 and shared memory") / 100);
  return Advice{
      "bank_conflicts",
      fmt::format(
          "{:.0f}% of its shared-memory wavefronts are bank conflicts. Pad each row of the tile by one "
          "element, or swizzle the index.",
          100 * wasted),
      wasted * pressure, Operation::Shared};
}

std::optional<Advice> avoid_local_memory(const Subject& subject) {
  constexpr double kGuessedShare = 0.3;
  constexpr int kMathLibraryFrame =
      40;  // sinf and cosf have such a frame for arguments that are rarely seen.
  const Counters* counters = subject.counters;
  const measure::Activity& launch = subject.kernel.launch;
  if (counters != nullptr ? counters->local_sectors == 0 : launch.local_bytes <= kMathLibraryFrame)
    return std::nullopt;
  const double local =
      counters != nullptr ? counters->local_sectors /
                                (counters->local_sectors + counters->loads.sectors + counters->stores.sectors)
                          : 0;
  return Advice{
      "spills",
      fmt::format(
          "with {} registers, each thread keeps {} bytes in local memory{}. Raise the register cap "
          "(__launch_bounds__, -maxrregcount), keep fewer values alive, and index arrays with constants.",
          launch.registers, launch.local_bytes,
          counters != nullptr ? fmt::format(", which makes {:.0f}% of the L1 traffic", 100 * local) : ""),
      counters != nullptr ? local * subject.memory_pressure() : kGuessedShare, Operation::Local};
}

// The tensor pipe alone does not tell: the compiler also sends it plain half-precision instructions.
bool uses_tensor_cores(const Subject& subject, double reached) {
  constexpr double kReachOfPlainCores = 0.08;
  if (subject.kernel.code) return subject.kernel.code->tensor_instructions > 0;
  if (subject.counters == nullptr) return reached > kReachOfPlainCores;
  const double plain_flops = subject.kernel.calls * subject.counters->flops;
  return subject.counters->pipe_use.at("tensor") > 0 && plain_flops < subject.profile.least.operations / 4;
}

std::optional<Advice> speed_up_product(const Subject& subject) {
  if (!subject.does_matrix_work()) return std::nullopt;
  const std::string& dtype = subject.profile.seen.work.dtype;
  const double reached = std::min(1.0, subject.profile.least.compute_us / subject.kernel.time_us);
  const std::string figure =
      fmt::format("the {} products reach {:.1f}% of the library's rate", dtype, 100 * reached);
  const bool suits_tensor_cores = dtype == "float16" || dtype == "bfloat16" || dtype == "tf32";
  if (reached > 0.7) return std::nullopt;
  if (suits_tensor_cores && !uses_tensor_cores(subject, reached)) {
    return Advice{"tensor_cores",
                  figure + ". Use the tensor cores: mma or wgmma instructions, tl.dot, or cuBLAS.",
                  1 - reached};
  }
  return Advice{
      "tile_product",
      figure +
          ". Reuse more: larger tiles in shared memory, several results for each thread, and the next "
          "tile's loads in flight.",
      0.7 * (1 - reached)};
}

std::optional<Advice> raise_occupancy(const Subject& subject) {
  const Occupancy& occupancy = *subject.kernel.occupancy;
  if (subject.profile.bound != Bound::Latency || occupancy.waves <= 1 || occupancy.theoretical > 50)
    return std::nullopt;
  const char* remedy = occupancy.limiter == Limiter::Registers      ? "use fewer registers"
                       : occupancy.limiter == Limiter::SharedMemory ? "use less shared memory for each block"
                                                                    : "use blocks of 128 or 256 threads";
  return Advice{"occupancy",
                fmt::format("an SM can hold only {:.0f}% of its warps, too few to hide the waits: {}.",
                            occupancy.theoretical, remedy),
                0.6 * (1 - occupancy.theoretical / 100)};
}

std::optional<Advice> add_threads(const Subject& subject) {
  const Occupancy& occupancy = *subject.kernel.occupancy;
  if (subject.profile.bound != Bound::Latency || !subject.fills_the_gpu() || occupancy.waves > 0.5)
    return std::nullopt;
  return Advice{
      "more_threads",
      fmt::format(
          "its grid fills {:.0f}% of the GPU's room for blocks. Give each thread less to do in sequence, "
          "and launch more of them.",
          100 * occupancy.waves),
      0.5 * (1 - occupancy.waves)};
}

std::optional<Advice> widen_loads(const Subject& subject) {
  const Counters* counters = subject.counters;
  if (counters == nullptr || counters->loads.requests == 0 || counters->loads.ideal_per_request() > 8.5)
    return std::nullopt;
  const double waiting = counters->stalled_on({"long_scoreboard", "lg_throttle"});
  const double unused = 1 - ranked(counters->memory_use).front().second / 92;
  if (waiting < 0.4) return std::nullopt;
  return Advice{
      "wide_loads",
      fmt::format(
          "warps wait for memory {:.0f}% of the time, and ask for {:.0f} bytes at once, of a possible 512. "
          "Load 128 bits (float4), and start several loads before using the first.",
          100 * waiting, 32 * counters->loads.ideal_per_request()),
      waiting * std::min(unused, 0.5), Operation::GlobalLoad};
}

std::optional<Advice> reuse_data(const Subject& subject) {
  if (subject.counters == nullptr || subject.profile.least.bytes == 0) return std::nullopt;
  const double moved = subject.counters->dram_read_bytes + subject.counters->dram_write_bytes;
  const double factor = moved / subject.profile.least.bytes;
  if (factor < 1.3) return std::nullopt;
  return Advice{
      "reuse_data",
      fmt::format(
          "it moves {} through DRAM, {:.1f} times what it must. Keep data in registers or shared memory "
          "between its uses.",
          base::format_bytes(moved), factor),
      0.8 * (1 - 1 / factor) * subject.counters->memory_use.at("DRAM") / 100, Operation::GlobalLoad};
}

std::optional<Advice> reduce_atomics(const Subject& subject) {
  const Counters* counters = subject.counters;
  if (counters == nullptr ||
      counters->atomic_sectors <= 0.1 * (counters->loads.sectors + counters->stores.sectors))
    return std::nullopt;
  const double share = counters->atomic_sectors /
                       (counters->atomic_sectors + counters->loads.sectors + counters->stores.sectors);
  return Advice{
      "fewer_atomics",
      fmt::format("{:.0f}% of its global sectors are atomics. Reduce within the warp and the block first.",
                  100 * share),
      std::sqrt(share) * subject.memory_pressure(), Operation::Atomic};
}

std::optional<Advice> relieve_slow_pipe(const Subject& subject) {
  if (subject.counters == nullptr) return std::nullopt;
  const auto [pipe, use] = ranked(subject.counters->pipe_use).front();
  if (use < 40) return std::nullopt;
  if (pipe == "fp64" && subject.profile.seen.work.dtype != "float64") {
    return Advice{"avoid_double",
                  fmt::format("the fp64 pipe is {:.0f}% busy. Write 1.0f for 1.0, and expf for exp.", use),
                  0.6 * use / 100, Operation::Double};
  }
  if (pipe != "special function") return std::nullopt;
  return Advice{
      "special_functions",
      fmt::format(
          "the special-function pipe is {:.0f}% busy. Hoist divisions, conversions and exponentials out "
          "of loops.",
          use),
      0.4 * use / 100, Operation::Special};
}

std::optional<Advice> issue_less(const Subject& subject) {
  const Counters* counters = subject.counters;
  if (counters == nullptr || subject.profile.bound != Bound::Compute || counters->issue_use < 60)
    return std::nullopt;
  const double overhead = (counters->issue_use - counters->pipe_use.at("fma")) / 100;
  if (overhead < 0.2) return std::nullopt;
  return Advice{
      "fewer_instructions",
      fmt::format("instructions issue in {:.0f}% of the cycles, and the fma pipe works in {:.0f}%. Cut index "
                  "arithmetic, above all / and %, and give each thread several elements.",
                  counters->issue_use, counters->pipe_use.at("fma")),
      0.6 * overhead};
}

std::optional<Advice> wait_less(const Subject& subject) {
  const double waiting = subject.counters != nullptr ? subject.counters->stalled_on({"barrier"}) : 0;
  if (waiting < 0.3) return std::nullopt;
  return Advice{
      "barriers",
      fmt::format(
          "warps wait at barriers {:.0f}% of the time. Balance the work between them, or reduce with warp "
          "shuffles.",
          100 * waiting),
      0.5 * waiting, Operation::Barrier};
}

std::optional<Advice> fill_warps(const Subject& subject) {
  if (subject.counters == nullptr || subject.counters->active_lanes > 16) return std::nullopt;
  return Advice{
      "idle_lanes",
      fmt::format("only {:.1f} of a warp's 32 threads are active. Give all of them work, on the same branch.",
                  subject.counters->active_lanes),
      0.7 * (1 - subject.counters->active_lanes / 32)};
}

}  // namespace

void add_kernel_hints(const Profile& profile, const Kernel& kernel, std::vector<Hint>& hints) {
  if (profile.bound == Bound::Launch) return;  // Nothing inside such kernels takes time.
  const Subject subject{profile, kernel, kernel.counters ? &*kernel.counters : nullptr};
  const double reducible_us = std::max(0.0, kernel.time_us - kernel.calls * profile.least.launch_us);
  for (const KernelRule rule : {widen_grid, coalesce, pad_shared_memory, avoid_local_memory, speed_up_product,
                                raise_occupancy, add_threads, widen_loads, reuse_data, reduce_atomics,
                                relieve_slow_pipe, issue_less, wait_less, fill_warps}) {
    const auto advice = rule(subject);
    if (!advice) continue;
    const bool placed = advice->at && kernel.lines.contains(*advice->at);
    hints.push_back({advice->code, kernel.short_name() + ": " + advice->message,
                     advice->saved_share * reducible_us,
                     placed ? kernel.lines.at(*advice->at) : kernel.line});
  }
}

}  // namespace winnow::profile
