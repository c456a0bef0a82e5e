#include "device/layout.hpp"

using winnow::device::Layout;
using winnow::device::Span;
using winnow::device::SpanBatch;

namespace {

// The indices that this thread takes, where each job has that many blocks.
struct Share {
  __device__ explicit Share(unsigned blocks)
      : first(blockIdx.x % blocks * std::uint64_t{blockDim.x} + threadIdx.x),
        step(blocks * std::uint64_t{blockDim.x}) {}

  std::uint64_t first;
  std::uint64_t step;
};

// What a span describes, as 16-byte words while the addresses allow it, and then as bytes.
struct Contents {
  Span span;

  __device__ std::uint64_t words() const {
    return (span.address | span.source) % 16 == 0 ? span.bytes / 16 : 0;
  }
  __device__ uint4 word(std::uint64_t i) const {
    const unsigned four = span.byte * 0x01010101U;
    return span.source != 0 ? reinterpret_cast<const uint4*>(span.source)[i]
                            : make_uint4(four, four, four, four);
  }
  __device__ std::uint8_t byte(std::uint64_t i) const {
    return span.source != 0 ? reinterpret_cast<const std::uint8_t*>(span.source)[i] : span.byte;
  }
};

__device__ void write(const Span& span, Share share) {
  const Contents contents{span};
  for (std::uint64_t i = share.first; i < contents.words(); i += share.step)
    reinterpret_cast<uint4*>(span.address)[i] = contents.word(i);
  for (std::uint64_t i = contents.words() * 16 + share.first; i < span.bytes; i += share.step)
    reinterpret_cast<std::uint8_t*>(span.address)[i] = contents.byte(i);
}

template <typename Element>
__device__ void gather_elements(char* to, const char* from, const Layout& layout) {
  const Share share(gridDim.x);
  for (std::uint64_t i = share.first; i < layout.count; i += share.step) {
    reinterpret_cast<Element*>(to)[i] = *reinterpret_cast<const Element*>(from + layout.offset_of(i));
  }
}

__device__ unsigned differing_bytes(unsigned a, unsigned b) { return __popc(__vcmpne4(a, b)) / 8; }

}  // namespace

extern "C" __global__ void winnow_copy(std::uint64_t to, std::uint64_t from, std::uint64_t bytes) {
  write({to, bytes, from}, Share(gridDim.x));
}

extern "C" __global__ void winnow_write(const __grid_constant__ SpanBatch batch) {
  write(batch.spans[blockIdx.x / batch.blocks_each], Share(batch.blocks_each));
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

extern "C" __global__ void winnow_count_differences(const __grid_constant__ SpanBatch batch,
                                                    unsigned long long* totals) {
  const unsigned index = blockIdx.x / batch.blocks_each;
  const Span span = batch.spans[index];
  const Contents contents{span};
  const Share share(batch.blocks_each);
  unsigned long long count = 0;
  for (std::uint64_t i = share.first; i < contents.words(); i += share.step) {
    const uint4 a = reinterpret_cast<const uint4*>(span.address)[i];
    const uint4 b = contents.word(i);
    if (((a.x ^ b.x) | (a.y ^ b.y) | (a.z ^ b.z) | (a.w ^ b.w)) == 0) continue;
    count += differing_bytes(a.x, b.x) + differing_bytes(a.y, b.y) + differing_bytes(a.z, b.z) +
             differing_bytes(a.w, b.w);
  }
  for (std::uint64_t i = contents.words() * 16 + share.first; i < span.bytes; i += share.step)
    count += reinterpret_cast<const std::uint8_t*>(span.address)[i] != contents.byte(i);
  if (count != 0) atomicAdd(totals + index, count);
}
