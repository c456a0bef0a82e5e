// Rules about a kernel that multiplies matrices.
#include <fmt/core.h>

#include "base/words.hpp"
#include "profile/kernel_rules.hpp"

namespace winnow::profile {
namespace {

constexpr double kBusyPath = 0.7;  // Of the peak of DRAM, L2 or L1.

bool has_slow_products(const Subject& subject) {
  return subject.does_matrix_work() && subject.reached() <= 0.7;
}

bool leaves_tensor_cores_idle(const Subject& subject) {
  return base::is_among(subject.profile.seen.work.dtype, "float16 bfloat16 tf32") &&
         !subject.uses_tensor_cores();
}

std::string rate_reached(const Subject& subject) {
  return fmt::format("the {} products reach {:.1f}% of the library's rate", subject.profile.seen.work.dtype,
                     100 * subject.reached());
}

bool has_slow_tensor_products(const Subject& subject) {
  return has_slow_products(subject) && subject.uses_tensor_cores();
}

bool lacks_wgmma(const Subject& subject) {
  return subject.gpu().major == 9 && subject.counters != nullptr && subject.counters->wgmma_instructions == 0;
}

// Whether something that another rule names fills the caches and shared memory, and not the operands.
bool has_needless_traffic(const Counters& counters) {
  return counters.has_bank_conflicts() || counters.local_sectors > 0.1 * counters.loads.sectors;
}

}  // namespace

// The tensor pipe alone does not tell: the compiler also sends it plain half-precision instructions.
bool Subject::uses_tensor_cores() const {
  constexpr double kReachOfPlainCores = 0.08;
  if (profile.seen.work.matrix_flops == 0) return false;
  if (kernel.code) return kernel.code->tensor_instructions > 0;
  if (counters == nullptr) return reached() > kReachOfPlainCores;
  const double plain_flops = kernel.calls * counters->flops;
  return counters->pipe_use.at("tensor") > 0 && plain_flops < profile.least.operations / 4;
}

std::optional<Advice> use_tensor_cores(const Subject& subject) {
  if (!has_slow_products(subject) || !leaves_tensor_cores_idle(subject)) return std::nullopt;
  return Advice{"tensor_cores",
                fmt::format("{}. Use the tensor cores: {}.", rate_reached(subject),
                            subject.in_its_language("mma or wgmma instructions, or cuBLAS",
                                                    "tl.dot, on operands that are not cast to float32")),
                1 - subject.reached()};
}

std::optional<Advice> pipeline_loads(const Subject& subject) {
  const Counters* counters = subject.counters;
  if (counters == nullptr || subject.gpu().major < 8 || !subject.uses_tensor_cores()) return std::nullopt;
  // Where the loads' path is busy, starting them earlier gains nothing.
  const double busy = ranked(counters->memory_use).front().second / 100;
  if (busy >= kBusyPath) return std::nullopt;
  const bool overlaps =
      counters->tma_loads > 0 || counters->async_load_bytes > counters->loads.used_bytes / 2;
  // Without overlap, the warps whose part of a tile has come wait at the barrier for the others.
  const double loading = counters->stalled_on({"long_scoreboard"});
  const double waiting = loading + (overlaps ? 0 : counters->stalled_on({"barrier"}));
  if (loading < (overlaps ? 0.5 : 0.2)) return std::nullopt;
  const char* remedy =
      overlaps
          ? subject.in_its_language("Start the copies more steps ahead, with more stages of shared memory.",
                                    "Raise num_stages, with a shorter step if shared memory runs out.")
          : subject.in_its_language(
                "Its loads are not asynchronous: fill two or three stages of shared memory ahead, with "
                "cp.async or TMA.",
                "Its loads are not asynchronous: launch with num_stages=3. If it has that, load in a for "
                "loop, with strides and mask bounds that are tl.constexpr or multiples of 16.");
  return Advice{"pipeline_loads",
                fmt::format("warps wait for their tiles {:.0f}% of the time. {}", 100 * waiting, remedy),
                0.85 * waiting * (1 - busy), Operation::GlobalLoad};
}

std::optional<Advice> use_wgmma(const Subject& subject) {
  constexpr double kLostByMma = 0.35;
  if (!has_slow_tensor_products(subject) || !lacks_wgmma(subject)) return std::nullopt;
  return Advice{
      "wgmma",
      fmt::format("{}, with mma instructions. On this GPU only wgmma reaches the full rate: {}.",
                  rate_reached(subject),
                  subject.in_its_language("build for sm_90a and use that, or write the kernel in Triton",
                                          "give tl.dot 64 rows or more, and 4 or 8 warps")),
      kLostByMma};
}

std::optional<Advice> unserialise_wgmma(const Subject& subject) {
  constexpr double kLostByWaiting = 0.25;
  const std::optional<CodeSummary>& code = subject.kernel.code;
  if (!code || code->wgmma_instructions < 2 || code->wgmma_full_waits < code->wgmma_instructions ||
      !subject.uses_tensor_cores())
    return std::nullopt;
  return Advice{
      "serial_wgmma",
      fmt::format("the machine code waits for each wgmma before it starts the next. {}",
                  subject.in_its_language(
                      "Issue a step's products together, and touch the sums only after wgmma.wait_group.",
                      "One cause is a loop that may run no round: make its bound a tl.constexpr, or "
                      "tl.assume that it is above 0.")),
      kLostByWaiting};
}

std::optional<Advice> skip_tiles(const Subject& subject) {
  constexpr double kLibrarysUse = 90;  // Of the pipe, in percent.
  constexpr double kSlownessOfMma = 1.4, kBeyondDoubt = 1.5;
  if (subject.counters == nullptr || !has_slow_tensor_products(subject)) return std::nullopt;
  const double needed = kLibrarysUse * subject.reached() * (lacks_wgmma(subject) ? kSlownessOfMma : 1);
  const double factor = subject.counters->pipe_use.at("tensor") / needed;
  if (factor < kBeyondDoubt) return std::nullopt;
  return Advice{
      "skip_tiles",
      fmt::format(
          "the tensor cores work {:.1f} times as long as the result needs. End the loop before tiles that "
          "a mask discards, pad less, and multiply in {}.",
          factor, subject.profile.seen.work.dtype),
      1 - 1 / factor};
}

std::optional<Advice> enlarge_tiles(const Subject& subject) {
  if (!has_slow_products(subject) || leaves_tensor_cores_idle(subject)) return std::nullopt;
  std::string figure = rate_reached(subject);
  if (subject.counters != nullptr && subject.uses_tensor_cores()) {
    const auto [path, use] = ranked(subject.counters->memory_use).front();
    if (use < 100 * kBusyPath || has_needless_traffic(*subject.counters)) return std::nullopt;
    figure += fmt::format(", and keep {} {:.0f}% busy", path, use);
  }
  return Advice{
      "tile_product",
      fmt::format("{}. Reuse more: {}.", figure,
                  subject.in_its_language(
                      "larger tiles in shared memory, several results for each thread, and the next "
                      "tile's loads in flight",
                      "a larger tile of results for each program, such as 128 x 128, with num_warps "
                      "to match and num_stages=3")),
      0.7 * (1 - subject.reached())};
}

// What is left when the operands come in time, as in most attention.
std::optional<Advice> overlap_products(const Subject& subject) {
  if (subject.counters == nullptr || !has_slow_tensor_products(subject) ||
      has_needless_traffic(*subject.counters) || pipeline_loads(subject) || unserialise_wgmma(subject) ||
      enlarge_tiles(subject))
    return std::nullopt;
  const double idle = 1 - subject.counters->pipe_use.at("tensor") / 100;
  return Advice{
      "overlap_products",
      fmt::format(
          "the tensor cores idle for {:.0f}% of the time, and not for want of operands. Do less between the "
          "products: mask only edge tiles, and fold scales together. {}",
          100 * idle,
          subject.in_its_language(
              "Let other warps multiply meanwhile: a second block on the SM, or warpgroups "
              "that take turns.",
              "Tune the tile sizes with num_warps and num_stages, so that programs share an "
              "SM and fill whole waves.")),
      0.3 * idle};
}

}  // namespace winnow::profile
