#include <algorithm>
#include <span>

#include "compare/comparer.hpp"
#include "device/cuda/driver.hpp"

namespace winnow::embedded {
std::string_view compare_kernels();
}

namespace winnow::compare {
namespace {

class GpuComparer final : public Comparer {
 public:
  explicit GpuComparer(int index)
      : max_blocks_(device::attribute(index, CU_DEVICE_ATTRIBUTE_MULTIPROCESSOR_COUNT) * 12),
        results_(std::max(kPassesAtOnce * max_blocks_ * kResultBytes, kMaxSamples * sizeof(double))) {}

  std::vector<Tally> compare(const std::vector<Comparison>& comparisons) override {
    std::vector<Tally> tallies;
    for (std::span rest = comparisons; !rest.empty();) {
      const auto some = rest.first(std::min(rest.size(), kPassesAtOnce));
      std::ranges::copy(reduce(compare_, some), std::back_inserter(tallies));
      rest = rest.subspan(some.size());
    }
    return tallies;
  }

  Moments survey(const Survey& survey) override { return reduce(survey_, std::span(&survey, 1)).front(); }

  void widen(const Widening& widening) override {
    device::launch(widen_, blocks_for(widening.expected.count), kThreads, widening);
  }

  std::vector<double> sample(Array array, std::uint64_t count) override {
    const std::uint64_t samples = std::min(count, kMaxSamples);
    if (samples == 0) return {};
    device::launch(sample_, blocks_for(samples), kThreads, array, count, samples, results_.address());
    return read_results<double>(samples);
  }

 private:
  static constexpr unsigned kThreads = 256;
  static constexpr std::size_t kPassesAtOnce = 8;  // Waiting for the GPU costs more than a small one.
  static constexpr std::size_t kResultBytes = std::max(sizeof(Tally), sizeof(Moments));

  unsigned blocks_for(std::uint64_t count) const { return std::min(count / (8 * kThreads) + 1, max_blocks_); }

  template <typename Result>
  std::vector<Result> read_results(std::size_t count) {
    static_assert(sizeof(Result) <= kResultBytes);
    std::vector<Result> results(count);
    device::check(device::cuda().cuMemcpyDtoH(results.data(), results_.address(), count * sizeof(Result)),
                  "comparing");
    return results;
  }

  template <typename Pass>
  std::vector<typename Pass::Result> reduce(CUfunction kernel, std::span<const Pass> passes) {
    using Result = typename Pass::Result;
    std::size_t count = 0;
    for (const Pass& pass : passes) {
      const unsigned blocks = blocks_for(pass.expected.count);
      device::launch(kernel, blocks, kThreads, pass, results_.address() + count * sizeof(Result));
      count += blocks;
    }
    const std::vector<Result> parts = read_results<Result>(count);
    auto part = parts.begin();
    std::vector<Result> totals;
    for (const Pass& pass : passes) {
      Result& total = totals.emplace_back();
      for (const auto end = part + blocks_for(pass.expected.count); part != end; ++part) total.merge(*part);
    }
    return totals;
  }

  std::uint64_t max_blocks_;
  device::CudaAllocation results_;
  device::CudaModule module_{embedded::compare_kernels()};
  CUfunction compare_ = module_.function("winnow_compare");
  CUfunction survey_ = module_.function("winnow_survey");
  CUfunction widen_ = module_.function("winnow_widen");
  CUfunction sample_ = module_.function("winnow_sample");
};

}  // namespace

std::unique_ptr<Comparer> open_gpu_comparer(device::DeviceId id) {
  return std::make_unique<GpuComparer>(id.index);
}

}  // namespace winnow::compare
