// Rules about one GPU kernel of the candidate's own. Those about its matrix products are in matrix_hints.cpp.
#include <fmt/core.h>

#include <cmath>

#include "base/text.hpp"
#include "profile/kernel_rules.hpp"
#include "profile/stages.hpp"

namespace winnow::profile {
namespace {

// How far a kernel's time hangs on its memory instructions, from 0 to 1.
double memory_pressure(const Counters& counters) {
  constexpr double kFullUse = 80;
  const double waiting = counters.stalled_on({"long_scoreboard", "lg_throttle", "mio_throttle", "drain"});
  return std::min(1.0, std::max(ranked(counters.memory_use).front().second / kFullUse, waiting));
}

std::optional<Advice> widen_grid(const Subject& subject) {
  const double used = subject.kernel.blocks() / subject.gpu().multiprocessors;
  if (used > 0.7) return std::nullopt;
  return Advice{"more_blocks",
                fmt::format("its grid of {:.0f} leaves most of the {} SMs idle. Split the work over more {}.",
                            subject.kernel.blocks(), subject.gpu().multiprocessors,
                            subject.in_its_language("blocks", "programs")),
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
  // What TMA loads is not among the sectors, and is at least what comes from DRAM.
  const double by_tma = subject.counters->tma_loads > 0 ? subject.counters->dram_read_bytes / 32 : 0;
  const double all = loads.sectors + stores.sectors + subject.counters->local_sectors + by_tma;
  return Advice{
      "coalesce",
      fmt::format(
          "its {} touch {:.1f} sectors a request, where {:.1f} would hold the data. {}",
          in_loads ? "loads" : "stores", worst.sectors_per_request(), worst.ideal_per_request(),
          subject.in_its_language(
              "Have neighbouring threads access neighbouring addresses, through a shared-memory tile if need "
              "be.",
              "Let one tl.arange run along the dimension whose stride is 1, in a 2-D block if need be.")),
      (wasted_loads + wasted_stores) / all * memory_pressure(*subject.counters),
      in_loads ? Operation::GlobalLoad : Operation::GlobalStore};
}

std::optional<Advice> pad_shared_memory(const Subject& subject) {
  const Counters* counters = subject.counters;
  if (counters == nullptr || subject.kernel.launch.shared_bytes == 0 || !counters->has_bank_conflicts())
    return std::nullopt;
  const double wasted = std::min(1.0, counters->bank_conflicts / std::max(counters->shared_wavefronts, 1.0));
  const double waiting = counters->stalled_on({"short_scoreboard", "mio_throttle"});
  const double pressure = std::max(waiting, counters->memory_use.at("L1 and shared memory") / 100);
  const char* remedy = subject.in_its_language(
      subject.uses_tensor_cores()
          ? "Pad each row of the tile by 16 bytes, or xor the index of its 16-byte packs with the row."
          : "Pad each row of the tile by one element, or swizzle the index.",
      "Triton goes through there to change a block's layout: transpose and reshape less, or try other block "
      "shapes.");
  return Advice{
      "bank_conflicts",
      fmt::format("{:.0f}% of its shared-memory wavefronts are bank conflicts. {}", 100 * wasted, remedy),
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
          "with {} registers, each thread keeps {} in local memory{}. {}", launch.registers,
          launch.local_bytes > 0 ? fmt::format("{} bytes", launch.local_bytes) : "values",
          counters != nullptr ? fmt::format(", which makes {:.0f}% of the L1 traffic", 100 * local) : "",
          subject.in_its_language("Raise the register cap (__launch_bounds__, -maxrregcount), keep fewer "
                                  "values alive, and index arrays with constants.",
                                  "Raise num_warps, or use smaller blocks, so that each thread holds less.")),
      counters != nullptr ? local * memory_pressure(*subject.counters) : kGuessedShare, Operation::Local};
}

std::optional<Advice> raise_occupancy(const Subject& subject) {
  const Occupancy& occupancy = *subject.kernel.occupancy;
  if (subject.profile.bound != Bound::Latency || occupancy.waves <= 1 || occupancy.theoretical > 50)
    return std::nullopt;
  const char* remedy =
      subject.in_its_language("use blocks of 128 or 256 threads", "use 4 or 8 for num_warps");
  if (occupancy.limiter == Limiter::Registers)
    remedy = subject.in_its_language("use fewer registers",
                                     "raise num_warps or use smaller blocks, for fewer registers");
  if (occupancy.limiter == Limiter::SharedMemory)
    remedy = subject.in_its_language("use less shared memory for each block",
                                     "lower num_stages or use smaller blocks, for less shared memory");
  return Advice{"occupancy",
                fmt::format("an SM can hold only {:.0f}% of its warps, too few to hide the waits: {}.",
                            occupancy.theoretical, remedy),
                0.6 * (1 - occupancy.theoretical / 100)};
}

std::optional<Advice> add_threads(const Subject& subject) {
  const Occupancy& occupancy = *subject.kernel.occupancy;
  const bool uses_every_sm = subject.kernel.blocks() >= subject.gpu().multiprocessors;
  if (subject.profile.bound != Bound::Latency || !uses_every_sm || occupancy.waves > 0.5) return std::nullopt;
  return Advice{
      "more_threads",
      fmt::format("its grid fills {:.0f}% of the GPU's room for blocks. Give each {} less to do in sequence, "
                  "and launch more of them.",
                  100 * occupancy.waves, subject.in_its_language("thread", "program")),
      0.5 * (1 - occupancy.waves)};
}

std::optional<Advice> widen_loads(const Subject& subject) {
  const Counters* counters = subject.counters;
  if (counters == nullptr || counters->loads.requests == 0 || counters->loads.ideal_per_request() > 8.5)
    return std::nullopt;
  const double waiting = counters->stalled_on({"long_scoreboard", "lg_throttle"});
  const double unused = 1 - ranked(counters->memory_use).front().second / 92;
  if (waiting < 0.4) return std::nullopt;
  return Advice{"wide_loads",
                fmt::format("warps wait for memory {:.0f}% of the time, and ask for {:.0f} bytes at once, of "
                            "a possible 512. {}",
                            100 * waiting, 32 * counters->loads.ideal_per_request(),
                            subject.in_its_language(
                                "Load 128 bits (float4), and start several loads before using the first.",
                                "Give each thread 16 adjacent bytes: a larger block or fewer warps, and "
                                "strides and mask bounds that are tl.constexpr or multiples of 16.")),
                waiting * std::min(unused, 0.5), Operation::GlobalLoad};
}

std::optional<Advice> reuse_data(const Subject& subject) {
  if (subject.counters == nullptr || subject.profile.least.bytes == 0) return std::nullopt;
  const double moved = subject.counters->dram_read_bytes + subject.counters->dram_write_bytes;
  const double factor = moved / subject.profile.least.bytes;
  if (factor < 1.3) return std::nullopt;
  return Advice{
      "reuse_data",
      fmt::format("it moves {} through DRAM, {:.1f} times what it must. {}", base::format_bytes(moved),
                  factor,
                  subject.in_its_language("Keep data in registers or shared memory between its uses.",
                                          "Load a block once, and do all that needs it in that program.")),
      0.8 * (1 - 1 / factor) * subject.counters->memory_use.at("DRAM") / 100, Operation::GlobalLoad};
}

std::optional<Advice> reduce_atomics(const Subject& subject) {
  const Counters* counters = subject.counters;
  if (counters == nullptr ||
      counters->atomic_sectors <= 0.1 * (counters->loads.sectors + counters->stores.sectors))
    return std::nullopt;
  const double share = counters->atomic_sectors /
                       (counters->atomic_sectors + counters->loads.sectors + counters->stores.sectors);
  return Advice{"fewer_atomics",
                fmt::format("{:.0f}% of its global sectors are atomics. Reduce {} first.", 100 * share,
                            subject.in_its_language("within the warp and the block",
                                                    "within the program, with tl.sum or the like,")),
                std::sqrt(share) * memory_pressure(*subject.counters), Operation::Atomic};
}

std::optional<Advice> relieve_slow_pipe(const Subject& subject) {
  if (subject.counters == nullptr) return std::nullopt;
  const auto [pipe, use] = ranked(subject.counters->pipe_use).front();
  if (use < 40) return std::nullopt;
  if (pipe == "fp64" && subject.profile.seen.work.dtype != "float64") {
    return Advice{"avoid_double",
                  fmt::format("the fp64 pipe is {:.0f}% busy. {}", use,
                              subject.in_its_language("Write 1.0f for 1.0, and expf for exp.",
                                                      "Compute in tl.float32.")),
                  0.6 * use / 100, Operation::Double};
  }
  // Attention's exponentials cannot be hoisted.
  if (pipe != "special function" || subject.uses_tensor_cores()) return std::nullopt;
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
                  "arithmetic, above all / and %, and {}.",
                  counters->issue_use, counters->pipe_use.at("fma"),
                  subject.in_its_language("give each thread several elements", "make sizes tl.constexpr")),
      0.6 * overhead};
}

std::optional<Advice> wait_less(const Subject& subject) {
  const double waiting = subject.counters != nullptr ? subject.counters->stalled_on({"barrier"}) : 0;
  if (waiting < 0.3) return std::nullopt;
  return Advice{
      "barriers",
      fmt::format("warps wait at barriers {:.0f}% of the time. {}", 100 * waiting,
                  subject.in_its_language("Balance the work between them, or reduce with warp shuffles.",
                                          "Reduce once, after the loop, or lower num_warps.")),
      0.5 * waiting, Operation::Barrier};
}

std::optional<Advice> fill_warps(const Subject& subject) {
  if (subject.counters == nullptr || subject.counters->active_lanes > 16) return std::nullopt;
  return Advice{
      "idle_lanes",
      fmt::format("only {:.1f} of a warp's 32 threads are active. {}", subject.counters->active_lanes,
                  subject.in_its_language("Give all of them work, on the same branch.",
                                          "Work on blocks, not on scalars, and mask less of each.")),
      0.7 * (1 - subject.counters->active_lanes / 32)};
}

std::vector<KernelRule> rules_for(const Subject& subject) {
  std::vector<KernelRule> rules{widen_grid,       coalesce,         pad_shared_memory, avoid_local_memory,
                                use_tensor_cores, pipeline_loads,   use_wgmma,         unserialise_wgmma,
                                skip_tiles,       enlarge_tiles,    overlap_products,  widen_loads,
                                reduce_atomics,   relieve_slow_pipe};
  // A good kernel on the tensor cores has few warps with many registers, waits at barriers for its tiles,
  // and issues little to the fma pipe. Where products set the limit, it also reads operands more than once.
  const bool on_tensor_cores = subject.uses_tensor_cores();
  if (!on_tensor_cores || !subject.does_matrix_work()) rules.insert(rules.end(), {add_threads, reuse_data});
  if (!on_tensor_cores) rules.insert(rules.end(), {raise_occupancy, issue_less, wait_less, fill_warps});
  return rules;
}

}  // namespace

void add_kernel_hints(const Profile& profile, const Kernel& kernel, std::vector<Hint>& hints) {
  if (profile.bound == Bound::Launch) return;  // Nothing inside such kernels takes time.
  const Subject subject{profile, kernel, kernel.counters ? &*kernel.counters : nullptr};
  const double reducible_us = std::max(0.0, kernel.time_us - kernel.calls * profile.least.launch_us);
  for (const KernelRule rule : rules_for(subject)) {
    const auto advice = rule(subject);
    if (!advice) continue;
    const bool placed = advice->at && kernel.lines.contains(*advice->at);
    hints.push_back({advice->code, kernel.short_name() + ": " + advice->message,
                     advice->saved_share * reducible_us,
                     placed ? kernel.lines.at(*advice->at) : kernel.line});
  }
}

}  // namespace winnow::profile
