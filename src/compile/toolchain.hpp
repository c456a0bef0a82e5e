// The compilers, and the PyTorch that extensions are built for.
#pragma once

#include <optional>
#include <string>
#include <vector>

#include "base/installation.hpp"
#include "base/json_fwd.hpp"
#include "compile/request.hpp"

namespace winnow::compile {

struct Toolchain {
  // `torch` comes from describe_torch(). Throws MachineError if it is malformed.
  Toolchain(base::Installation where, const Json& torch);

  base::Installation installation;
  std::string torch_identity;
  std::vector<base::Path> torch_includes;  // PyTorch's folders, then Python's.
  base::Path torch_libraries;
  Strings package_folders;  // Python's. Some packages ship headers and libraries.
  Strings torch_flags;
  Strings torch_nvcc_flags;
  std::optional<base::Path> cxx_runtime;  // The libstdc++ that PyTorch has loaded.

  std::optional<base::Path> cxx;
  std::optional<base::Path> cuda_host_compiler;  // Only if the user chose one.
  std::optional<base::Path> cuda_home;           // It has bin/nvcc.
  std::optional<base::Path> cutlass;             // It has include/cutlass.
  std::optional<std::string> quick_linker;       // For -fuse-ld.

  bool cxx_is_gcc() const;
  base::Path light_include() const { return installation.package / "include"; }
  // What a compiler may read besides the system's own folders.
  std::vector<base::Path> readable() const;
};

// These change whenever the thing that they name would change a build. The first two run the compilers.
std::string identify_host_compiler(const Toolchain& toolchain);
std::string identify_cuda_compiler(const Toolchain& toolchain);
std::string identify_light_headers(const Toolchain& toolchain);
std::string identify_cpu();

}  // namespace winnow::compile
