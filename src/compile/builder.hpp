// Builds the extensions that candidates ask for through torch.utils.cpp_extension.load_inline.
#pragma once

#include <array>
#include <memory>
#include <string>

#include "base/installation.hpp"
#include "base/json_fwd.hpp"
#include "base/result.hpp"
#include "base/source_text.hpp"

namespace winnow::compile {

enum class BuildMode { Auto, Fast, Stock };
constexpr auto names(BuildMode) { return std::array{"auto", "fast", "stock"}; }

enum class BuildPath { None, Fast, Stock };
constexpr auto names(BuildPath) { return std::array{"none", "fast", "stock"}; }

struct Target {
  int cuda_architecture = 0;  // 90 for sm_90. 0 on the CPU.
  BuildMode mode = BuildMode::Auto;
  bool is_for_export = false;  // Then TORCH_CUDA_ARCH_LIST need not hold that GPU, since --arch overrules it.
  bool is_stub = false;        // A Python module in plain C, as Triton writes for its launchers.
};

struct Extension {
  base::Path library;  // A file of its own in the inbox.
  BuildPath path = BuildPath::Fast;
  bool cached = false;
  double seconds = 0;
  std::string fallback_reason;  // Why the light header did not serve, if it was tried.
  std::string remarks;  // What the compilers said of the code: registers and spills, or vectorisation.
};

struct BuildFailure {
  // The machine: a full disk, or a toolchain that cannot build a known good kernel either.
  // A package: the headers that the candidate wants are not installed.
  // The hardware: it compiles, for a GPU that is not there.
  enum class Blame { Candidate, Machine, Package, Hardware };
  Blame blame = Blame::Candidate;
  BuildPath path = BuildPath::Fast;
  double seconds = 0;
  std::string message;  // The first errors, with the candidate's own lines, without template noise.
  int line = 0;         // Of the first error, in the candidate's file. 0 if unknown.
  std::string remedy;   // For a package: how to get it.
  base::Path library;   // For the hardware: what was built, in the inbox.
};
constexpr auto names(BuildFailure::Blame) {
  return std::array{"candidate", "machine", "package", "hardware"};
}

// Safe from many threads and many processes. Runs no more compilers at once than cores and memory allow.
class Builder {
 public:
  // `torch` is what winnow.worker.sandboxed.extensions.describe_torch() returned in a trusted process.
  Builder(base::Installation installation, const Json& torch);
  ~Builder();

  // `request` is what winnow.worker.sandboxed.extensions sent from a candidate's process, so it is untrusted.
  // `inbox` is a folder that the candidate can read but not write. Throws Cancelled.
  base::Result<Extension, BuildFailure> build(const Json& request, const Target& target,
                                              const base::Source& candidate, const base::Path& inbox);

 private:
  struct State;
  std::unique_ptr<State> state_;
};

// The answer that winnow.worker.sandboxed.extensions expects.
Json to_json(const Extension& extension);

}  // namespace winnow::compile
