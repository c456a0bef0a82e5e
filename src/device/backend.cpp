#include "device/backend.hpp"

#include <fcntl.h>
#include <sys/mman.h>

#include <atomic>
#include <cstring>

#include "base/parallel.hpp"
#include "device/cuda/gpu.hpp"

namespace winnow::device {
namespace {

// Below this, starting a thread costs more than it saves.
constexpr std::uint64_t kBytesPerThread = 4 << 20;

unsigned char* pointer(Address address) { return reinterpret_cast<unsigned char*>(address); }

class HostMapping final : public Mapping {
 public:
  explicit HostMapping(const SharedMemory& memory)
      : bytes_(memory.bytes),
        start_(mmap(nullptr, bytes_, PROT_READ | PROT_WRITE, MAP_SHARED | MAP_POPULATE,
                    memory.descriptor.get(), 0)) {
    if (start_ == MAP_FAILED) base::throw_errno("cannot map shared memory");
  }
  HostMapping(const HostMapping&) = delete;
  ~HostMapping() override { munmap(start_, bytes_); }
  Address address() const override { return reinterpret_cast<Address>(start_); }

 private:
  std::uint64_t bytes_;
  void* start_;
};

void copy(Address to, Address from, std::uint64_t bytes) {
  if (bytes == 0) return;
  base::parallel_ranges(bytes, kBytesPerThread, [&](std::uint64_t begin, std::uint64_t end) {
    std::memmove(pointer(to + begin), pointer(from + begin), end - begin);
  });
}

std::uint64_t count_in_range(const Span& expected, std::uint64_t begin, std::uint64_t end) {
  if (begin == end) return 0;
  const unsigned char* data = pointer(expected.address);
  const unsigned char* other = pointer(expected.source);
  const bool as_expected =
      other != nullptr
          ? std::memcmp(data + begin, other + begin, end - begin) == 0
          : data[begin] == expected.byte && std::memcmp(data + begin, data + begin + 1, end - begin - 1) == 0;
  if (as_expected) return 0;
  std::uint64_t count = 0;
  for (std::uint64_t i = begin; i < end; ++i)
    count += data[i] != (other != nullptr ? other[i] : expected.byte);
  return count;
}

class HostBackend final : public Backend {
 public:
  SharedMemory create_shared(std::uint64_t at_least_bytes) override {
    SharedMemory memory{base::UniqueFd(memfd_create("winnow-exchange", MFD_CLOEXEC | MFD_ALLOW_SEALING)),
                        at_least_bytes + 1};
    const int descriptor = memory.descriptor.get();
    // Sealed, because shrinking it would crash the other process that maps it.
    if (descriptor < 0 || ftruncate(descriptor, static_cast<off_t>(memory.bytes)) != 0 ||
        fcntl(descriptor, F_ADD_SEALS, F_SEAL_SHRINK | F_SEAL_GROW | F_SEAL_SEAL) != 0) {
      base::throw_errno("cannot make shared memory");
    }
    return memory;
  }

  std::unique_ptr<Mapping> map_shared(const SharedMemory& memory) override {
    return std::make_unique<HostMapping>(memory);
  }

  void write(const std::vector<Span>& spans) override {
    for (const Span& span : spans) {
      if (span.source != 0) {
        copy(span.address, span.source, span.bytes);
      } else if (span.bytes > 0) {
        std::memset(pointer(span.address), span.byte, span.bytes);
      }
    }
  }

  void gather(Address to, Address from, const Layout& layout) override {
    if (layout.contiguous() || layout.count == 0) return copy(to, from, layout.bytes());
    const int width = layout.element_bytes;
    base::parallel_ranges(layout.count, kBytesPerThread / 16, [&](std::uint64_t begin, std::uint64_t end) {
      for (std::uint64_t i = begin; i < end;) {
        Address source = from + layout.offset_of(i);
        const std::uint64_t row_end = std::min(end, (i / layout.sizes[0] + 1) * layout.sizes[0]);
        for (; i < row_end; ++i, source += layout.strides[0]) {
          std::memcpy(pointer(to + i * width), pointer(source), width);
        }
      }
    });
  }

  void read(void* host, Address from, std::uint64_t bytes) override {
    copy(reinterpret_cast<Address>(host), from, bytes);
  }

  std::vector<std::uint64_t> count_differences(const std::vector<Span>& spans) override {
    std::vector<std::uint64_t> counts;
    for (const Span& expected : spans) {
      std::atomic<std::uint64_t> count = 0;
      base::parallel_ranges(expected.bytes, kBytesPerThread, [&](std::uint64_t begin, std::uint64_t end) {
        count += count_in_range(expected, begin, end);
      });
      counts.push_back(count);
    }
    return counts;
  }

  void synchronize() override {}
};

}  // namespace

std::unique_ptr<Backend> open_backend(DeviceId id) {
  if (id.is_cuda()) return open_gpu(id);
  return std::make_unique<HostBackend>();
}

}  // namespace winnow::device
