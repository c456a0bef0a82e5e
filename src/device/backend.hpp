// Raw memory on one device, for the workers. Work is ordered like CUDA's default stream.
#pragma once

#include <cstdint>
#include <memory>
#include <vector>

#include "base/errors.hpp"
#include "base/unique_fd.hpp"
#include "device/device_id.hpp"
#include "device/layout.hpp"

namespace winnow::device {

struct OutOfMemory : base::MachineError {
  using base::MachineError::MachineError;
};

// Memory that any process with its descriptor can map. It is an allocation of its own, so the descriptor
// exposes nothing else.
struct SharedMemory {
  base::UniqueFd descriptor;
  std::uint64_t bytes = 0;
};

class Mapping {
 public:
  virtual ~Mapping() = default;
  virtual Address address() const = 0;
};

class Backend {
 public:
  virtual ~Backend() = default;

  virtual SharedMemory create_shared(std::uint64_t at_least_bytes) = 0;
  virtual std::unique_ptr<Mapping> map_shared(const SharedMemory& memory) = 0;

  // They must not overlap, unless they agree there.
  virtual void write(const std::vector<Span>& spans) = 0;
  // Packs a strided tensor in row-major order. On a GPU it is exactly one kernel, named "winnow_...".
  virtual void gather(Address to, Address from, const Layout& layout) = 0;
  virtual void read(void* host, Address from, std::uint64_t bytes) = 0;
  // For each, the number of bytes that it does not describe.
  virtual std::vector<std::uint64_t> count_differences(const std::vector<Span>& spans) = 0;
  // Waits for all streams.
  virtual void synchronize() = 0;
};

// On a GPU, this makes its primary context current, which PyTorch then shares. Throws MachineError.
std::unique_ptr<Backend> open_backend(DeviceId id);

}  // namespace winnow::device
