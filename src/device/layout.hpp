// Shared by host and device code.
#pragma once

#include <cstdint>

#ifdef __CUDACC__
#define WINNOW_HOST_DEVICE __host__ __device__
#else
#define WINNOW_HOST_DEVICE
#endif

namespace winnow::device {

using Address = std::uint64_t;

// Memory with the contents that it is to get, or should have: those at `source` or, if that is 0, all `byte`.
struct Span {
  Address address = 0;
  std::uint64_t bytes = 0;
  Address source = 0;
  std::uint8_t byte = 0;
};

// As many as fit among a kernel's parameters. Most are small, and a launch for each would cost more than its
// work.
struct SpanBatch {
  static constexpr unsigned kMost = 120;
  Span spans[kMost];
  unsigned blocks_each = 1;
};

// A strided tensor, innermost dimension first, with strides in bytes.
struct Layout {
  static constexpr int kMaxRank = 32;

  int element_bytes = 1;
  int rank = 0;
  std::uint64_t count = 1;
  std::uint64_t sizes[kMaxRank] = {};
  std::int64_t strides[kMaxRank] = {};

  // Adds a dimension outside those so far, and merges the two where they are contiguous. False if there is no
  // room.
  bool add_outer(std::uint64_t size, std::int64_t stride) {
    count *= size;
    if (size == 1) return true;
    if (rank > 0 && strides[rank - 1] * static_cast<std::int64_t>(sizes[rank - 1]) == stride) {
      sizes[rank - 1] *= size;
      return true;
    }
    if (rank == kMaxRank) return false;
    sizes[rank] = size;
    strides[rank++] = stride;
    return true;
  }

  bool contiguous() const { return rank == 0 || (rank == 1 && strides[0] == element_bytes); }
  std::uint64_t bytes() const { return count * element_bytes; }

  WINNOW_HOST_DEVICE std::int64_t offset_of(std::uint64_t index) const {
    std::int64_t offset = 0;
    for (int d = 0; d < rank; ++d) {
      offset += static_cast<std::int64_t>(index % sizes[d]) * strides[d];
      index /= sizes[d];
    }
    return offset;
  }
};

}  // namespace winnow::device
