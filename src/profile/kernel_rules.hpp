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
  // It takes much of the time of a problem whose least time is set by its matrix products.
  bool does_matrix_work() const {
    return profile.seen.work.matrix_flops > 0 && profile.least.floor() == judge::Floor::Compute &&
           kernel.share > 0.3;
  }
  // The share of the library's rate that the problem's matrix products reach in it, from 0 to 1.
  double reached() const { return std::min(1.0, profile.least.compute_us / kernel.time_us); }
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
std::optional<Advice> unserialise_wgmma(const Subject& subject);
std::optional<Advice> skip_tiles(const Subject& subject);
std::optional<Advice> enlarge_tiles(const Subject& subject);
std::optional<Advice> overlap_products(const Subject& subject);

}  // namespace winnow::profile
