// What the rules about one GPU kernel share. Each gives the share of that kernel's time that its advice could
// save.
#pragma once

#include "profile/profile.hpp"

namespace winnow::profile {

struct Subject {
  const Profile& profile;
  const Kernel& kernel;
  const Counters* counters;  // May be null.

  const device::GpuSpecs& gpu() const { return *profile.seen.device.gpu; }
  const char* in_its_language(const char* cuda, const char* triton) const {
    return kernel.language == Language::Triton ? triton : cuda;
  }
  // The share of the library's rate that the problem's matrix products reach in it, from 0 to 1.
  double reached() const { return std::min(1.0, profile.least.compute_us / kernel.time_us); }
  // Such a kernel has few warps with many registers by design, and waits at barriers for its tiles. So what
  // helps other kernels with those figures would harm it.
  bool uses_tensor_cores() const;
};

struct Advice {
  const char* code;
  std::string message;
  double saved_share;
  std::optional<Operation> at = std::nullopt;
};

using KernelRule = std::optional<Advice> (*)(const Subject&);

// Those about matrix products.
std::optional<Advice> use_tensor_cores(const Subject& subject);
std::optional<Advice> pipeline_loads(const Subject& subject);
std::optional<Advice> use_wgmma(const Subject& subject);
std::optional<Advice> enlarge_tiles(const Subject& subject);
std::optional<Advice> trim_between_products(const Subject& subject);

}  // namespace winnow::profile
