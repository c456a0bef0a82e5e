// Built once with the light headers and once with PyTorch's.
#include <ATen/AccumulateType.h>
#include <ATen/cuda/CUDAContext.h>
#include <c10/cuda/CUDAGuard.h>
#include <torch/types.h>

// The names of these depend on an id that the host's and the device's compiler must agree on.
static __device__ int slope = 3;
namespace {

template <typename T>
__global__ void polynomial_kernel(const T* __restrict__ x, T* out, int count) {
  const int i = blockIdx.x * blockDim.x + threadIdx.x;
  if (i >= count) return;
  const T value = x[i];
  const at::acc_type<T, true> wide = value * slope;
  out[i] = value > 0 ? T(wide + value * value) : std::numeric_limits<T>::lowest();
}

}  // namespace

torch::Tensor polynomial(torch::Tensor x) {
  const at::cuda::OptionalCUDAGuard guard(device_of(x));
  auto out = torch::empty_like(x);
  AT_DISPATCH_FLOATING_TYPES_AND2(at::kHalf, at::kBFloat16, x.scalar_type(), "polynomial", [&] {
    polynomial_kernel<<<(x.numel() + 127) / 128, 128, 0, at::cuda::getCurrentCUDAStream()>>>(
        x.data_ptr<scalar_t>(), out.data_ptr<scalar_t>(), x.numel());
  });
  C10_CUDA_KERNEL_LAUNCH_CHECK();
  return out;
}

static __global__ void intrinsics_kernel(const at::Half* x, at::Half* halves, __nv_bfloat16* brains) {
  const __half value = at::Half(__ldg(reinterpret_cast<const __half*>(x) + threadIdx.x));
  halves[threadIdx.x] = __hmul(value, __float2half(1.5f));
  brains[threadIdx.x] = __float2bfloat16(__half2float(value));
}

std::vector<torch::Tensor> intrinsics(torch::Tensor x) {
  auto halves = torch::empty_like(x), brains = torch::empty_like(x, torch::kBFloat16);
  intrinsics_kernel<<<1, x.numel(), 0, c10::cuda::getCurrentCUDAStream().stream()>>>(
      x.data_ptr<at::Half>(), halves.data_ptr<at::Half>(),
      reinterpret_cast<__nv_bfloat16*>(brains.data_ptr<at::BFloat16>()));
  return {halves, brains};
}

using Matrix = torch::PackedTensorAccessor32<float, 2, torch::RestrictPtrTraits>;

__global__ void transpose_kernel(const Matrix x, Matrix out) {
  out[threadIdx.x][blockIdx.x] = x[blockIdx.x][threadIdx.x];
}

torch::Tensor transposed(torch::Tensor x) {
  const c10::cuda::CUDAGuard guard(x.device());
  auto out = torch::zeros({x.size(1), x.size(0)}, torch::TensorOptions().device(torch::kCUDA));
  transpose_kernel<<<x.size(0), x.size(1), 0, at::cuda::getCurrentCUDAStream()>>>(
      x.packed_accessor32<float, 2, torch::RestrictPtrTraits>(),
      out.packed_accessor32<float, 2, torch::RestrictPtrTraits>());
  return out;
}

torch::Tensor product(torch::Tensor a, torch::Tensor b) {
  const int m = a.size(0), k = a.size(1), n = b.size(1);
  const float one = 1, zero = 0;
  auto out = torch::empty({m, n}, a.options());
  TORCH_CUDABLAS_CHECK(cublasSgemm(at::cuda::getCurrentCUDABlasHandle(), CUBLAS_OP_N, CUBLAS_OP_N, n, m, k,
                                   &one, b.data_ptr<float>(), n, a.data_ptr<float>(), k, &zero,
                                   out.data_ptr<float>(), n));
  return out;
}

// The current stream, the stream of the cuBLAS handle, and the number of multiprocessors.
std::vector<int64_t> context() {
  cudaStream_t current = at::cuda::getCurrentCUDAStream(), of_handle = nullptr;
  cublasGetStream(at::cuda::getCurrentCUDABlasHandle(), &of_handle);
  return {reinterpret_cast<int64_t>(current), reinterpret_cast<int64_t>(of_handle),
          at::cuda::getCurrentDeviceProperties()->multiProcessorCount};
}

void launch_too_wide() {
  polynomial_kernel<float><<<1, 4096>>>(nullptr, nullptr, 0);
  C10_CUDA_KERNEL_LAUNCH_CHECK();
}
