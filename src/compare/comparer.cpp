#include "compare/comparer.hpp"

#include <mutex>

#include "base/parallel.hpp"

namespace winnow::compare {
namespace {

constexpr std::uint64_t kElementsPerThread = 1 << 18;
constexpr std::uint64_t kChunk = 512;

using Doubles = double __attribute__((vector_size(32)));
using Floats = float __attribute__((vector_size(16)));
using Masks = std::int64_t __attribute__((vector_size(32)));
constexpr int kLanes = 4;

[[gnu::always_inline]] inline Doubles load_lanes(const Array& array, std::uint64_t i) {
  if (array.type == Type::F32) {
    Floats lanes;
    std::memcpy(&lanes, reinterpret_cast<const float*>(array.data) + i, sizeof lanes);
    return Doubles{lanes[0], lanes[1], lanes[2], lanes[3]};
  }
  if (array.type == Type::F64) {
    Doubles lanes;
    std::memcpy(&lanes, reinterpret_cast<const double*>(array.data) + i, sizeof lanes);
    return lanes;
  }
  return Doubles{array.real(i), array.real(i + 1), array.real(i + 2), array.real(i + 3)};
}

[[gnu::always_inline]] inline Doubles lane_max(Doubles a, Doubles b) { return b > a ? b : a; }

// The common case, four elements at a time: if every element of the chunk is within its allowance, tallies it
// and returns true. Otherwise changes nothing, and leaves the chunk to the rule itself.
#ifdef __x86_64__
__attribute__((target_clones("avx2", "default")))
#endif
bool add_plainly_right_chunk(const Comparison& comparison, std::uint64_t begin, Tally& tally) {
  const Allowance allowance = comparison.allowance;
  const Array got = comparison.got;
  const Array expected = comparison.expected.exact;
  const Doubles zero{};
  const Doubles least = zero + allowance.least_magnitude();
  Doubles used{}, max_abs{}, sum_abs{}, max_rel{}, squares{}, along{};
  Masks right = zero == 0;
  for (std::uint64_t i = begin; i < begin + kChunk; i += kLanes) {
    const Doubles exact = load_lanes(expected, i);
    const Doubles difference = load_lanes(got, i) - exact;
    const Doubles error = lane_max(difference, -difference);
    const Doubles magnitude = lane_max(exact, -exact);
    const Doubles allowed =
        lane_max(allowance.relative * (magnitude + allowance.rms), zero + allowance.floor);
    right &= (error <= allowed) & (error < HUGE_VAL);
    used = lane_max(used, error / allowed);
    max_rel = lane_max(max_rel, error / lane_max(magnitude, least));
    max_abs = lane_max(max_abs, error);
    sum_abs += error;
    const Doubles summed = magnitude <= allowance.cap ? difference : zero;
    squares += summed * summed;
    along += summed * exact;
  }
  if ((right[0] & right[1] & right[2] & right[3]) == 0) return false;
  for (int lane = 0; lane < kLanes; ++lane) {
    tally.merge({.used = used[lane],
                 .max_abs = max_abs[lane],
                 .sum_abs = sum_abs[lane],
                 .max_rel = max_rel[lane],
                 .squares = squares[lane],
                 .along = along[lane]});
  }
  return true;
}

bool is_identical_chunk(const Comparison& comparison, std::uint64_t begin) {
  const std::uint64_t width = width_of(comparison.got.type);
  return std::memcmp(reinterpret_cast<const void*>(comparison.got.data + begin * width),
                     reinterpret_cast<const void*>(comparison.expected.reference.data + begin * width),
                     kChunk * width) == 0;
}

void add_range(const Comparison& comparison, std::uint64_t begin, std::uint64_t end, Tally& tally) {
  for (; begin < end; begin += kChunk) {
    if (end - begin >= kChunk &&
        (is_floating(comparison.got.type) ? add_plainly_right_chunk(comparison, begin, tally)
                                          : is_identical_chunk(comparison, begin))) {
      continue;
    }
    for (std::uint64_t i = begin; i < std::min(begin + kChunk, end); ++i) comparison.add(tally, i);
  }
}

void add_range(const Survey& survey, std::uint64_t begin, std::uint64_t end, Moments& moments) {
  for (std::uint64_t i = begin; i < end; ++i) survey.add(moments, i);
}

template <typename Pass>
typename Pass::Result reduce_on_host(const Pass& pass) {
  typename Pass::Result total;
  std::mutex mutex;
  base::parallel_ranges(pass.expected.count, kElementsPerThread, [&](std::uint64_t begin, std::uint64_t end) {
    typename Pass::Result part;
    add_range(pass, begin, end, part);
    const std::lock_guard lock(mutex);
    total.merge(part);
  });
  return total;
}

class HostComparer final : public Comparer {
 public:
  std::vector<Tally> compare(const std::vector<Comparison>& comparisons) override {
    std::vector<Tally> tallies(comparisons.size());
    std::ranges::transform(comparisons, tallies.begin(), reduce_on_host<Comparison>);
    return tallies;
  }

  Moments survey(const Survey& survey) override { return reduce_on_host(survey); }

  void widen(const Widening& widening) override {
    base::parallel_ranges(widening.expected.count, kElementsPerThread,
                          [&](std::uint64_t begin, std::uint64_t end) {
                            for (std::uint64_t i = begin; i < end; ++i) widening.apply(i);
                          });
  }

  std::vector<double> sample(Array array, std::uint64_t count) override {
    std::vector<double> values(std::min(count, kMaxSamples));
    for (std::size_t i = 0; i < values.size(); ++i)
      values[i] = array.real(sample_index(i, values.size(), count));
    return values;
  }
};

}  // namespace

std::unique_ptr<Comparer> open_comparer([[maybe_unused]] device::DeviceId id) {
#if WINNOW_HAS_CUDA
  if (id.is_cuda()) return open_gpu_comparer(id);
#endif
  return std::make_unique<HostComparer>();
}

}  // namespace winnow::compare
