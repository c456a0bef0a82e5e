#include <fmt/core.h>

#include "base/names.hpp"
#include "base/text.hpp"
#include "judge/warm/warm_problem.hpp"
#include "profile/disassembler.hpp"
#include "profile/profiler.hpp"

namespace winnow::profile {
namespace {

constexpr std::size_t kMostListings = 8;

std::string first_lines(const std::string& text, std::size_t max_bytes) {
  if (text.size() <= max_bytes) return text;
  const std::size_t end = text.rfind('\n', max_bytes) + 1;
  return fmt::format("{}[{} more lines]\n", text.substr(0, end),
                     std::count(text.begin() + static_cast<long>(end), text.end(), '\n'));
}

void choose_listings(const std::vector<CompiledKernel>& kernels, const ListingOptions& options,
                     Disassembly& result) {
  std::vector<std::string> left_out;
  for (const CompiledKernel& kernel : kernels) {
    if (kernel.name.find(options.kernel) != std::string::npos && result.kernels.size() < kMostListings) {
      result.kernels.push_back({kernel.name, kernel.summary, kernel.listing, kernel.ptx});
    } else {
      left_out.emplace_back(judge::bare_kernel_name(kernel.name));
    }
  }
  for (KernelListing& kernel : result.kernels) {
    const std::size_t room = options.max_bytes / result.kernels.size();
    kernel.ptx = first_lines(kernel.ptx, room / 3);
    kernel.machine_code = first_lines(kernel.machine_code, room - std::min(room, kernel.ptx.size()));
  }
  if (!left_out.empty())
    result.findings.push_back(
        judge::note(judge::Code::NotListed, "not listed: " + base::shorten(base::join(left_out, ", "), 600)));
  if (kernels.empty())
    result.findings.push_back(
        judge::note(judge::Code::NoCustomKernel, "the candidate builds no kernel of its own"));
}

// The draws come late, since code for a GPU that is not there needs none.
void build_and_call(judge::WarmProblem& problem, judge::LoadedCandidate& loaded, judge::Findings& findings) {
  loaded.import_candidate({});
  const auto plan = problem.plan(loaded.options());
  loaded.model().instance(plan->instance(0));
  auto call =
      judge::failure_of([&] { loaded.model().probe(judge::protocol::ProbeKind::Once, plan->timed.front()); });
  if (!call) return;
  if (call->verdict == judge::Verdict::BuildError) throw std::move(*call);
  call->finding.severity = judge::Severity::Warning;
  findings.push_back(call->finding);
}

std::string widths_text(const std::map<int, int>& counts) {
  std::vector<std::string> parts;
  parts.reserve(counts.size());
  for (const auto& [bits, count] : counts) parts.push_back(fmt::format("{} of {} bits", count, bits));
  return parts.empty() ? "none" : base::join(parts, ", ");
}

Json widths_json(const std::map<int, int>& counts) {
  Json json = Json::object();
  for (const auto& [bits, count] : counts) json[std::to_string(bits)] = count;
  return json;
}

std::string summary_text(const KernelListing& kernel, bool on_gpu) {
  constexpr std::size_t kOpcodesShown = 10;
  const CodeSummary& summary = kernel.summary;
  std::vector<std::string> mix;
  for (const auto& [opcode, count] : ranked({summary.mix.begin(), summary.mix.end()})) {
    if (mix.size() < kOpcodesShown) mix.push_back(fmt::format("{} {}", opcode, count));
  }
  const std::string text = fmt::format("{}\n  {} instructions: {}\n", base::shorten(kernel.name, 200),
                                       summary.instructions, base::join(mix, ", "));
  if (!on_gpu) return text + fmt::format("  vector instructions: {}\n", widths_text(summary.vectors));
  const std::string late =
      summary.late_loads == 0
          ? ""
          : fmt::format(
                "  {} of them follow the first use of a loaded value, and are marked below. Unless they need "
                "that value, or are rare, they cost a further trip to memory\n",
                summary.late_loads);
  return text +
         fmt::format(
             "  global loads: {}; stores: {}\n{}  local accesses (spills): {}; tensor instructions: {}\n",
             widths_text(summary.loads), widths_text(summary.stores), late, summary.local_accesses,
             summary.tensor_instructions);
}

}  // namespace

Disassembly disassemble(judge::Judge& judge, const problem::Problem& problem, const base::Source& candidate,
                        const judge::Options& options, const ListingOptions& listing) {
  judge::validate(options);
  Disassembly result;
  const auto failed = judge::failure_of([&] {
    const auto warm = judge.open(problem, options);
    judge::LoadedCandidate loaded = warm->load(candidate, options, {.imports = false});
    auto stopped = judge::failure_of([&] { build_and_call(*warm, loaded, result.findings); });
    if (stopped && stopped->finding.code != judge::Code::MissingHardware) throw std::move(*stopped);
    if (stopped)
      result.findings.push_back(judge::note(judge::Code::MissingHardware, stopped->finding.message));
    result.on_gpu = stopped || warm->device().gpu;
    const auto read_kernels = stopped ? gpu_kernels_of : compiled_kernels;
    choose_listings(read_kernels(judge.installation(), loaded, true), listing, result);
  });
  return failed ? Disassembly{failed->verdict, {failed->finding}} : result;
}

Json to_json(const Disassembly& disassembly) {
  Json kernels = Json::array();
  for (const KernelListing& kernel : disassembly.kernels) {
    const CodeSummary& summary = kernel.summary;
    Json& json = kernels.emplace_back(
        Json{{"name", kernel.name}, {"instructions", summary.instructions}, {"mix", summary.mix}});
    json.update(disassembly.on_gpu
                    ? Json{{"load_bits", widths_json(summary.loads)},
                           {"late_loads", summary.late_loads},
                           {"store_bits", widths_json(summary.stores)},
                           {"local_accesses", summary.local_accesses},
                           {"tensor_instructions", summary.tensor_instructions},
                           {"sass", kernel.machine_code},
                           {"ptx", kernel.ptx}}
                    : Json{{"vector_bits", widths_json(summary.vectors)}, {"assembly", kernel.machine_code}});
  }
  return {{"verdict", disassembly.failure ? base::name_of(*disassembly.failure) : "built"},
          {"findings", judge::to_json(disassembly.findings)},
          {"kernels", kernels}};
}

std::string render(const Disassembly& disassembly) {
  std::string text;
  for (const KernelListing& kernel : disassembly.kernels) text += summary_text(kernel, disassembly.on_gpu);
  text += judge::render(disassembly.findings);
  for (const KernelListing& kernel : disassembly.kernels) {
    const std::string_view name = judge::bare_kernel_name(kernel.name);
    text +=
        fmt::format("\n{} of {}:\n{}", disassembly.on_gpu ? "SASS" : "assembly", name, kernel.machine_code);
    if (!kernel.ptx.empty()) text += fmt::format("\nPTX of {}:\n{}", name, kernel.ptx);
  }
  return base::printable(text);
}

}  // namespace winnow::profile
