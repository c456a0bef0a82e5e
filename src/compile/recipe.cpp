#include "compile/recipe.hpp"

#include <fmt/core.h>

#include "compile/cuda_toolkit.hpp"
#include "compile/cutlass.hpp"

namespace winnow::compile {
namespace {

constexpr const char* kLinkDriver = "-lcuda";
constexpr const char* kDriverStandIn = "../driver.so";

Strings& operator+=(Strings& words, const Strings& more) {
  words.insert(words.end(), more.begin(), more.end());
  return words;
}

std::string object_file(std::size_t index) { return fmt::format("../{}.o", index); }

Strings shared_flags(const Request& request, const Toolchain& toolchain, BuildPath path) {
  Strings flags{"-DTORCH_EXTENSION_NAME=" + request.name, "-DTORCH_API_INCLUDE_EXTENSION_H"};
  flags += toolchain.torch_flags;
  const auto& own = toolchain.torch_includes;
  for (const std::string& folder : request.include_paths) {
    if (std::ranges::find(own, base::Path(folder)) == own.end()) flags.push_back("-I" + folder);
  }
  std::vector<base::Path> system = own;
  if (path == BuildPath::Fast) system = {toolchain.light_include(), base::Path("..") / kGeneratedFolder};
  if (request.with_cuda) system.push_back(cuda_include_folder(toolchain.cuda_home.value_or("")));
  // After every -I, so that the candidate's own choice of CUTLASS wins.
  if (toolchain.cutlass && mentions_cutlass(request))
    std::ranges::copy(cutlass_includes(*toolchain.cutlass), std::back_inserter(system));
  for (const base::Path& folder : system) flags += {"-isystem", folder};
  return flags;
}

Strings cxx_command(const Request& request, const Toolchain& toolchain, BuildPath path) {
  Strings command{toolchain.cxx.value_or("c++")};
  command += shared_flags(request, toolchain, path);
  command += {"-fPIC", "-pipe"};
  command += request.cflags;
  command.emplace_back("-fdiagnostics-color=never");
  if (!toolchain.cxx_is_gcc()) return command;
  command += {"-fmax-errors=10", "-ftrack-macro-expansion=0", "-fno-diagnostics-show-caret"};
  if (!request.with_cuda) {
    // PyTorch's own headers have megabytes of loops that were missed.
    command.emplace_back(path == BuildPath::Fast ? "-fopt-info-vec-optimized-missed"
                                                 : "-fopt-info-vec-optimized");
  }
  return command;
}

Strings nvcc_command(const Request& request, const Toolchain& toolchain, BuildPath path) {
  Strings command{toolchain.cuda_home.value_or("") / "bin" / "nvcc"};
  if (toolchain.cuda_host_compiler) command += {"-ccbin", *toolchain.cuda_host_compiler};
  command += shared_flags(request, toolchain, path);
  command += toolchain.torch_nvcc_flags;
  command += {"--compiler-options", "-fPIC", "-Xptxas", "-v"};
  const auto has = [&request](std::string_view start) {
    return std::ranges::any_of(request.cuda_cflags,
                               [start](const std::string& flag) { return flag.starts_with(start); });
  };
  // Unlike g++, nvcc objects to a second standard.
  if (has("-std") || has("--std"))
    std::erase_if(command, [](const std::string& flag) { return flag.starts_with("-std="); });
  command += request.cuda_cflags;
  if (!has("-G") && !has("--device-debug")) command.emplace_back("-lineinfo");
  return command;
}

Strings link_command(const Request& request, const Toolchain& toolchain, BuildPath path) {
  Strings command{toolchain.cxx.value_or("c++"), "-shared"};
  if (path == BuildPath::Fast && toolchain.quick_linker)
    command.push_back("-fuse-ld=" + *toolchain.quick_linker);
  for (std::size_t i = 0; i < request.sources.size(); ++i) command.push_back(object_file(i));
  for (const std::string& flag : request.ldflags) {
    command += flag == kLinkDriver
                   ? Strings{"-Wl,--push-state,--no-as-needed", kDriverStandIn, "-Wl,--pop-state"}
                   : Strings{flag};
  }
  command.push_back("-L" + toolchain.torch_libraries.string());
  if (path == BuildPath::Stock) {
    command += {"-lc10", "-ltorch_cpu", "-ltorch_python"};
    if (request.with_cuda) command += {"-lc10_cuda", "-ltorch_cuda"};
  }
  if (request.with_cuda) {
    const base::Path home = toolchain.cuda_home.value_or("");
    command += {"-L" + (home / "lib64").string(), "-L" + (home / "lib").string(), "-lcudart"};
  }
  // libtorch is an empty library that depends on all the others. Through it an extension finds the OpenMP
  // runtime and the cuBLAS that PyTorch has loaded.
  command += {"-Wl,--no-as-needed", "-ltorch", "-Wl,--as-needed", "-o", fmt::format("../{}", kLibraryFile)};
  return command;
}

// Containers often have the driver only as libcuda.so.1, outside the linker's folders, and some toolkits have
// no stub of it. An empty library of that name does as well, since the loader finds the real one.
Strings driver_stand_in_command(const Toolchain& toolchain) {
  return {toolchain.cxx.value_or("c++"),
          "-shared",
          "-Wl,-soname,libcuda.so.1",
          "-xc++",
          "/dev/null",
          "-o",
          kDriverStandIn};
}

}  // namespace

Recipe make_recipe(const Request& request, const Toolchain& toolchain, BuildPath path) {
  Recipe recipe{.split_nvcc = path == BuildPath::Fast};
  for (const File& source : request.sources) {
    Strings command = (source.is_cuda() ? nvcc_command : cxx_command)(request, toolchain, path);
    command += {"-c", source.name, "-o", object_file(recipe.compile.size())};
    recipe.compile.push_back(std::move(command));
  }
  if (std::ranges::count(request.ldflags, kLinkDriver) > 0)
    recipe.link.push_back(driver_stand_in_command(toolchain));
  recipe.link.push_back(link_command(request, toolchain, path));
  return recipe;
}

Recipe make_stub_recipe(const Request& request, const Toolchain& toolchain) {
  const std::string compiler = toolchain.cxx.value_or("c++");
  Recipe recipe;
  Strings link{compiler, "-shared", "-Wl,--as-needed", "-o", fmt::format("../{}", kLibraryFile)};
  for (const File& source : request.sources) {
    Strings command{compiler, "-xc", "-O3", "-fPIC", "-pipe"};
    for (const std::string& folder : request.include_paths) command.push_back("-I" + folder);
    link.push_back(object_file(recipe.compile.size()));
    recipe.compile.push_back(command += {"-c", source.name, "-o", link.back()});
  }
  if (std::ranges::count(request.ldflags, kLinkDriver) > 0) {
    recipe.link.push_back(driver_stand_in_command(toolchain));
    link += {"-Wl,--no-as-needed", kDriverStandIn, "-Wl,--as-needed"};
  }
  recipe.link.push_back(std::move(link));
  return recipe;
}

}  // namespace winnow::compile
