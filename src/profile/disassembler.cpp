#include "profile/disassembler.hpp"

#include "compile/cuda_toolkit.hpp"
#include "compile/words.hpp"
#include "sandbox/process.hpp"

namespace winnow::profile {
namespace {

namespace fs = std::filesystem;

constexpr std::size_t kMostCubins = 16;
constexpr std::size_t kMostToolOutput = std::size_t{32} << 20;
constexpr std::size_t kMostPlacesResolved = 8;

std::vector<base::Path> cubins_under(const base::Path& folder) {
  constexpr int kMostEntries = 20'000;
  std::vector<base::Path> cubins;
  std::error_code error;
  int entries = 0;
  for (fs::recursive_directory_iterator entry(folder, error), end;
       !error && entry != end && ++entries < kMostEntries && cubins.size() < kMostCubins;
       entry.increment(error)) {
    if (entry->path().extension() == ".cubin" && fs::is_regular_file(entry->symlink_status(error)))
      cubins.push_back(entry->path());
  }
  std::ranges::sort(cubins);
  return cubins;
}

class Disassembler {
 public:
  Disassembler(const base::Installation& installation, const judge::LoadedCandidate& candidate)
      : installation_(installation), candidate_(candidate) {}

  std::vector<CompiledKernel> gpu_kernels(bool with_ptx) {
    std::string ptx;
    for (const judge::BuiltExtension& extension : candidate_.extensions()) {
      run("cuobjdump", {"--extract-elf", "all", extension.library});
      if (with_ptx) ptx += run("cuobjdump", {"--dump-ptx", extension.library});
    }
    std::vector<base::Path> cubins = cubins_under(folder_.path());
    for (const base::Path& cubin : cubins_under(scratch_)) {
      cubins.push_back(cubin);
      if (with_ptx) ptx += run("cat", {base::Path(cubin).replace_extension(".ptx")});  // It may be a link.
    }
    std::vector<CompiledKernel> kernels;
    for (const base::Path& cubin : cubins) {
      for (CompiledKernel& kernel :
           parse_sass(run("nvdisasm", {"--print-code", "--print-line-info-inline", cubin}))) {
        kernel.ptx = ptx_entry(ptx, kernel.symbol);
        kernels.push_back(std::move(kernel));
      }
    }
    return kernels;
  }

  // A library is mostly its bindings. The candidate's own functions are those that it names.
  std::vector<CompiledKernel> cpu_functions() {
    std::vector<CompiledKernel> own;
    for (const judge::BuiltExtension& extension : candidate_.extensions()) {
      for (CompiledKernel& function : parse_cpu_assembly(run(
               "objdump", {"--disassemble", "--no-show-raw-insn", "--section=.text", extension.library}))) {
        const std::string_view name = judge::bare_kernel_name(function.name);
        const std::string scoped = " " + function.name.substr(0, function.name.find_first_of("<("));
        const auto in = [&](const char* scope) { return compile::contains(scoped, scope); };
        const bool is_library = in(" std::") || in(" at::") || in(" c10::") || in(" torch::") ||
                                in(" pybind11::") || in(" winnow") || in(" __gnu_cxx::") ||
                                function.name.ends_with(".cold]");
        if (!is_library && !name.empty() &&
            compile::contains(candidate_.source().text, std::string(name) + "("))
          own.push_back(std::move(function));
      }
    }
    return own;
  }

 private:
  // Nothing if the tool finds nothing to read, as in a library without kernels.
  std::string run(const std::string& tool, std::vector<std::string> arguments) {
    const auto program = compile::find_cuda_tool(installation_, tool);
    if (!program) {
      throw base::MachineError(tool + " was not found: it comes with " +
                               (tool == "objdump" ? "binutils" : "the CUDA toolkit"));
    }
    sandbox::Policy policy{.readable = {*program, scratch_}, .scratch = folder_.path()};
    for (const judge::BuiltExtension& extension : candidate_.extensions())
      policy.readable.push_back(extension.library);
    arguments.insert(arguments.begin(), *program);
    sandbox::Completion done = sandbox::run(
        installation_,
        {.arguments = std::move(arguments), .max_output_bytes = kMostToolOutput, .policy = policy});
    return done.succeeded() ? std::move(done.output) : "";
  }

  const base::Installation& installation_;
  const judge::LoadedCandidate& candidate_;
  base::Path scratch_ = candidate_.worker().link().process(0).scratch;
  base::TempDir folder_{"winnow-code"};
};

void resolve_places(CompiledKernel& kernel, const judge::LoadedCandidate& candidate) {
  for (const auto& [operation, counts] : kernel.places) {
    std::vector<std::pair<SourcePlace, int>> places(counts.begin(), counts.end());
    std::ranges::stable_sort(places, [](const auto& a, const auto& b) { return a.second > b.second; });
    places.resize(std::min(places.size(), kMostPlacesResolved));
    for (const auto& [place, count] : places) {
      const int line = judge::candidate_line(candidate.extensions(), candidate.source(), kernel.name,
                                             place.file, place.line);
      if (line > 0 && kernel.lines.emplace(operation, line).second) break;
    }
  }
}

}  // namespace

std::vector<CompiledKernel> compiled_kernels(const base::Installation& installation,
                                             const judge::LoadedCandidate& candidate, bool with_ptx) {
  return candidate.reference().device().gpu ? gpu_kernels_of(installation, candidate, with_ptx)
                                            : Disassembler(installation, candidate).cpu_functions();
}

std::vector<CompiledKernel> gpu_kernels_of(const base::Installation& installation,
                                           const judge::LoadedCandidate& candidate, bool with_ptx) {
  std::vector<CompiledKernel> kernels = Disassembler(installation, candidate).gpu_kernels(with_ptx);
  for (CompiledKernel& kernel : kernels) resolve_places(kernel, candidate);
  return kernels;
}

}  // namespace winnow::profile
