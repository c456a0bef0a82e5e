import torch
from torch.utils.cpp_extension import load_inline

SOURCE = r"""
#include <torch/extension.h>
#include <ATen/cuda/CUDAContext.h>
#include <cuda_bf16.h>

using bf16 = __nv_bfloat16;
constexpr int WARPS = 4;  // Each has 16 queries to itself, so the softmax needs no barrier.
constexpr int KEYS = 64;
constexpr int DIM = 128, TILE_BYTES = KEYS * DIM * 2;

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
__device__ void load_transposed(uint32_t (&to)[4], uint32_t address) {
  asm volatile("ldmatrix.sync.aligned.m8n8.x4.trans.shared.b16 {%0,%1,%2,%3}, [%4];"
               : "=r"(to[0]), "=r"(to[1]), "=r"(to[2]), "=r"(to[3]) : "r"(address));
}

__device__ uint32_t two(float x, float y) {
  const __nv_bfloat162 pair = __floats2bfloat162_rn(x, y);
  return *(const uint32_t*)&pair;
}

// Of a row's 16-byte pack, swizzled against bank conflicts.
__device__ uint32_t place(uint32_t tile, int row, int pack) { return tile + row * DIM * 2 + (pack ^ (row & 7)) * 16; }

// Starts a tile's copy to shared memory. Past the end, the last row is read again.
__device__ void fetch(uint32_t tile, const bf16* from, int first, int keys) {
#pragma unroll
  for (int i = 0; i < KEYS; i += WARPS * 2) {
    const int row = i + threadIdx.x / 16, pack = threadIdx.x % 16;
    asm volatile("cp.async.cg.shared.global [%0], [%1], 16;"
                 :: "r"(place(tile, row, pack)), "l"(from + min(first + row, keys - 1) * DIM + 8 * pack));
  }
}

// The 3 caps the registers so that three blocks share an SM, and one multiplies during another's softmax.
__global__ void __launch_bounds__(WARPS * 32, 3) attend(const bf16* q, const bf16* k, const bf16* v, bf16* out,
                                                        int queries, int keys, float scale) {
  extern __shared__ __align__(128) char memory[];
  const uint32_t shared = __cvta_generic_to_shared(memory);
  const int64_t head = blockIdx.y;
  q += head * queries * DIM, out += head * queries * DIM, k += head * keys * DIM, v += head * keys * DIM;
  // A thread holds parts of two rows, this one and the one 8 below. Four neighbouring lanes share a row.
  const int lane = threadIdx.x % 32, row = (blockIdx.x * WARPS + threadIdx.x / 32) * 16 + lane / 4;
  const int column = lane % 4 * 2;
  const auto stage = [&](int first) { return shared + first / KEYS % 2 * 2 * TILE_BYTES; };
  const auto start = [&](int first) {
    fetch(stage(first), k, first, keys);
    fetch(stage(first) + TILE_BYTES, v, first, keys);
  };
  start(0);
  uint32_t query[DIM / 16][4], b[4];
#pragma unroll
  for (int i = 0; i < DIM / 4; ++i)
    query[i / 4][i % 4] = *(const uint32_t*)(q + min(row + i % 2 * 8, queries - 1) * DIM + i / 2 * 8 + column);

  float top[2] = {-INFINITY, -INFINITY}, total[2] = {}, sums[DIM / 8][4] = {};
  for (int first = 0; first < keys; first += KEYS) {
    asm volatile("cp.async.wait_all;" ::: "memory");
    __syncthreads();
    if (first + KEYS < keys) start(first + KEYS);

    float scores[KEYS / 8][4] = {};
#pragma unroll
    for (int d = 0; d < DIM / 16; ++d) {
#pragma unroll
      for (int j = 0; j < KEYS / 8; j += 2) {
        load_matrices(b, place(stage(first), 8 * j + lane % 8 + lane / 16 * 8, 2 * d + lane / 8 % 2));
        mma(scores[j], query[d], b[0], b[1]);
        mma(scores[j + 1], query[d], b[2], b[3]);
      }
    }
    if (first + KEYS > keys) {  // Only the tile at the edge pays for a mask.
#pragma unroll
      for (int i = 0; i < KEYS / 2; ++i)
        if (first + i / 4 * 8 + column + i % 2 >= keys) scores[i / 4][i % 4] = -INFINITY;
    }

#pragma unroll
    for (int r = 0; r < 2; ++r) {
      float most = -INFINITY;
#pragma unroll
      for (int i = 0; i < KEYS / 4; ++i) most = fmaxf(most, scores[i / 2][2 * r + i % 2]);
      for (int reach = 1; reach < 4; reach *= 2) most = fmaxf(most, __shfl_xor_sync(~0u, most, reach));
      most = fmaxf(top[r], most * scale);
      const float shrink = exp2f(top[r] - most);
      top[r] = most, total[r] *= shrink;
#pragma unroll
      for (int i = 0; i < DIM / 4; ++i) sums[i / 2][2 * r + i % 2] *= shrink;
#pragma unroll
      for (int i = 0; i < KEYS / 4; ++i) {
        float& score = scores[i / 2][2 * r + i % 2];
        total[r] += score = exp2f(score * scale - most);
      }
    }

#pragma unroll
    for (int j = 0; j < KEYS / 8; j += 2) {
      // Two tiles of sums have the layout of one left operand, so the weights never leave the registers.
      const uint32_t weights[4] = {two(scores[j][0], scores[j][1]), two(scores[j][2], scores[j][3]),
                                   two(scores[j + 1][0], scores[j + 1][1]), two(scores[j + 1][2], scores[j + 1][3])};
#pragma unroll
      for (int d = 0; d < DIM / 8; d += 2) {
        load_transposed(b, place(stage(first) + TILE_BYTES, 8 * j + lane % 16, d + lane / 16));
        mma(sums[d], weights, b[0], b[1]);
        mma(sums[d + 1], weights, b[2], b[3]);
      }
    }
  }

#pragma unroll
  for (int r = 0; r < 2; ++r) {
    for (int reach = 1; reach < 4; reach *= 2) total[r] += __shfl_xor_sync(~0u, total[r], reach);
    const float factor = 1 / total[r];
#pragma unroll
    for (int d = 0; d < DIM / 8; ++d) {
      const uint32_t pair = two(sums[d][2 * r] * factor, sums[d][2 * r + 1] * factor);
      if (row + 8 * r < queries) *(uint32_t*)(out + (row + 8 * r) * DIM + 8 * d + column) = pair;
    }
  }
}

void run(torch::Tensor q, torch::Tensor k, torch::Tensor v, torch::Tensor out) {
  TORCH_CHECK(q.size(3) == DIM, "a head must have 128 features");
  const dim3 grid((q.size(2) + WARPS * 16 - 1) / (WARPS * 16), q.size(0) * q.size(1));
  cudaFuncSetAttribute(attend, cudaFuncAttributeMaxDynamicSharedMemorySize, 4 * TILE_BYTES);
  attend<<<grid, WARPS * 32, 4 * TILE_BYTES, at::cuda::getCurrentCUDAStream()>>>(
      (const bf16*)q.data_ptr(), (const bf16*)k.data_ptr(), (const bf16*)v.data_ptr(), (bf16*)out.data_ptr(),
      q.size(2), k.size(2), M_LOG2E / sqrt(DIM));
}
"""
DECLARATION = "void run(torch::Tensor, torch::Tensor, torch::Tensor, torch::Tensor);"
# Fast math makes exp2f one instruction.
extension = load_inline(
    "attend", DECLARATION, SOURCE, functions=["run"], extra_cuda_cflags=["--use_fast_math"]
)


class ModelNew(torch.nn.Module):
    def forward(self, q, k, v):
        out = q.new_empty(q.shape)
        extension.run(q.contiguous(), k.contiguous(), v.contiguous(), out)
        return out
