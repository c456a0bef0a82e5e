#include "device/layout.hpp"

using winnow::device::Layout;

namespace {

__device__ std::uint64_t first_index() { return blockIdx.x * std::uint64_t{blockDim.x} + threadIdx.x; }
__device__ std::uint64_t index_step() { return gridDim.x * std::uint64_t{blockDim.x}; }

// How many 16-byte words of two ranges can be accessed as such.
__device__ std::uint64_t wide_words(const void* a, const void* b, std::uint64_t bytes) {
  return (reinterpret_cast<std::uint64_t>(a) | reinterpret_cast<std::uint64_t>(b)) % 16 == 0 ? bytes / 16 : 0;
}

template <typename Element>
__device__ void gather_elements(char* to, const char* from, const Layout& layout) {
  for (std::uint64_t i = first_index(); i < layout.count; i += index_step()) {
    reinterpret_cast<Element*>(to)[i] = *reinterpret_cast<const Element*>(from + layout.offset_of(i));
  }
}

__device__ unsigned differing_bytes(unsigned a, unsigned b) { return __popc(__vcmpne4(a, b)) / 8; }

}  // namespace

extern "C" __global__ void winnow_copy(char* to, const char* from, std::uint64_t bytes) {
  const std::uint64_t words = wide_words(to, from, bytes);
  for (std::uint64_t i = first_index(); i < words; i += index_step()) {
    reinterpret_cast<uint4*>(to)[i] = reinterpret_cast<const uint4*>(from)[i];
  }
  for (std::uint64_t i = words * 16 + first_index(); i < bytes; i += index_step()) to[i] = from[i];
}

extern "C" __global__ void winnow_gather(char* to, const char* from, const __grid_constant__ Layout layout) {
  switch (layout.element_bytes) {
    case 1:
      return gather_elements<std::uint8_t>(to, from, layout);
    case 2:
      return gather_elements<std::uint16_t>(to, from, layout);
    case 4:
      return gather_elements<std::uint32_t>(to, from, layout);
    case 8:
      return gather_elements<std::uint64_t>(to, from, layout);
    default:
      return gather_elements<uint4>(to, from, layout);
  }
}

extern "C" __global__ void winnow_count_differences(const unsigned char* data, const unsigned char* other,
                                                    unsigned byte, std::uint64_t bytes,
                                                    unsigned long long* total) {
  const unsigned word = byte * 0x01010101U;
  const std::uint64_t words = wide_words(data, other, bytes);
  unsigned long long count = 0;
  for (std::uint64_t i = first_index(); i < words; i += index_step()) {
    const uint4 a = reinterpret_cast<const uint4*>(data)[i];
    const uint4 b =
        other != nullptr ? reinterpret_cast<const uint4*>(other)[i] : make_uint4(word, word, word, word);
    if (((a.x ^ b.x) | (a.y ^ b.y) | (a.z ^ b.z) | (a.w ^ b.w)) == 0) continue;
    count += differing_bytes(a.x, b.x) + differing_bytes(a.y, b.y) + differing_bytes(a.z, b.z) +
             differing_bytes(a.w, b.w);
  }
  for (std::uint64_t i = words * 16 + first_index(); i < bytes; i += index_step()) {
    count += data[i] != (other != nullptr ? other[i] : byte);
  }
  if (count != 0) atomicAdd(total, count);
}
