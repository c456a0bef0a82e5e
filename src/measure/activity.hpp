#pragma once

#include <array>
#include <cstdint>
#include <string>

#include "base/fields.hpp"

namespace winnow::measure {

enum class ActivityKind { Kernel, Copy, Fill };
constexpr auto names(ActivityKind) { return std::array{"kernel", "copy", "fill"}; }

// One piece of work in a call: on a GPU a kernel, copy or fill; on the CPU an operator or an extension's
// function.
struct Activity {
  ActivityKind kind = ActivityKind::Kernel;
  std::string name;     // Demangled.
  double start_us = 0;  // From the start of the call's first activity.
  double duration_us = 0;
  bool own = false;  // The candidate's own code launched it, not one of PyTorch's operators.
  int stream = 0;
  std::array<int, 3> grid{};
  std::array<int, 3> block{};
  int registers = 0;        // For each thread.
  int shared_bytes = 0;     // For each block, static and dynamic.
  int local_bytes = 0;      // For each thread.
  std::uint64_t bytes = 0;  // Of a copy or fill.
  WINNOW_FIELDS(kind, name, start_us, duration_us, own, stream, grid, block, registers, shared_bytes,
                local_bytes, bytes)
  void check_fields();
};

}  // namespace winnow::measure
