#include "judge/sizes/memory_model.hpp"

#include <limits>

namespace winnow::judge {
namespace {

constexpr double kMegabyte = 1 << 20;
// The device's size counts, not what is free now, so that the same command always judges the same sizes.
constexpr double kUsableShareOfGpu = 0.9;
constexpr double kUsableShareOfHost = 0.6;
constexpr double kCudaContextsBytes = 2400 * kMegabyte;  // Of the reference, the opponent and two candidates.

constexpr double kDrawsInAPlan = 19;
constexpr double kCachedShareOfDevice = 0.2;
constexpr double kFloat64InputShare = 1.0 / 16;
constexpr double kRoomForBursts = 1024 * kMegabyte;
constexpr double kReferenceInstances = 3;
constexpr double kOtherCopiesOfWeights = 5;  // Two candidates, the opponent, and an exchange for each side.
constexpr double kDrawnSizesMargin = 1.5;
constexpr double kSureExcess = 1.5;  // The estimate errs on the large side.

double default_budget(double device_bytes, bool gpu) {
  return gpu ? std::max(kUsableShareOfGpu * device_bytes - kCudaContextsBytes, device_bytes / 8)
             : kUsableShareOfHost * device_bytes;
}

}  // namespace

MemoryModel::MemoryModel(std::uint64_t device_bytes, bool gpu, const Options& options)
    : device_bytes_(static_cast<double>(device_bytes)),
      gpu_(gpu),
      backward_(options.backward),
      cast_(options.precision == Precision::Fp16 || options.precision == Precision::Bf16 ? 0.5 : 1),
      copies_(gpu ? 1 : options.ranks),
      budget_(options.fit_mb ? *options.fit_mb * kMegabyte : default_budget(device_bytes_, gpu)) {}

double MemoryModel::total(const Footprint& footprint, bool float64, double cache_limit) const {
  const double margin = footprint.draws_sizes ? kDrawnSizesMargin : 1;
  const double inputs = margin * footprint.inputs;
  const double weights = footprint.weights;
  // Backward keeps what forward made, and adds the gradients to the outputs.
  const double outputs = margin * footprint.outputs + (backward_ ? inputs + weights : 0);
  const double peak = backward_ ? margin * footprint.allocated + outputs : margin * footprint.peak;
  const double exact = float64 ? 2 : 0;

  const double draw = cast_ * (inputs + outputs) + exact * outputs;
  const double instances = kReferenceInstances * (cast_ + exact) * weights;
  const double cache = std::clamp(cache_limit - instances, draw, kDrawsInAPlan * draw);
  const double unfolded = gpu_ ? 0 : margin * footprint.unfolded;
  const double reference_call = std::max(exact, cast_) * (inputs + peak) + exact * (outputs + unfolded);
  const double exchange = cast_ * (inputs + outputs);
  const double exchanges = 2 * (exchange + std::min(exchange, kRoomForBursts));
  const double others = cast_ * (kOtherCopiesOfWeights * weights + 2 * peak);
  return copies_ * (cache + instances + reference_call + exchanges + others);
}

bool MemoryModel::affords_float64(const Footprint& footprint) const {
  return cast_ * footprint.inputs <= kFloat64InputShare * device_bytes_;
}

double MemoryModel::need(const Footprint& footprint) const {
  return total(footprint, affords_float64(footprint), kCachedShareOfDevice * device_bytes_);
}

double MemoryModel::bulk(const Footprint& footprint) const {
  return total(footprint, true, std::numeric_limits<double>::infinity());
}

bool MemoryModel::hopeless(const Footprint& footprint) const {
  if (footprint.outcome == Footprint::Outcome::Ran) return need(footprint) > kSureExcess * device_bytes_;
  // A draw and the copy that the call gets, and two instances.
  return cast_ * 2 * (footprint.inputs + footprint.weights) > device_bytes_;
}

}  // namespace winnow::judge
