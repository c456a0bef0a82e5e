#include "measure/ceilings.hpp"

#include <sys/mman.h>

#include <atomic>
#include <cstring>

#include "base/clock.hpp"
#include "base/errors.hpp"
#include "base/json_fields.hpp"
#include "base/parallel.hpp"

namespace winnow::measure {
namespace {

constexpr std::size_t kMiB = 1 << 20;
constexpr int kCpuRepeats = 5;

// Not malloc, which a worker has told to keep all that it ever got.
class Pages {
 public:
  explicit Pages(std::size_t bytes)
      : bytes_(bytes),
        data_(mmap(nullptr, bytes, PROT_READ | PROT_WRITE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0)) {
    if (data_ == MAP_FAILED) base::throw_errno("cannot map memory to measure its bandwidth");
    madvise(data_, bytes, MADV_HUGEPAGE);
  }
  Pages(const Pages&) = delete;
  ~Pages() { munmap(data_, bytes_); }

  char* data() const { return static_cast<char*>(data_); }

 private:
  std::size_t bytes_;
  void* data_;
};

// Billions of `amount` a second, with `work(index, count)` on every core.
template <typename Work>
double best_rate_on_all_cores(double amount, const Work& work) {
  const auto cores = static_cast<std::size_t>(base::usable_cores());
  double seconds = 1e9;
  for (int i = 0; i < kCpuRepeats; ++i) {
    const base::Stopwatch watch;
    base::parallel_ranges(cores, 1, [&](std::uint64_t begin, std::uint64_t end) {
      for (std::uint64_t core = begin; core < end; ++core) work(core, cores);
    });
    seconds = std::min(seconds, watch.seconds());
  }
  return amount / seconds / 1e9;
}

// Copies one half of a working set to the other, often enough that starting the threads does not count.
double cpu_copy_gb_s(const Pages& pages, std::size_t working_set) {
  const std::size_t rounds = std::max<std::size_t>(1, 32 * kMiB * base::usable_cores() / working_set);
  return best_rate_on_all_cores(static_cast<double>(working_set * rounds), [&](std::size_t core,
                                                                               std::size_t cores) {
    const std::size_t half = working_set / cores / 2;
    char* part = pages.data() + 2 * half * core;
    for (std::size_t i = 0; i < rounds; ++i) {
      std::memcpy(part + half, part, half);
      std::atomic_signal_fence(std::memory_order_seq_cst);  // Or else the compiler keeps only the last round.
    }
  });
}

double cpu_read_gb_s(const Pages& pages, std::size_t bytes) {
  std::atomic<bool> found = false;
  return best_rate_on_all_cores(static_cast<double>(bytes), [&](std::size_t core, std::size_t cores) {
    found = std::memchr(pages.data() + bytes / cores * core, 0, bytes / cores) != nullptr;
  });
}

Ceilings measure_cpu_ceilings() {
  constexpr std::size_t kMemoryBytes = 256 * kMiB;
  constexpr double kReach = 8;  // A rate stands for working sets up to this many times the measured one.
  const Pages pages(kMemoryBytes);
  base::parallel_ranges(kMemoryBytes, kMiB, [&](std::uint64_t begin, std::uint64_t end) {
    std::memset(pages.data() + begin, 1, end - begin);
  });
  Ceilings ceilings{.copy_gb_s = cpu_copy_gb_s(pages, kMemoryBytes),
                    .read_gb_s = cpu_read_gb_s(pages, kMemoryBytes)};
  for (const std::size_t bytes : {kMiB / 4, 2 * kMiB, 16 * kMiB})
    ceilings.caches.push_back({kReach * static_cast<double>(bytes), cpu_copy_gb_s(pages, bytes)});
  return ceilings;
}

}  // namespace

void Ceilings::check_fields() const {
  std::vector<double> figures{launch_us, round_trip_us, copy_gb_s, read_gb_s, fp32_gflops};
  for (const CacheBandwidth& cache : caches) figures.insert(figures.end(), {cache.up_to_bytes, cache.gb_s});
  for (const auto& [unit, gflops] : matrix_gflops) figures.push_back(gflops);
  if (!std::ranges::all_of(figures, [](double value) { return value > 0 && value < 1e15; }))
    throw base::FieldError("an impossible ceiling");
}

Json to_json(const Ceilings& ceilings) { return base::json_of(ceilings); }

Ceilings ceilings_from_json(const Json& json) {
  return base::from_json<Ceilings>(json, base::Reading::Record);
}

Ceilings measure_ceilings([[maybe_unused]] device::DeviceId id, CallTimer& timer) {
#if WINNOW_HAS_CUDA
  Ceilings ceilings = id.is_cuda() ? measure_gpu_ceilings(id, timer) : measure_cpu_ceilings();
#else
  Ceilings ceilings = measure_cpu_ceilings();
#endif
  ceilings.timer = timer.name();
  return ceilings;
}

}  // namespace winnow::measure
