#include <cstdint>

// Marks the start of a call, and pushes everything out of L2 by reading `count` words of zeros. Writing would
// leave dirty lines, and the timed kernel would pay for their eviction.
extern "C" __global__ void winnow_begin(uint4* zeros, std::uint64_t count) {
  unsigned seen = 0;
  for (std::uint64_t i = blockIdx.x * std::uint64_t{blockDim.x} + threadIdx.x; i < count;
       i += gridDim.x * blockDim.x) {
    const uint4 word = __ldcg(zeros + i);
    seen |= word.x | word.y | word.z | word.w;
  }
  if (seen != 0) zeros->x = seen;  // Keeps the loads from being optimised away.
}

extern "C" __global__ void winnow_hold(std::uint64_t nanoseconds) {
  const auto now = [] {
    std::uint64_t time;
    asm volatile("mov.u64 %0, %%globaltimer;" : "=l"(time));
    return time;
  };
  for (const std::uint64_t start = now(); now() - start < nanoseconds;) __nanosleep(1000);
}

extern "C" __global__ void winnow_returned() {}
