#pragma once

#include <memory>
#include <vector>

#include "compare/rule.hpp"
#include "device/device_id.hpp"

namespace winnow::compare {

inline constexpr std::uint64_t kMaxSamples = 8192;

// The passes of rule.hpp over device memory: one read of each array, and no temporary of their size.
class Comparer {
 public:
  virtual ~Comparer() = default;
  virtual std::vector<Tally> compare(const std::vector<Comparison>& comparisons) = 0;
  virtual Moments survey(const Survey& survey) = 0;
  virtual void widen(const Widening& widening) = 0;
  // Up to kMaxSamples elements.
  virtual std::vector<double> sample(Array array, std::uint64_t count) = 0;
};

// For a GPU, its backend must be open.
std::unique_ptr<Comparer> open_comparer(device::DeviceId id);
std::unique_ptr<Comparer> open_gpu_comparer(device::DeviceId id);

}  // namespace winnow::compare
