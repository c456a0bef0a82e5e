#pragma once

#include <gmock/gmock.h>

#include "base/files.hpp"
#include "profile/stages.hpp"

namespace winnow::profile {

inline std::string recorded(const std::string& name) {
  return base::read_user_file(base::Path(WINNOW_SOURCE_DIR) / "tests/native/profile/recorded" / name,
                              1 << 20);
}

// The GPU that the recordings are from.
inline device::GpuSpecs hopper_limits() {
  return {.major = 9,
          .multiprocessors = 132,
          .bandwidth_gb_s = 4814,
          .registers_per_multiprocessor = 65536,
          .max_threads_per_multiprocessor = 2048,
          .max_blocks_per_multiprocessor = 32,
          .shared_bytes_per_multiprocessor = 233472,
          .reserved_shared_bytes_per_block = 1024};
}

inline device::Specs hopper() {
  return {.name = "NVIDIA H200", .cache_bytes = 60 << 20, .cpu_threads = 16, .gpu = hopper_limits()};
}

// An invented call of one kernel that has to move 400 MB, which takes 100 µs at least.
inline Observations invented(double time_us) {
  Observations seen{hopper(),
                    {"cupti", 0.7, 1.5, 4000, 4400, {{60e6, 8000}}, 60e3, {{"float16", 800e3}}},
                    {.bytes = 400'000'000, .dtype = "float32", .output_bytes = 200'000'000},
                    {.timer = "cupti", .cache = "cold"}};
  seen.timing.candidate.span = seen.timing.candidate.kernel = {time_us, time_us, 0, 100};
  seen.activities = {{.name = "work(float*)",
                      .duration_us = time_us,
                      .own = true,
                      .grid = {10'000, 1, 1},
                      .block = {256, 1, 1},
                      .registers = 32}};
  seen.why_no_counters = "ncu was not found";
  return seen;
}

inline std::vector<std::string> codes_of(const std::vector<Hint>& hints) {
  std::vector<std::string> codes;
  codes.reserve(hints.size());
  for (const Hint& hint : hints) codes.push_back(hint.code);
  return codes;
}

}  // namespace winnow::profile
