#include "ops/cuda/queue.hpp"

#include <algorithm>
#include <map>
#include <mutex>
#include <stdexcept>
#include <unordered_map>
#include <vector>

namespace winnow::embedded {
std::string_view csr_max_kernels();
std::string_view small_graph_kernels();
std::string_view graph_kernels();
std::string_view broadcast_kernels();
}  // namespace winnow::embedded

namespace winnow::ops::gpu {

using device::check;
using device::cuda;

// What is looked up once for each device.
struct Gpu {
  explicit Gpu(int index)
      : multiprocessors(device::attribute(index, CU_DEVICE_ATTRIBUTE_MULTIPROCESSOR_COUNT)),
        l2_bytes(device::attribute(index, CU_DEVICE_ATTRIBUTE_L2_CACHE_SIZE)) {
    CUdevice handle = 0;
    check(cuda().cuDeviceGet(&handle, index), "finding the GPU");
    check(cuda().cuDevicePrimaryCtxRetain(&context, handle), "opening the GPU");
  }

  CUfunction kernel(Image image, const std::string& name) {
    const std::lock_guard lock(mutex);
    if (const auto known = kernels.find(name); known != kernels.end()) return known->second;
    constexpr std::array kImages{embedded::csr_max_kernels, embedded::small_graph_kernels,
                                 embedded::graph_kernels, embedded::broadcast_kernels};
    const device::CudaModule& module =
        modules.try_emplace(image, kImages[static_cast<int>(image)]()).first->second;
    return kernels.emplace(name, module.function(name.c_str())).first->second;
  }

  int multiprocessors;
  std::int64_t l2_bytes;
  CUcontext context = nullptr;
  std::mutex mutex;
  std::map<Image, device::CudaModule> modules;
  std::unordered_map<std::string, CUfunction> kernels;
  std::vector<void*> spare_mailboxes;  // Pinning memory is slow, and freeing it waits for the GPU.
};

namespace {

Gpu& gpu_at(int index) {
  static std::mutex mutex;
  static std::map<int, Gpu> gpus;
  const std::lock_guard lock(mutex);
  return gpus.try_emplace(index, index).first->second;
}

CUdeviceptr address_of(const void* memory) { return reinterpret_cast<CUdeviceptr>(memory); }

}  // namespace

Queue::Queue(const Place& place) : gpu_(gpu_at(place.gpu)), stream_(static_cast<CUstream>(place.stream)) {
  CUcontext current = nullptr;
  check(cuda().cuCtxGetCurrent(&current), "asking for the context");
  if (current == gpu_.context) return;
  check(cuda().cuCtxPushCurrent(gpu_.context), "selecting the GPU");
  pushed_context_ = true;
}

Queue::~Queue() {
  CUcontext popped = nullptr;
  if (pushed_context_) cuda().cuCtxPopCurrent(&popped);
}

int Queue::multiprocessors() const { return gpu_.multiprocessors; }
std::int64_t Queue::l2_bytes() const { return gpu_.l2_bytes; }

bool Queue::is_capturing() const {
  CUstreamCaptureStatus status = CU_STREAM_CAPTURE_STATUS_NONE;
  check(cuda().cuStreamIsCapturing(stream_, &status), "asking about the stream");
  return status != CU_STREAM_CAPTURE_STATUS_NONE;
}

void Queue::clear(void* memory, std::size_t bytes) const {
  check(cuda().cuMemsetD8Async(address_of(memory), 0, bytes, stream_), "clearing memory");
}

void Queue::read(void* host, const void* memory, std::size_t bytes) const {
  check(cuda().cuMemcpyDtoHAsync(host, address_of(memory), bytes, stream_), "reading from the GPU");
  wait();
}

void Queue::wait() const { check(cuda().cuStreamSynchronize(stream_), "waiting for the stream"); }

void* Queue::borrow_mailbox() const {
  const std::lock_guard lock(gpu_.mutex);
  void* mailbox = nullptr;
  if (gpu_.spare_mailboxes.empty()) {
    // With unified addressing, the GPU knows it by the same address.
    check(cuda().cuMemHostAlloc(&mailbox, kMailboxBytes, CU_MEMHOSTALLOC_DEVICEMAP), "pinning memory");
  } else {
    mailbox = gpu_.spare_mailboxes.back();
    gpu_.spare_mailboxes.pop_back();
  }
  return mailbox;
}

void Queue::return_mailbox(void* mailbox) const {
  const std::lock_guard lock(gpu_.mutex);
  gpu_.spare_mailboxes.push_back(mailbox);
}

std::int64_t Queue::blocks_for(std::int64_t items) const {
  return std::min<std::int64_t>(items / kStridingBlock + 1, multiprocessors() * 32);
}

void Queue::launch_with(Image image, const std::string& kernel, Extent grid, Extent block, void* job) const {
  if (grid.x > std::numeric_limits<int>::max())
    throw std::invalid_argument("too many rows for one GPU launch");
  check(cuda().cuLaunchKernel(gpu_.kernel(image, kernel), grid.x, grid.y, 1, block.x, block.y, 1, 0, stream_,
                              &job, nullptr),
        kernel);
}

}  // namespace winnow::ops::gpu
