// How much memory the judging of a problem takes, from what one call of its reference allocates.
#pragma once

#include <array>
#include <cstdint>
#include <string>
#include <vector>

#include "base/json_fwd.hpp"
#include "judge/result/options.hpp"

namespace winnow::judge {

// Of one call on the nominal sizes, in bytes. Unless the call ran to its end, they are in part a guess.
struct Footprint {
  enum class Outcome {
    Ran,
    CutShort,  // Sound so far, but it is a long loop.
    Unknown,   // It failed, perhaps only because the large tensors had no values.
    Fails,     // It failed on real tensors.
  };

  Outcome outcome = Outcome::Unknown;
  double inputs = 0;
  double weights = 0;
  double outputs = 0;
  double peak = 0;          // The most that the call holds at once, outputs included.
  double allocated = 0;     // All that it ever allocates.
  double unfolded = 0;      // The largest convolution's input, with each window copied.
  double work = 0;          // Not bytes: floating-point operations, roughly.
  bool degenerate = false;  // An output has no elements, or a norm has next to nothing to normalise.
  bool draws_sizes = false;
  std::vector<std::vector<std::int64_t>> shapes;  // Of the inputs.

  // Whether sizes that give this are as sound as those that gave `before`.
  bool as_sound_as(const Footprint& before) const;
};

constexpr auto names(Footprint::Outcome) { return std::array{"ran", "cut_short", "unknown", "fails"}; }

Footprint footprint_from_json(const Json& json);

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
