#include "marked_source.hpp"

namespace winnow::lint {
namespace {

void expect_barriers(const std::string& cuda) { expect_marked("divergent_barrier", candidate_with(cuda)); }

// Each body is a kernel of its own, with the mark on its one barrier.
void expect_divergent(std::initializer_list<const char*> bodies) {
  std::string cuda;
  for (const char* body : bodies) cuda += kernel_with(std::string(body) + "  // @divergent_barrier");
  expect_barriers(cuda);
}

void expect_uniform(std::initializer_list<const char*> bodies) {
  std::string cuda;
  for (const char* body : bodies) cuda += kernel_with(body);
  expect_barriers(cuda);
}

TEST(Barriers, UnderBranchesThatDependOnTheThread) {
  expect_divergent({
      "if (tid < n) __syncthreads();",
      "if (tid < n) {} else { __syncthreads(); }",
      "if (n > 0) {} else if (threadIdx.y) { __syncthreads(); }",
      "if (tid / 32 == 0) { for (int i = 0; i < n; ++i) __syncthreads(); }",
      "switch (tid & 1) { case 0: __syncthreads(); }",
      "switch (n) { case 0: if (tid) break; __syncthreads(); }",
      "bool any = tid < n && __syncthreads_or(1);",
      "int v = tid ? __syncthreads_count(1) : 0;",
      "if (int rest = n - tid) __syncthreads();",
      "if (int rest = n - tid; rest > 0) __syncthreads();",
  });
}

TEST(Barriers, InLoopsWhoseRoundsDependOnTheThread) {
  expect_divergent({
      "for (int f = tid; f < n; f += blockDim.x) for (int j = 0; j < 4; ++j) __syncthreads();",
      "for (int i = 0; i < n; i += tid + 1) __syncthreads();",
      "int i = 0; while (i < n) { __syncthreads(); i += p[tid]; }",
      "int i = tid; do { __syncthreads(); } while (--i > 0);",
      "for (int i = 0; i < n; ++i) { __syncthreads(); if (x[tid] > i) break; }",
      "for (int i = 0; i < n; ++i) { if (x[tid] > i) continue; __syncthreads(); }",
      "for (int i = 0; i < n; ++i) { if (tid) continue; for (int j = 0; j < n; ++j) __syncthreads(); }",
      "int a = 0, b = 0, c = 0; while (a < n) { __syncthreads(); a = b; b = c; c = tid; }",
      "CUDA_KERNEL_LOOP(i, n) { __syncthreads(); }",
  });
}

TEST(Barriers, AfterSomeThreadsHaveLeft) {
  expect_divergent({
      "if (tid >= n) return; s[tid] = x[tid]; __syncthreads();",
      "for (int i = 0; i < n; ++i) { __syncthreads(); if (p[tid] == i) return; }",
      "if (tid >= n) goto done; __syncthreads(); done:;",
  });
}

TEST(Barriers, DependenceTravels) {
  expect_divergent({
      "int row = blockIdx.x * blockDim.x + tid; int end = p[row]; if (end) __syncthreads();",
      "const int* mine = p + tid; if (*mine) __syncthreads();",
      "bool first = false; if (tid == 0) first = true; if (first) __syncthreads();",
      "int count = 0; for (int i = tid; i < n; i += 32) ++count; if (count) __syncthreads();",
      "if (atomicAdd(out, 1.f) > 0) __syncthreads();",
      "int local[2]; local[0] = tid; local[1] = 0; if (local[0]) __syncthreads();",
      "int2 v; v.x = tid; v.y = 0; if (v.x) __syncthreads();",
      "int v = 0; int* q = &v; *q = tid; if (v) __syncthreads();",
      "int v = 0; int& r = v; r = tid; if (v) __syncthreads();",
      "float sine; sincosf(x[tid], &sine, out); if (sine > 0) __syncthreads();",
      "int lane(tid); if (lane) __syncthreads();",
      "auto [a, b] = split(tid); if (b) __syncthreads();",
      "unsigned lane; asm(\"mov.u32 %0, %%laneid;\" : \"=r\"(lane)); if (lane) __syncthreads();",
      "if (__shfl_sync(~0u, tid, 0)) __syncthreads();",
      "if (static_cast<int>(threadIdx.x) < n) __syncthreads();",
  });
}

TEST(Barriers, InOtherSpellings) {
  expect_divergent({
      "auto block = cg::this_thread_block(); if (block.thread_rank() < n) block.sync();",
      "cg::thread_block block = cg::this_thread_block(); if (tid) cg::sync(block);",
      "if (tid) cooperative_groups::this_grid().sync();",
      "if (tid) asm volatile(\"bar.sync 0;\");",
      "if (tid < n) out[0] = BlockReduce(storage).Sum(x[tid]);",
      "auto wait = [&] { __syncthreads(); }; if (tid) wait();",
      "auto wait = [&](int k) { if (k < tid) __syncthreads(); }; wait(n);",
  });
}

TEST(Barriers, UsualPatternsAreLeftAlone) {
  expect_uniform({
      "for (int k = blockDim.x / 2; k > 0; k >>= 1) { if (tid < k) s[tid] += s[tid + k]; __syncthreads(); }",
      "for (int t = 0; t < (n + 15) / 16; ++t) { s[tid] = tid < n ? x[tid] : 0; __syncthreads(); }",
      "if (blockIdx.x >= n) return; __syncthreads();",
      "for (int row = blockIdx.x; row < n; row += gridDim.x) { if (!p[row]) continue; __syncthreads(); }",
      "for (int e = p[blockIdx.x]; e < p[blockIdx.x + 1]; e += 64) __syncthreads();",
      "for (int i = tid; i < n; i += 256) { if (x[i] < 0) break; s[tid] = x[i]; } __syncthreads();",
      "for (int i = 0; i < n; ++i) { __syncthreads(); if (tid > i) continue; s[tid] = 0; }",
      "__syncthreads(); if (tid >= n) return; out[tid] = s[tid];",
      "if (n == 1) { if (tid) return; } else { __syncthreads(); }",
      "if (tid >= n) goto done; s[tid] = 0; done: __syncthreads();",
      "switch (tid) { case 0: s[0] = 1; break; default: break; } __syncthreads();",
  });
}

TEST(Barriers, ConditionsThatTheWholeBlockShares) {
  expect_uniform({
      ("__shared__ bool last; if (tid == 0) last = atomicAdd(out, 1); __syncthreads(); if (last) "
       "__syncthreads();"),
      "s[tid] = x[tid]; __syncthreads(); if (s[0] > 0) __syncthreads();",
      "float* row = s + 4; row[tid] = x[tid]; if (row[0] > 0) __syncthreads();",
      "float& first = s[0]; if (tid == 0) first = x[tid]; if (first > 0) __syncthreads();",
      "while (__syncthreads_or(x[tid] > 0)) __syncthreads();",
      "int i = tid; i = 0; if (i) __syncthreads();",
      ("int i; for (int t = 0; t < n; ++t) { for (i = tid; i < n; ++i) {} for (i = 0; i < n; ++i) "
       "__syncthreads(); }"),
      "{ int n = tid; } if (n) __syncthreads();",
      "if (sizeof(x[tid]) == 4) __syncthreads();",
      "if (tid < 32) __syncwarp();",
      "auto warp = cg::tiled_partition<32>(cg::this_thread_block()); if (tid < 32) warp.sync();",
      "if (tid < 128) asm volatile(\"bar.sync 1, 128;\");",
      "if (tid) { /* __syncthreads(); */ printf(\"__syncthreads();\"); }  // __syncthreads();",
  });
}

TEST(Barriers, AGuardAgainstTheSizeOfTheBlockHoldsForAllThreads) {
  const auto launched = [](const std::string& guard, const std::string& launches, bool diverges) {
    expect_barriers(
        kernel_with(guard + " return; __syncthreads();" + (diverges ? " // @divergent_barrier" : "")) +
        "void run(int width) { " + launches + " }");
  };
  launched("if (tid >= n)", "const int threads = width; k<<<1, threads>>>(x, p, out, width);", false);
  launched("if (tid >= n)", "int w = x.size(1); dim3 block(w); k<<<1, block>>>(x, p, out, w);", false);
  launched("if (tid >= 64)", "k<<<1, dim3(64)>>>(x, p, out, width);", false);
  launched("if (tid >= blockDim.x)", "", false);
  launched("if (tid >= n)", "int threads = (width + 31) / 32 * 32; k<<<1, threads>>>(x, p, out, width);",
           true);
  launched("if (tid >= n)", "int threads = width; threads += 1; k<<<1, threads>>>(x, p, out, width);", true);
  launched("if (tid >= n)", "k<<<1, 64>>>(x, p, out, width); k<<<1, width>>>(x, p, out, width);", true);
  launched("if (tid >= 32)", "k<<<1, 64>>>(x, p, out, 32);", true);
  launched("n /= 2; if (tid >= n)", "k<<<1, width>>>(x, p, out, width);", true);
}

TEST(Barriers, FollowsCalls) {
  const std::string helpers = R"(
__device__ int lane() { return threadIdx.x % 32; }
__device__ int rounds(int n, int step) { return (n + step - 1) / step; }
__device__ bool is_first() { if (threadIdx.x == 0) return true; return false; }
__device__ void locate(int& row) { row = threadIdx.y; }
__device__ void store(float* to, int n) { if (threadIdx.x >= n) return; to[threadIdx.x] = 0; }
__device__ int factorial(int n) { return n ? n * factorial(n - 1) : 1; }
template <typename T> __device__ T total(T v) { __syncthreads(); return v; }
)";
  expect_barriers(helpers + kernel_with("out[rounds(tid, 2)] = total<float>(x[tid]); store(s, n);\n"
                                        "for (int i = 0; i < rounds(n, factorial(3)); ++i) total(1);"));
  for (const char* condition : {"lane()", "rounds(tid, 2)", "is_first()", "row", "factorial(tid)"}) {
    expect_barriers(helpers + kernel_with(std::string("int row = 0; locate(row); if (") + condition +
                                          ") __syncthreads();  // @divergent_barrier"));
  }
  expect_barriers("\n__device__ void wait() { __syncthreads(); }  // @divergent_barrier" +
                  kernel_with("wait(); if (tid < n) wait();"));
}

TEST(Barriers, SeesThroughThePreprocessor) {
  expect_barriers(R"(
#define TID threadIdx.x
#define WAIT() do { __syncthreads(); } while (0)
#define EACH(i, n) \
  for (int i = TID; i < (n); i += blockDim.x)
#define JOIN(a, b) a##b
)" + kernel_with(R"(
#if 0
  if (tid) { __syncthreads();
#elif defined(FAST)
  if (n) {
#else
  if (tid) {
#endif
    WAIT();
  }
  EACH(j, n)
#pragma unroll
    for (int k = 0; k < 4; ++k) WAIT();  // @divergent_barrier
  if (JOIN(t, id)) WAIT();  // @divergent_barrier
)"));
}

TEST(Barriers, NamesTheLineOfTheCauseOnce) {
  const Findings findings =
      check(candidate_with(kernel_with("for (int f = tid; f < n; f += 128)\n for (int b = 0; b < n; ++b) {\n "
                                       "__syncthreads();\n __syncthreads(); }")));
  ASSERT_EQ(lines_of(findings, "divergent_barrier", Severity::Warning), std::vector{9});
  EXPECT_THAT(render(findings), testing::HasSubstr("the loop on line 7"));
}

}  // namespace
}  // namespace winnow::lint
