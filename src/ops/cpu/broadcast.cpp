#include <array>
#include <bit>

#include "ops/backends.hpp"
#include "ops/cpu/tasks.hpp"
#include "ops/elements.hpp"

namespace winnow::ops::cpu {
namespace {

using Byte = unsigned char;
using SixteenBytes = Byte __attribute__((vector_size(16), aligned(1), may_alias));

// Some columns of the result as (x & kept) | replacement, which needs no knowledge of the type.
class Stencil {
 public:
  static constexpr std::int64_t kBytes = 4096;

  Stencil(const Broadcast& job, std::int64_t first_byte, std::int64_t bytes) : bytes_(bytes) {
    const Byte* row = static_cast<const Byte*>(job.x) + job.row * job.width * job.element_bytes + first_byte;
    const auto* mask = reinterpret_cast<const Byte*>(job.mask);
    const int shift = std::countr_zero(static_cast<unsigned>(job.element_bytes));
    for (std::int64_t at = 0; at < bytes; ++at) {
      kept_[at] = mask[(first_byte + at) >> shift] != 0 ? 0 : 0xff;
      replacement_[at] = row[at] & ~kept_[at];
    }
  }

  void apply(const Byte* x, Byte* out) const {
    const auto vector = [](const Byte* bytes) { return *reinterpret_cast<const SixteenBytes*>(bytes); };
    const std::int64_t bytes = bytes_;
    std::int64_t at = 0;
    for (; at + 16 <= bytes; at += 16) {
      *reinterpret_cast<SixteenBytes*>(out + at) =
          (vector(x + at) & vector(&kept_[at])) | vector(&replacement_[at]);
    }
    for (; at < bytes; ++at) out[at] = (x[at] & kept_[at]) | replacement_[at];
  }

 private:
  std::array<Byte, kBytes> kept_;
  std::array<Byte, kBytes> replacement_;
  std::int64_t bytes_;
};

}  // namespace

void masked_row_broadcast(const Place& place, const Broadcast& broadcast) {
  const std::int64_t row_bytes = broadcast.width * broadcast.element_bytes;
  // The work is numbered down each strip of columns in turn, so that both tall and wide inputs divide.
  const std::int64_t cells = divide_up(row_bytes, Stencil::kBytes) * broadcast.rows;
  const std::int64_t tasks = task_count(place.threads, broadcast.rows * row_bytes);
  run_tasks(place.threads, tasks, [&](std::int64_t task) {
    const std::int64_t end = share_start(cells, task + 1, tasks);
    for (std::int64_t cell = share_start(cells, task, tasks); cell < end;) {
      const std::int64_t first_byte = cell / broadcast.rows * Stencil::kBytes;
      const Stencil stencil(broadcast, first_byte, std::min(Stencil::kBytes, row_bytes - first_byte));
      for (std::int64_t row = cell % broadcast.rows; row < broadcast.rows && cell < end; ++row, ++cell) {
        // Other threads are reading that row.
        if (row == broadcast.row && broadcast.x == broadcast.out) continue;
        const std::int64_t at = row * row_bytes + first_byte;
        stencil.apply(static_cast<const Byte*>(broadcast.x) + at, static_cast<Byte*>(broadcast.out) + at);
      }
    }
  });
}

}  // namespace winnow::ops::cpu
