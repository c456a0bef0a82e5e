#include "compile/toolchain.hpp"

#include <fstream>
#include <set>

#include "base/errors.hpp"
#include "base/hash.hpp"
#include "base/json.hpp"
#include "base/text.hpp"
#include "compile/compiler_parts.hpp"
#include "compile/cuda_toolkit.hpp"
#include "compile/cutlass.hpp"
#include "compile/words.hpp"
#include "sandbox/process.hpp"

namespace winnow::compile {
namespace {

std::string version_of(const Toolchain& toolchain, const base::Path& program) {
  const sandbox::Completion done =
      sandbox::run(toolchain.installation, {.arguments = {program, "--version"}});
  if (!done.succeeded()) {
    throw base::MachineError("{} --version failed: {}", program.string(), base::shorten(done.output, 500));
  }
  return done.output;
}

}  // namespace

Toolchain::Toolchain(base::Installation where, const Json& torch)
    : installation(std::move(where)), cxx(find_cxx()), cuda_home(find_cuda_home()) {
  try {
    torch_identity = base::dump_json(torch);
    for (const Json& folder : torch.at("include_paths"))
      torch_includes.emplace_back(folder.get<std::string>());
    torch_libraries = torch.at("library_path").get<std::string>();
    package_folders = torch.value("package_folders", Strings{});
    torch_flags = torch.at("flags").get<Strings>();
    torch_nvcc_flags = torch.at("nvcc_flags").get<Strings>();
    cxx_runtime = base::optional_field<std::string>(torch, "cxx_runtime");
    cutlass = find_cutlass(base::optional_field<std::string>(torch, "packaged_cutlass"));
  } catch (const Json::exception& error) {
    throw base::MachineError("the description of PyTorch is malformed: {}", error.what());
  }
  if (const auto chosen = base::environment_variable("CC")) cuda_host_compiler = program_named(*chosen);
  if (compiler_parts(installation).has_gold) quick_linker = "gold";
}

bool Toolchain::cxx_is_gcc() const {
  std::error_code ignored;
  return cxx && !contains(std::filesystem::canonical(*cxx, ignored).filename().string(), "clang");
}

std::vector<base::Path> Toolchain::readable() const {
  std::vector<base::Path> paths = torch_includes;
  paths.push_back(light_include());
  // PyTorch's libraries need NVIDIA's, which are installed beside it.
  paths.push_back(torch_libraries.parent_path().parent_path());
  paths.insert(paths.end(), package_folders.begin(), package_folders.end());
  if (cuda_home) paths.push_back(*cuda_home);
  // Not all of that folder, which may be a whole prefix.
  if (cutlass) std::ranges::copy(cutlass_includes(*cutlass), std::back_inserter(paths));
  std::ranges::copy(compiler_parts(installation).paths, std::back_inserter(paths));
  return paths;
}

std::string identify_host_compiler(const Toolchain& toolchain) {
  if (!toolchain.cxx) throw base::MachineError("there is no C++ compiler: install g++, or name one in CXX");
  base::LabelledHash hash;
  hash.add("version", version_of(toolchain, *toolchain.cxx));
  for (const std::string& variable : sandbox::scrubbed_environment()) {
    if (is_among(variable.substr(0, variable.find('=')),
                 "CPATH CPLUS_INCLUDE_PATH LIBRARY_PATH NVCC_PREPEND_FLAGS NVCC_APPEND_FLAGS NVCC_CCBIN")) {
      hash.add("variable", variable);
    }
  }
  return hash.hex();
}

std::string identify_cuda_compiler(const Toolchain& toolchain) {
  if (!toolchain.cuda_home) {
    throw base::MachineError("there is no nvcc: install the CUDA toolkit, or name its folder in CUDA_HOME");
  }
  return version_of(toolchain, *toolchain.cuda_home / "bin" / "nvcc") +
         version_of(toolchain, toolchain.cuda_host_compiler.value_or("gcc"));
}

std::string identify_light_headers(const Toolchain& toolchain) {
  std::error_code error;
  std::set<base::Path> files;
  for (const auto& entry : std::filesystem::recursive_directory_iterator(toolchain.light_include(), error)) {
    if (entry.is_regular_file()) files.insert(entry.path());
  }
  if (files.empty()) throw base::MachineError("{} has no headers", toolchain.light_include().string());
  base::LabelledHash hash;
  for (const base::Path& file : files) hash.add(file.string(), base::try_read_file(file).value_or(""));
  return hash.hex();
}

std::string identify_cpu() {
  std::ifstream description("/proc/cpuinfo");
  std::string identity;
  for (std::string line; std::getline(description, line) && !line.empty();) {
    for (const char* key : {"vendor_id", "cpu family", "model", "flags", "cache size", "Features", "CPU "}) {
      if (line.starts_with(key)) identity += line + "\n";
    }
  }
  return identity;
}

}  // namespace winnow::compile
