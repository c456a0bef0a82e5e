#include <algorithm>
#include <bit>

#include "device/cuda/driver.hpp"
#include "device/specs.hpp"
#include "measure/ceilings.hpp"
#include "measure/statistics.hpp"

namespace winnow::embedded {
std::string_view ceiling_kernels();
}

namespace winnow::measure {
namespace {

constexpr unsigned kCeilingThreads = 256;
constexpr std::uint64_t kWordBytes = 16;

template <typename Launch>
std::vector<double> spans_us(CallTimer& timer, bool cold_cache, int repeats, const Launch& launch) {
  std::vector<double> spans;
  for (int i = 0; i < repeats; ++i) {
    timer.before_call({.timed = true, .cold_cache = cold_cache});
    launch();
    timer.after_return();
    spans.push_back(timer.finish(0).busy_us);
  }
  return spans;
}

// Billions of `amount` a second.
template <typename Launch>
double best_rate(CallTimer& timer, bool cold_cache, std::uint64_t amount, const Launch& launch) {
  return static_cast<double>(amount) / quantile(spans_us(timer, cold_cache, 6, launch), 0) / 1e3;
}

}  // namespace

Ceilings measure_gpu_ceilings(device::DeviceId id, CallTimer& timer) {
  const device::Specs specs = device::query_specs(id);
  const device::CudaModule module(embedded::ceiling_kernels());
  const std::uint64_t bytes = std::bit_floor(std::min(std::uint64_t{1} << 30, specs.memory_bytes / 16));
  const device::CudaAllocation memory(bytes);
  const CUdeviceptr data = memory.address();
  device::check(device::cuda().cuMemsetD8Async(data, 0x5A, bytes, nullptr), "filling memory");

  const auto copy = [&](std::uint64_t words) {
    device::launch(module.function("ceiling_copy"), (words + kCeilingThreads - 1) / kCeilingThreads,
                   kCeilingThreads, data + bytes / 2, data, words);
  };
  const auto read = [&](std::uint64_t working_set) {
    constexpr unsigned kSteps = 16;
    device::launch(module.function("ceiling_read"), bytes / kWordBytes / kCeilingThreads / kSteps,
                   kCeilingThreads, data, static_cast<unsigned>(working_set / kWordBytes - 1), kSteps);
  };
  constexpr unsigned kMultiplyAddSteps = 64;
  const unsigned blocks = 32 * specs.gpu->multiprocessors;
  const std::uint64_t operations = std::uint64_t{2} * 256 * kMultiplyAddSteps * kCeilingThreads * blocks;

  Ceilings ceilings;
  // The long kernels come first, and bring an idle GPU up to its clock.
  ceilings.copy_gb_s = best_rate(timer, true, bytes, [&] { copy(bytes / 2 / kWordBytes); });
  ceilings.read_gb_s = best_rate(timer, true, bytes, [&] { read(bytes); });
  const std::uint64_t resident = std::bit_floor(specs.cache_bytes / 4);
  ceilings.caches = {
      {static_cast<double>(specs.cache_bytes), best_rate(timer, false, bytes, [&] { read(resident); })}};
  ceilings.fp32_gflops = best_rate(timer, false, operations, [&] {
    device::launch(module.function("ceiling_multiply_add"), blocks, kCeilingThreads, data, 0.5F,
                   kMultiplyAddSteps);
  });
  ceilings.launch_us =
      median(spans_us(timer, true, 15, [&] { device::launch(module.function("ceiling_empty"), 1, 1); }));
  ceilings.round_trip_us = median(spans_us(timer, true, 15, [&] { copy(1); }));
  return ceilings;
}

}  // namespace winnow::measure
