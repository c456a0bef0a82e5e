#include "base/text.hpp"
#include "compile/words.hpp"
#include "judge/workers/built_extension.hpp"
#include "profile/stages.hpp"

namespace winnow::profile {
namespace {

constexpr std::size_t kKernelsLookedUp = 50;

// The first line that names it after `__global__`, a type or `def`, and is not a launch or a declaration.
int definition_line(std::string_view name, const base::Source& candidate) {
  const auto lines = base::split(candidate.text, '\n');
  const std::string wanted = std::string(name) + "(";
  for (std::size_t i = 0; i < lines.size() && !name.empty(); ++i) {
    const std::size_t at = lines[i].find(wanted);
    if (at != std::string_view::npos && (at == 0 || lines[i][at - 1] == ' ') &&
        !base::trim(lines[i]).ends_with(';') && !compile::contains(lines[i], ";\""))
      return static_cast<int>(i) + 1;
  }
  return 0;
}

// Triton's names have no signature. A file may hold kernels of both kinds, and one may come from a module.
Language language_of(const Kernel& kernel, const base::Source& candidate) {
  const bool may_be_triton =
      !compile::contains(kernel.launch.name, "(") && compile::contains(candidate.text, "triton");
  const bool is_python =
      kernel.line == 0 ||
      base::trim(base::split(candidate.text, '\n').at(kernel.line - 1)).starts_with("def ");
  return may_be_triton && is_python ? Language::Triton : Language::Cuda;
}

// CUPTI gives 0 for a frame that fits the default stack, so ptxas's own figure is needed.
int stack_frame_bytes(const std::string& name, std::string_view remarks) {
  for (const std::string_view line : base::split(remarks, '\n')) {
    const std::size_t colon = line.rfind(": "), end = line.find(" bytes stack frame");
    if (colon == std::string_view::npos || end == std::string_view::npos) continue;
    const std::string signature = std::string(line.substr(0, colon)) + "(";
    if (name.starts_with(signature) || name.starts_with("void " + signature) || name + "(" == signature)
      return compile::leading_number(line.substr(line.rfind(' ', end - 1) + 1));
  }
  return 0;
}

std::vector<Kernel> group_launches(const Observations& seen) {
  std::vector<Kernel> kernels;
  std::map<std::tuple<std::string, std::array<int, 3>, std::array<int, 3>>, std::size_t> index;
  double total_us = 0;
  for (const measure::Activity& activity : seen.activities) {
    const auto [entry, is_new] =
        index.try_emplace({activity.name, activity.grid, activity.block}, kernels.size());
    if (is_new) kernels.push_back({activity});
    ++kernels[entry->second].calls;
    kernels[entry->second].time_us += activity.duration_us;
    total_us += activity.duration_us;
  }
  // The traced call gives the shares, and the many timed ones the time.
  for (Kernel& kernel : kernels) {
    kernel.share = total_us > 0 ? kernel.time_us / total_us : 1.0 / static_cast<double>(kernels.size());
    kernel.time_us = kernel.share * seen.timing.candidate.kernel.median;
  }
  std::ranges::stable_sort(kernels, std::greater(), &Kernel::share);
  return kernels;
}

// Nsight Compute 2025.3 misses the bytes of some cp.async instructions. That shows where fewer are counted
// than the narrowest load would take from each sector. The sectors are then taken to be used in full.
void mend_async_bytes(Counters& counters, const CodeSummary& code) {
  Accesses& loads = counters.loads;
  if (!code.mix.contains("LDGSTS") || code.loads.empty()) return;
  if (8 * loads.used_bytes >= loads.sectors * code.loads.begin()->first) return;
  counters.async_load_bytes += kSectorBytes * loads.sectors - loads.used_bytes;
  loads.used_bytes = kSectorBytes * loads.sectors;
}

void add_gpu_details(Kernel& kernel, const Observations& seen, const std::vector<CountedLaunch>& counted) {
  measure::Activity& launch = kernel.launch;
  kernel.occupancy = occupancy_of(launch, *seen.device.gpu);
  launch.local_bytes = std::max(launch.local_bytes, stack_frame_bytes(launch.name, seen.remarks));
  for (const CountedLaunch& other : counted) {
    if (other.name == launch.name && other.grid == launch.grid && other.block == launch.block)
      kernel.counters = other.counters;
  }
  if (kernel.counters && kernel.counters->theoretical_occupancy > 0)
    kernel.occupancy->theoretical = kernel.counters->theoretical_occupancy;
  for (const CompiledKernel& code : seen.code) {
    if (code.name != launch.name) continue;
    kernel.code = code.summary;
    kernel.lines = code.lines;
    if (kernel.counters) mend_async_bytes(*kernel.counters, code.summary);
  }
}

}  // namespace

std::string Kernel::short_name() const {
  constexpr std::size_t kLongest = 60;
  const bool is_signature = launch.name.find_first_of("<(") != std::string::npos;
  return std::string(is_signature ? judge::bare_kernel_name(launch.name) : launch.name).substr(0, kLongest);
}

std::vector<Kernel> list_kernels(const Observations& seen, const base::Source& candidate) {
  std::vector<Kernel> kernels = group_launches(seen);
  const std::vector<CountedLaunch> counted = parse_ncu_log(seen.ncu_log);
  for (std::size_t i = 0; i < std::min(kernels.size(), kKernelsLookedUp); ++i) {
    Kernel& kernel = kernels[i];
    if (kernel.launch.kind != measure::ActivityKind::Kernel) continue;
    if (kernel.launch.own) {
      kernel.line = definition_line(judge::bare_kernel_name(kernel.launch.name), candidate);
      kernel.language = language_of(kernel, candidate);
    }
    if (seen.device.gpu) add_gpu_details(kernel, seen, counted);
  }
  return kernels;
}

}  // namespace winnow::profile
