// What the compiler made of a kernel.
#pragma once

#include <map>
#include <string>
#include <string_view>
#include <vector>

namespace winnow::profile {

// Static counts: an instruction in a loop counts once.
struct CodeSummary {
  int instructions = 0;
  std::map<std::string, int> mix;  // By opcode, without its modifiers.
  // By their width in bits: of global memory on a GPU, and vector instructions on the CPU.
  std::map<int, int> loads;
  std::map<int, int> stores;
  std::map<int, int> vectors;
  int late_loads = 0;      // Global ones that follow the first use of a value from global memory.
  int local_accesses = 0;  // Spills, and arrays that are indexed at run time.
  int tensor_instructions = 0;
  int wgmma_instructions = 0;
  int wgmma_full_waits = 0;  // Until none is in flight.
};

enum class Operation { GlobalLoad, GlobalStore, Shared, Local, Atomic, Barrier, Double, Special };

struct SourcePlace {
  std::string file;
  int line = 0;
  auto operator<=>(const SourcePlace&) const =
      default;  // NOLINT(modernize-use-nullptr): the 0 is the compiler's.
};

struct CompiledKernel {
  std::string symbol;
  std::string name;  // Demangled.
  CodeSummary summary;
  std::string listing;
  std::string ptx;
  std::map<Operation, std::map<SourcePlace, int>> places;  // How many such instructions each line has.
  std::map<Operation, int> lines;  // The candidate's line with most of them, once the places are resolved.
};

// Spelled and shortened as in the timer's activities.
std::string demangle_kernel(const std::string& symbol);

// Reads `nvdisasm --print-code --print-line-info-inline`.
std::vector<CompiledKernel> parse_sass(std::string_view text);
// Reads `objdump --disassemble --no-show-raw-insn`.
std::vector<CompiledKernel> parse_cpu_assembly(std::string_view text);
// The entry of that name in a PTX module, without debugging directives. Empty if there is none.
std::string ptx_entry(std::string_view ptx, const std::string& symbol);

}  // namespace winnow::profile
