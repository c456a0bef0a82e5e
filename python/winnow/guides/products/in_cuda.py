import torch
from torch.utils.cpp_extension import load_inline

SOURCE = r"""
#include <torch/extension.h>
#include <ATen/cuda/CUDAContext.h>
#include <cuda_bf16.h>

using bf16 = __nv_bfloat16;
constexpr int STAGES = 3;
constexpr int TILE = 128, TILE_K = 64, THREADS = 128;  // Four warps, with 64 x 64 sums each.
constexpr int TILE_BYTES = TILE * TILE_K * 2;

// sums[16 x 8] += a[16 x 16] b[16 x 8]. sums[i] is at row lane / 4 + 8 * (i / 2), column 2 * (lane % 4) + i % 2.
__device__ void mma(float (&sums)[4], const uint32_t (&a)[4], uint32_t b0, uint32_t b1) {
  asm("mma.sync.aligned.m16n8k16.row.col.f32.bf16.bf16.f32 {%0,%1,%2,%3}, {%4,%5,%6,%7}, {%8,%9}, {%0,%1,%2,%3};"
      : "+f"(sums[0]), "+f"(sums[1]), "+f"(sums[2]), "+f"(sums[3])
      : "r"(a[0]), "r"(a[1]), "r"(a[2]), "r"(a[3]), "r"(b0), "r"(b1));
}

// Four 8 x 8 matrices. Lanes 8 i to 8 i + 7 give the addresses of the rows of matrix i.
__device__ void load_matrices(uint32_t (&to)[4], uint32_t address) {
  asm volatile("ldmatrix.sync.aligned.m8n8.x4.shared.b16 {%0,%1,%2,%3}, [%4];"
               : "=r"(to[0]), "=r"(to[1]), "=r"(to[2]), "=r"(to[3]) : "r"(address));
}

// Of a row's 16-byte pack. The xor spreads the eight rows that ldmatrix reads together over all banks.
__device__ uint32_t place(uint32_t tile, int row, int pack) { return tile + row * 128 + (pack ^ (row & 7)) * 16; }

// Starts a tile's copy to shared memory. Past an edge it copies 0 bytes, which fills in zeros.
__device__ void fetch(uint32_t tile, const bf16* from, int first_row, int rows, int first_k, int k) {
#pragma unroll
  for (int i = 0; i < TILE; i += THREADS / 8) {
    const int row = i + threadIdx.x / 8, pack = threadIdx.x % 8;
    const bool inside = first_row + row < rows && first_k + 8 * pack < k;
    const bf16* source = from + (inside ? int64_t(first_row + row) * k + first_k + 8 * pack : 0);
    asm volatile("cp.async.cg.shared.global [%0], [%1], 16, %2;"
                 :: "r"(place(tile, row, pack)), "l"(source), "r"(inside ? 16 : 0));
  }
}

__global__ void __launch_bounds__(THREADS) scores(const bf16* a, const bf16* b, const bf16* __restrict__ scale,
                                                  bf16* __restrict__ out, int m, int n, int k) {
  extern __shared__ __align__(128) char memory[];
  const uint32_t shared = __cvta_generic_to_shared(memory);
  const int lane = threadIdx.x % 32, warp_row = threadIdx.x / 64 * 64, warp_column = threadIdx.x / 32 % 2 * 64;
  const int steps = (k + TILE_K - 1) / TILE_K;
  const auto stage = [&](int step) { return shared + step % STAGES * 2 * TILE_BYTES; };
  const auto start = [&](int step) {
    if (step < steps) {
      fetch(stage(step), a, blockIdx.y * TILE, m, step * TILE_K, k);
      fetch(stage(step) + TILE_BYTES, b, blockIdx.x * TILE, n, step * TILE_K, k);
    }
    asm volatile("cp.async.commit_group;");  // Also when empty, since wait_group counts groups.
  };

  float sums[4][8][4] = {};
  for (int step = 0; step < STAGES - 1; ++step) start(step);
  for (int step = 0; step < steps; ++step) {
    asm volatile("cp.async.wait_group %0;" :: "n"(STAGES - 2) : "memory");
    __syncthreads();  // This step's tiles are whole, and nobody reads the last step's any more.
    start(step + STAGES - 1);
#pragma unroll
    for (int pack = 0; pack < TILE_K / 8; pack += 2) {
      uint32_t left[4][4], right[4];
#pragma unroll
      for (int i = 0; i < 4; ++i)
        load_matrices(left[i], place(stage(step), warp_row + 16 * i + lane % 16, pack + lane / 16));
#pragma unroll
      for (int j = 0; j < 8; j += 2) {
        const int row = warp_column + 8 * j + lane % 8 + lane / 16 * 8;
        load_matrices(right, place(stage(step) + TILE_BYTES, row, pack + lane / 8 % 2));
#pragma unroll
        for (int i = 0; i < 4; ++i) {
          mma(sums[i][j], left[i], right[0], right[1]);
          mma(sums[i][j + 1], left[i], right[2], right[3]);
        }
      }
    }
  }

  // The epilogue works on the float32 sums, in registers.
#pragma unroll
  for (int j = 0; j < 8; ++j) {
    const int column = blockIdx.x * TILE + warp_column + 8 * j + lane % 4 * 2;
    if (column >= n) continue;
    const float2 factor = __bfloat1622float2(*(const __nv_bfloat162*)(scale + column));
#pragma unroll
    for (int i = 0; i < 8; ++i) {
      const int row = blockIdx.y * TILE + warp_row + 8 * i + lane / 4;
      const float x = sums[i / 2][j][i % 2 * 2] * factor.x, y = sums[i / 2][j][i % 2 * 2 + 1] * factor.y;
      const auto pair = __floats2bfloat162_rn(__fdividef(x, 1 + fabsf(x)), __fdividef(y, 1 + fabsf(y)));
      if (row < m) *(__nv_bfloat162*)(out + int64_t(row) * n + column) = pair;
    }
  }
}

void run(torch::Tensor a, torch::Tensor b, torch::Tensor scale, torch::Tensor out) {
  const int m = a.size(0), n = b.size(0), k = a.size(1), bytes = STAGES * 2 * TILE_BYTES;
  TORCH_CHECK(k % 8 == 0 && n % 2 == 0, "rows must be whole packs, and results whole pairs");
  cudaFuncSetAttribute(scores, cudaFuncAttributeMaxDynamicSharedMemorySize, bytes);
  scores<<<dim3((n + TILE - 1) / TILE, (m + TILE - 1) / TILE), THREADS, bytes, at::cuda::getCurrentCUDAStream()>>>(
      (const bf16*)a.data_ptr(), (const bf16*)b.data_ptr(), (const bf16*)scale.data_ptr(), (bf16*)out.data_ptr(),
      m, n, k);
}
"""
DECLARATION = "void run(torch::Tensor, torch::Tensor, torch::Tensor, torch::Tensor);"
extension = load_inline("scores", DECLARATION, SOURCE, functions=["run"])


class ModelNew(torch.nn.Module):
    def forward(self, a, b, scale):
        out = a.new_empty(len(a), len(b))
        extension.run(a.contiguous(), b.contiguous(), scale.contiguous(), out)
        return out
