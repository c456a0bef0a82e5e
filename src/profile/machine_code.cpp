#include "profile/machine_code.hpp"

#include <cxxabi.h>

#include <algorithm>
#include <cctype>
#include <cstdlib>
#include <memory>
#include <optional>
#include <set>
#include <utility>

#include "base/text.hpp"
#include "base/words.hpp"

namespace winnow::profile {
namespace {

using base::contains;
using base::is_among;

std::optional<Operation> operation_of(std::string_view opcode) {
  if (is_among(opcode, "LDG LDGSTS")) return Operation::GlobalLoad;
  if (opcode == "STG") return Operation::GlobalStore;
  if (is_among(opcode, "LDS STS LDSM STSM")) return Operation::Shared;
  if (is_among(opcode, "LDL STL")) return Operation::Local;
  if (is_among(opcode, "ATOM ATOMG RED REDG")) return Operation::Atomic;
  if (opcode == "BAR") return Operation::Barrier;
  if (is_among(opcode, "DFMA DADD DMUL")) return Operation::Double;
  return opcode == "MUFU" ? std::optional(Operation::Special) : std::nullopt;
}

int access_bits(const std::vector<std::string_view>& modifiers) {
  for (std::string_view modifier : modifiers) {
    if (modifier.starts_with('U') || modifier.starts_with('S')) modifier.remove_prefix(1);
    if (is_among(modifier, "8 16 64 128 256")) return base::leading_number(modifier);
  }
  return 32;
}

// Follows a kernel's instructions in order, up to the first that has to wait for a global load.
class LoadWatch {
 public:
  bool has_waited() const { return waited_; }

  // Only a load's and an operation's first operand is written, so only that is no use.
  void see(std::string_view opcode, std::string_view operands, int bits) {
    if (waited_) return;
    const bool writes = !opcode.starts_with("ST") && !is_among(opcode, "LDGSTS RED REDG");
    const std::size_t comma = writes ? std::min(operands.find(','), operands.size()) : 0;
    for (const int source : registers_in(operands.substr(comma))) waited_ |= pending_.contains(source);
    for (const int target : registers_in(operands.substr(0, comma))) {
      if (opcode != "LDG") pending_.erase(target);
      for (int word = 0; opcode == "LDG" && 32 * word < bits; ++word) pending_.insert(target + word);
    }
  }

 private:
  static std::vector<int> registers_in(std::string_view text) {
    constexpr int kMostRegisters = 256;
    std::vector<int> numbers;
    for (std::size_t at = text.find('R'); at != std::string_view::npos; at = text.find('R', at + 1)) {
      const bool is_uniform = at > 0 && text[at - 1] == 'U';
      if (!is_uniform && at + 1 < text.size() && std::isdigit(static_cast<unsigned char>(text[at + 1])))
        numbers.push_back(std::min(base::leading_number(text.substr(at + 1)), kMostRegisters));
    }
    return numbers;
  }

  std::set<int> pending_;
  bool waited_ = false;
};

// "@!P0 LDG.E.128 R4, desc[UR4][R2.64]"
void add_sass_instruction(CompiledKernel& kernel, std::string_view text,
                          const std::vector<SourcePlace>& places, LoadWatch& watch) {
  const std::string_view unguarded =
      text.starts_with('@') ? base::trim(text.substr(text.find(' ') + 1)) : text;
  const auto parts = base::split(unguarded.substr(0, unguarded.find(' ')), '.');
  if (parts.empty() || parts[0] == "NOP") return;
  CodeSummary& summary = kernel.summary;
  kernel.listing.append("  ").append(text) += '\n';
  ++summary.instructions;
  ++summary.mix[std::string(parts[0])];
  if (parts[0].ends_with("MMA")) ++summary.tensor_instructions;
  if (parts[0].ends_with("GMMA")) ++summary.wgmma_instructions;
  if (unguarded.starts_with("WARPGROUP.DEPBAR") && unguarded.ends_with(" 0x0")) ++summary.wgmma_full_waits;
  watch.see(parts[0], unguarded.substr(std::min(unguarded.find(' '), unguarded.size())), access_bits(parts));
  const auto operation = operation_of(parts[0]);
  if (!operation) return;
  if (operation == Operation::GlobalLoad) ++summary.loads[access_bits(parts)];
  if (operation == Operation::GlobalLoad && watch.has_waited()) {
    ++summary.late_loads;
    kernel.listing.insert(kernel.listing.size() - 1, "  // late");
  }
  if (operation == Operation::GlobalStore) ++summary.stores[access_bits(parts)];
  if (operation == Operation::Local) ++summary.local_accesses;
  for (const SourcePlace& place : places) ++kernel.places[*operation][place];
}

// `//## File "cuda.cu", line 8 inlined at "cuda.cu", line 20`: the first place that it names.
SourcePlace sass_place(std::string_view line) {
  constexpr std::string_view kBeforeNumber = ", line ";
  const auto parts = base::split(line, '"');
  if (parts.size() < 3 || !parts[2].starts_with(kBeforeNumber)) return {};
  return {std::string(parts[1]), base::leading_number(parts[2].substr(kBeforeNumber.size()))};
}

CompiledKernel kernel_named(std::string_view symbol) {
  return {std::string(symbol), demangle_kernel(std::string(symbol))};
}

}  // namespace

std::string demangle_kernel(const std::string& symbol) {
  constexpr std::size_t kLongestName = 600;
  const std::unique_ptr<char, decltype(&std::free)> text(
      symbol.starts_with("_Z") ? abi::__cxa_demangle(symbol.c_str(), nullptr, nullptr, nullptr) : nullptr,
      std::free);
  return base::shorten(text ? text.get() : symbol, kLongestName);
}

std::vector<CompiledKernel> parse_sass(std::string_view text) {
  constexpr std::string_view kSection = ".text.";
  std::vector<CompiledKernel> kernels;
  std::vector<SourcePlace> places;  // An inlined instruction has one for each level.
  bool places_used = false;
  LoadWatch watch;
  for (const std::string_view raw : base::split(text, '\n')) {
    const std::string_view line = base::trim(raw);
    if (line.starts_with(kSection) && line.ends_with(':')) {
      kernels.push_back(kernel_named(line.substr(kSection.size(), line.size() - kSection.size() - 1)));
      places.clear();
      watch = {};
    } else if (kernels.empty()) {
      continue;
    } else if (line.starts_with("//## File")) {
      if (std::exchange(places_used, false)) places.clear();
      places.push_back(sass_place(line));
    } else if (line.starts_with(".L_") && line.ends_with(':')) {
      kernels.back().listing.append(line) += '\n';
    } else if (const std::size_t end = line.find("*/");
               line.starts_with("/*") && end != std::string_view::npos) {
      const std::string_view instruction = line.substr(end + 2);
      add_sass_instruction(kernels.back(), base::trim(instruction.substr(0, instruction.find(';'))), places,
                           watch);
      places_used = true;
    }
  }
  return kernels;
}

std::vector<CompiledKernel> parse_cpu_assembly(std::string_view text) {
  std::vector<CompiledKernel> functions;
  for (const std::string_view line : base::split(text, '\n')) {
    const std::size_t open = line.find(" <"), tab = line.find(":\t");
    if (!line.starts_with(' ') && open != std::string_view::npos && line.ends_with(">:")) {
      functions.push_back(kernel_named(line.substr(open + 2, line.size() - open - 4)));
    } else if (tab != std::string_view::npos && !functions.empty() && !contains(line, "nop")) {
      const std::string_view instruction = base::trim(line.substr(tab + 2));
      const std::string opcode(instruction.substr(0, instruction.find_first_of(" \t")));
      CodeSummary& summary = functions.back().summary;
      functions.back().listing.append(base::trim(line.substr(0, std::min(open, line.find(" #"))))) += '\n';
      ++summary.instructions;
      ++summary.mix[opcode];
      const bool packed = opcode.ends_with("ps") || opcode.ends_with("pd") || opcode.starts_with("vp") ||
                          (opcode.starts_with('p') && contains(instruction, "mm"));
      if (packed || contains(instruction, ".4s") || contains(instruction, ".2d"))
        ++summary.vectors[contains(instruction, "zmm") ? 512 : contains(instruction, "ymm") ? 256 : 128];
    }
  }
  return functions;
}

std::string ptx_entry(std::string_view ptx, const std::string& symbol) {
  const std::size_t start = ptx.find(".entry " + symbol + "(");
  if (start == std::string_view::npos) return {};
  std::string entry;
  int depth = 0;
  for (const std::string_view raw : base::split(ptx.substr(start), '\n')) {
    const std::string_view line = base::trim(raw.substr(0, raw.find("//")));
    if (line.empty() || line.starts_with(".loc\t") || line.starts_with(".loc ")) continue;
    entry.append(line) += '\n';
    depth += static_cast<int>(std::ranges::count(line, '{') - std::ranges::count(line, '}'));
    if (depth <= 0 && line == "}") break;
  }
  return entry;
}

}  // namespace winnow::profile
