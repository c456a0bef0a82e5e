import torch
from torch.utils.cpp_extension import load_inline

SOURCE = r"""
#include <torch/extension.h>
#include <ATen/cuda/CUDAContext.h>
#include <cuda_bf16.h>
#include <cuda.h>

constexpr int STAGES = 4;
constexpr int TILE_M = 128, TILE_N = 256, TILE_K = 64;  // A tile's row is 128 bytes, as wide as the swizzle.
constexpr int CONSUMERS = 256;  // Two warpgroups, with 64 x 256 sums each. One more warp loads.
constexpr int A_BYTES = TILE_M * TILE_K * 2, STAGE_BYTES = A_BYTES + TILE_N * TILE_K * 2;

// Returns once the barrier's phase of that parity is over. On a new barrier, parity 1 counts as over.
__device__ void wait_for(uint32_t barrier, int parity) {
  for (int over = 0; !over;)
    asm volatile("{ .reg .pred p; mbarrier.try_wait.parity.shared::cta.b64 p, [%1], %2; selp.b32 %0, 1, 0, p; }"
                 : "=r"(over) : "r"(barrier), "r"(parity) : "memory");
}

__device__ void fetch(uint32_t to, const CUtensorMap& map, int column, int row, uint32_t barrier) {
  asm volatile("cp.async.bulk.tensor.2d.shared::cluster.global.mbarrier::complete_tx::bytes [%0], [%1, {%2, %3}], [%4];"
               :: "r"(to), "l"(&map), "r"(column), "r"(row), "r"(barrier) : "memory");
}

// For a tile with k along its rows: the address, 1,024 bytes from eight rows to the next, the 128-byte swizzle.
__device__ uint64_t describe(uint32_t address) {
  return (address & 0x3FFFF) >> 4 | 1ull << 16 | (1024ull >> 4) << 32 | 1ull << 62;
}

// Starts sums[64 x 256] = a[64 x 16] b[256 x 16]^T + (keep ? sums : 0).
__device__ void wgmma(float (&sums)[128], uint32_t a, uint32_t b, int keep) {
  asm volatile("{ .reg .pred p; setp.ne.b32 p, %130, 0;"
               "wgmma.mma_async.sync.aligned.m64n256k16.f32.bf16.bf16 {REGISTERS}, %128, %129, p, 1, 1, 0, 0; }"
               : OPERANDS : "l"(describe(a)), "l"(describe(b)), "r"(keep));
}

__global__ void __launch_bounds__(CONSUMERS + 32, 1) quadratic(const __grid_constant__ CUtensorMap a,
    const __grid_constant__ CUtensorMap b, __nv_bfloat16* out, int m, int n, int k) {
  extern __shared__ char memory[];
  __shared__ uint64_t barriers[2 * STAGES];
  // The swizzle works on addresses, so a tile starts at a multiple of 1,024.
  const uint32_t shared = (__cvta_generic_to_shared(memory) + 1023) & ~1023u;
  // A step's turn counts on through all of the block's tiles.
  const auto stage = [&](int turn) { return shared + turn % STAGES * STAGE_BYTES; };
  const auto full = [&](int turn) { return uint32_t(__cvta_generic_to_shared(barriers + turn % STAGES)); };
  const auto empty = [&](int turn) { return full(turn) + 8 * STAGES; };
  if (threadIdx.x == 0) {  // With a barrier for each lane, ptxas makes a slow loop with a fence in each round.
#pragma unroll
    for (int turn = 0; turn < STAGES; ++turn) {
      asm volatile("mbarrier.init.shared::cta.b64 [%0], 1;" :: "r"(full(turn)));
      asm volatile("mbarrier.init.shared::cta.b64 [%0], %1;" :: "r"(empty(turn)), "n"(CONSUMERS / 32));
    }
    asm volatile("fence.proxy.async.shared::cta;" ::: "memory");
  }
  __syncthreads();
  const int across = (n + TILE_N - 1) / TILE_N, tiles = (m + TILE_M - 1) / TILE_M * across;
  const int steps = (k + TILE_K - 1) / TILE_K, lane = threadIdx.x % 32;

  if (threadIdx.x == CONSUMERS) {  // The producer runs ahead, into the next tile too.
    for (int tile = blockIdx.x, turn = 0; tile < tiles; tile += gridDim.x) {
      for (int step = 0; step < steps; ++step, ++turn) {
        wait_for(empty(turn), (turn / STAGES + 1) % 2);
        asm volatile("mbarrier.arrive.expect_tx.shared::cta.b64 _, [%0], %1;"
                     :: "r"(full(turn)), "n"(STAGE_BYTES) : "memory");
        fetch(stage(turn), a, step * TILE_K, tile / across * TILE_M, full(turn));
        fetch(stage(turn) + A_BYTES, b, step * TILE_K, tile % across * TILE_N, full(turn));
      }
    }
  } else if (threadIdx.x < CONSUMERS) {
    const auto release = [&](int turn) {
      if (lane == 0) asm volatile("mbarrier.arrive.shared::cta.b64 _, [%0];" :: "r"(empty(turn)) : "memory");
    };
    float sums[128] = {};
    for (int tile = blockIdx.x, turn = 0; tile < tiles; tile += gridDim.x) {
      for (int step = 0; step < steps; ++step, ++turn) {
        wait_for(full(turn), turn / STAGES % 2);
        const uint32_t left = stage(turn) + threadIdx.x / 128 * (A_BYTES / 2), right = stage(turn) + A_BYTES;
        asm volatile("wgmma.fence.sync.aligned;" ::: "memory");
#pragma unroll
        for (int bytes = 0; bytes < 128; bytes += 32) wgmma(sums, left + bytes, right + bytes, step + bytes > 0);
        // This step's products stay in flight. The last step's are done, so its stage is free.
        asm volatile("wgmma.commit_group.sync.aligned; wgmma.wait_group.sync.aligned 1;" ::: "memory");
        if (step > 0) release(turn - 1);
      }
      // Naming the sums keeps the compiler from reading them before the wait.
      asm volatile("wgmma.wait_group.sync.aligned 0;" : OPERANDS :: "memory");
      release(turn - 1);
#pragma unroll
      for (int i = 0; i < 128; i += 2) {
        const int row = tile / across * TILE_M + threadIdx.x / 32 * 16 + lane / 4 + i / 2 % 2 * 8;
        const int column = tile % across * TILE_N + i / 4 * 8 + lane % 4 * 2;
        const float x = sums[i] + 1, y = sums[i + 1] + 1;
        if (row < m && column < n) *(__nv_bfloat162*)(out + int64_t(row) * n + column) = __floats2bfloat162_rn(x * x, y * y);
      }
    }
  }
}

// Sizes go from the innermost out. Past an edge, TMA reads zeros.
CUtensorMap map_of(torch::Tensor matrix, uint32_t tile_rows) {
  const cuuint64_t sizes[] = {cuuint64_t(matrix.size(1)), cuuint64_t(matrix.size(0))}, row_bytes[] = {2 * sizes[0]};
  const cuuint32_t box[] = {TILE_K, tile_rows}, element_steps[] = {1, 1};
  CUtensorMap map;
  const CUresult status = cuTensorMapEncodeTiled(&map, CU_TENSOR_MAP_DATA_TYPE_BFLOAT16, 2, matrix.data_ptr(), sizes,
      row_bytes, box, element_steps, CU_TENSOR_MAP_INTERLEAVE_NONE, CU_TENSOR_MAP_SWIZZLE_128B,
      CU_TENSOR_MAP_L2_PROMOTION_L2_128B, CU_TENSOR_MAP_FLOAT_OOB_FILL_NONE);
  TORCH_CHECK(status == CUDA_SUCCESS, "TMA needs rows that start at multiples of 16 bytes");
  return map;
}

void run(torch::Tensor a, torch::Tensor b, torch::Tensor out) {
  TORCH_CHECK(b.size(0) % 2 == 0, "results must be whole pairs");
  const int bytes = STAGES * STAGE_BYTES + 1024, blocks = at::cuda::getCurrentDeviceProperties()->multiProcessorCount;
  cudaFuncSetAttribute(quadratic, cudaFuncAttributeMaxDynamicSharedMemorySize, bytes);
  quadratic<<<blocks, CONSUMERS + 32, bytes, at::cuda::getCurrentCUDAStream()>>>(
      map_of(a, TILE_M), map_of(b, TILE_N), (__nv_bfloat16*)out.data_ptr(), a.size(0), b.size(0), a.size(1));
}
"""
# wgmma names each of its 128 registers.
REGISTERS = ", ".join(f"%{i}" for i in range(128))
OPERANDS = ", ".join(f'"+f"(sums[{i}])' for i in range(128))
extension = load_inline(
    "quadratic",
    "void run(torch::Tensor, torch::Tensor, torch::Tensor);",
    SOURCE.replace("REGISTERS", REGISTERS).replace("OPERANDS", OPERANDS),
    functions=["run"],
    extra_cuda_cflags=["-gencode=arch=compute_90a,code=sm_90a"],
    extra_ldflags=["-lcuda"],
)


class ModelNew(torch.nn.Module):
    def forward(self, a, b):
        out = a.new_empty(len(a), len(b))
        extension.run(a.contiguous(), b.contiguous(), out)
        return out
