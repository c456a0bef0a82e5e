#include <algorithm>
#include <span>

#include "device/cuda/driver.hpp"
#include "device/cuda/gpu.hpp"

namespace winnow::embedded {
std::string_view memory_kernels();
}

namespace winnow::device {
namespace {

constexpr auto kHandleType = CU_MEM_HANDLE_TYPE_POSIX_FILE_DESCRIPTOR;

class PhysicalMemory {
 public:
  PhysicalMemory() = default;
  PhysicalMemory(const PhysicalMemory&) = delete;
  ~PhysicalMemory() {
    if (handle != 0) cuda().cuMemRelease(handle);
  }
  CUmemGenericAllocationHandle handle = 0;
};

class GpuMapping final : public Mapping {
 public:
  explicit GpuMapping(std::uint64_t bytes) : bytes_(bytes) {
    check(cuda().cuMemAddressReserve(&address_, bytes, 0, 0, 0), "reserving addresses");
  }
  GpuMapping(const GpuMapping&) = delete;
  ~GpuMapping() override {
    cuda().cuCtxSynchronize();
    cuda().cuMemUnmap(address_, bytes_);
    cuda().cuMemAddressFree(address_, bytes_);
  }
  Address address() const override { return address_; }

 private:
  CUdeviceptr address_ = 0;
  std::uint64_t bytes_;
};

class GpuBackend final : public Backend {
 public:
  explicit GpuBackend(int index)
      : location_{.type = CU_MEM_LOCATION_TYPE_DEVICE, .id = index},
        max_blocks_(attribute(index, CU_DEVICE_ATTRIBUTE_MULTIPROCESSOR_COUNT) * 16) {}

  SharedMemory create_shared(std::uint64_t at_least_bytes) override {
    CUmemAllocationProp properties{};
    properties.type = CU_MEM_ALLOCATION_TYPE_PINNED;
    properties.requestedHandleTypes = kHandleType;
    properties.location = location_;
    std::size_t page = 0;
    check(cuda().cuMemGetAllocationGranularity(&page, &properties, CU_MEM_ALLOC_GRANULARITY_RECOMMENDED),
          "asking for the page size");
    const std::uint64_t bytes = (at_least_bytes / page + 1) * page;
    PhysicalMemory memory;
    check(cuda().cuMemCreate(&memory.handle, bytes, &properties, 0), "allocating shared memory");
    int descriptor = -1;
    check(cuda().cuMemExportToShareableHandle(&descriptor, memory.handle, kHandleType, 0), "sharing memory");
    SharedMemory shared{base::UniqueFd(descriptor), bytes};
    // The driver clears memory only between processes, and this one may have held expected outputs there.
    const auto mapping = map_shared(shared);
    clear(mapping->address(), bytes);
    return shared;
  }

  std::unique_ptr<Mapping> map_shared(const SharedMemory& shared) override {
    PhysicalMemory memory;
    auto* descriptor = reinterpret_cast<void*>(static_cast<std::intptr_t>(shared.descriptor.get()));
    check(cuda().cuMemImportFromShareableHandle(&memory.handle, descriptor, kHandleType),
          "opening shared memory");
    auto mapping = std::make_unique<GpuMapping>(shared.bytes);
    check(cuda().cuMemMap(mapping->address(), shared.bytes, 0, memory.handle, 0), "mapping shared memory");
    const CUmemAccessDesc access{location_, CU_MEM_ACCESS_FLAGS_PROT_READWRITE};
    check(cuda().cuMemSetAccess(mapping->address(), shared.bytes, &access, 1), "mapping shared memory");
    return mapping;
  }

  void write(const std::vector<Span>& spans) override {
    in_batches(spans, [&](unsigned blocks, const SpanBatch& batch, std::size_t /*first*/) {
      launch(write_, blocks, kThreads, batch);
    });
  }

  void gather(Address to, Address from, const Layout& layout) override {
    if (layout.contiguous())
      return launch(copy_, blocks_for(layout.bytes() / 16), kThreads, to, from, layout.bytes());
    launch(gather_, blocks_for(layout.count), kThreads, to, from, layout);
  }

  void read(void* host, Address from, std::uint64_t bytes) override {
    if (bytes > 0) check(cuda().cuMemcpyDtoH(host, from, bytes), "reading memory");
  }

  std::vector<std::uint64_t> count_differences(const std::vector<Span>& spans) override {
    std::vector<std::uint64_t> counts(spans.size());
    for (std::size_t begin = 0; begin < counts.size(); begin += kCounters) {
      const auto some = std::span(spans).subspan(begin, std::min(kCounters, counts.size() - begin));
      clear(counters_.address(), some.size() * sizeof(std::uint64_t));
      in_batches(some, [&](unsigned blocks, const SpanBatch& batch, std::size_t first) {
        launch(count_, blocks, kThreads, batch, counters_.address() + first * sizeof(std::uint64_t));
      });
      read(&counts[begin], counters_.address(), some.size() * sizeof(std::uint64_t));
    }
    return counts;
  }

  void synchronize() override { check(cuda().cuCtxSynchronize(), "waiting for the GPU"); }

 private:
  static constexpr unsigned kThreads = 256;
  static constexpr std::size_t kCounters = 512;

  unsigned blocks_for(std::uint64_t items) const { return std::min(items / kThreads + 1, max_blocks_); }

  static void clear(Address at, std::uint64_t bytes) {
    check(cuda().cuMemsetD8Async(at, 0, bytes, nullptr), "filling memory");
  }

  void in_batches(std::span<const Span> spans, const auto& launch_batch) const {
    for (std::size_t first = 0; first < spans.size(); first += SpanBatch::kMost) {
      const auto some = spans.subspan(first, std::min<std::size_t>(SpanBatch::kMost, spans.size() - first));
      SpanBatch batch;
      std::ranges::copy(some, batch.spans);
      // The small spans' blocks end at once, but there should not be too many of them.
      batch.blocks_each =
          std::min<std::uint64_t>(blocks_for(std::ranges::max(some, {}, &Span::bytes).bytes / 64),
                                  16 * max_blocks_ / some.size() + 1);
      launch_batch(batch.blocks_each * some.size(), batch, first);
    }
  }

  CUmemLocation location_;
  std::uint64_t max_blocks_;
  CudaModule module_{embedded::memory_kernels()};
  CUfunction copy_ = module_.function("winnow_copy");
  CUfunction write_ = module_.function("winnow_write");
  CUfunction gather_ = module_.function("winnow_gather");
  CUfunction count_ = module_.function("winnow_count_differences");
  CudaAllocation counters_{kCounters * sizeof(std::uint64_t)};
};

}  // namespace

std::unique_ptr<Backend> open_gpu(DeviceId id) {
  CUdevice device = 0;
  CUcontext context = nullptr;
  check(cuda().cuDeviceGet(&device, id.index), "finding the GPU");
  check(cuda().cuDevicePrimaryCtxRetain(&context, device), "making a context");
  check(cuda().cuCtxSetCurrent(context), "making a context");
  return std::make_unique<GpuBackend>(id.index);
}

}  // namespace winnow::device
