// How much memory the judging of a problem takes, from what one call of its reference allocates.
#pragma once

#include <cstdint>

#include "judge/workers/protocol.hpp"

namespace winnow::judge {

using protocol::Footprint;

// The sums follow what ReferenceWorker, SandboxedModel and the workers keep.
class MemoryModel {
 public:
  MemoryModel(std::uint64_t device_bytes, bool gpu, const Options& options);

  bool gpu() const { return gpu_; }
  // What --fit or --fit-mb allows.
  double budget() const { return budget_; }
  // At the peak of an evaluation, over all its workers, on top of what they take when idle.
  double need(const Footprint& footprint) const;
  // The same if nothing were given up for lack of room: neither cached draws nor float64. It shrinks
  // whenever the problem does.
  double bulk(const Footprint& footprint) const;
  // Whether an evaluation would surely not fit, even with the whole device to itself.
  bool hopeless(const Footprint& footprint) const;
  bool affords_float64(const Footprint& footprint) const;

 private:
  double total(const Footprint& footprint, bool float64, double cache_limit) const;

  double device_bytes_;
  bool gpu_;
  bool backward_;
  double cast_;    // What --precision makes of a float32's size.
  double copies_;  // The ranks that share one memory.
  double budget_;
};

}  // namespace winnow::judge
