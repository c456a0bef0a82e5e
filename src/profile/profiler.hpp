// What limits a candidate, and what to try next. docs/reference/profiling.md describes the report.
// All of it is safe from many threads.
#pragma once

#include <optional>
#include <string>
#include <vector>

#include "judge/judge.hpp"
#include "profile/profile.hpp"

namespace winnow::profile {

// Starts Nsight Compute's parent in the background, so that the next profile need not wait for PyTorch to
// load under it. Call it before the evaluation. It does nothing on the CPU.
void prepare_counters(judge::Judge& judge, const judge::Options& options);

// `evaluation` is that of the same candidate and options, and must be correct: all times come from it.
// `previous` may be null. What cannot be measured is left out with a reason. Throws UsageError, MachineError
// and Cancelled.
Profile profile_candidate(judge::Judge& judge, const problem::Problem& problem, const base::Source& candidate,
                          const judge::Options& options, const judge::Evaluation& evaluation,
                          const Profile* previous, const judge::Progress& progress = {});

// A device with its measured ceilings, for `ert_roofline` and `get_gpu_specs`.
struct DeviceReport {
  device::Specs specs;
  measure::Ceilings ceilings;
};

// From the cache, unless `afresh`. Throws UsageError, MachineError and Cancelled.
DeviceReport measure_device(judge::Judge& judge, const judge::Options& options, bool afresh = false);
// The JSON of the specs, and the ceilings under "measured".
Json to_json(const DeviceReport& report);
// The ceilings alone; device::render(report.specs) goes before it in `get_gpu_specs`.
std::string render(const DeviceReport& report);

struct ListingOptions {
  std::string kernel;  // Only kernels with this in their name.
  std::size_t max_bytes = 12'000;
};

struct KernelListing {
  std::string name;
  CodeSummary summary;
  std::string machine_code;  // SASS, or the CPU's assembly.
  std::string ptx;
};

struct Disassembly {
  std::optional<judge::Verdict> failure;  // Then `findings` say why.
  judge::Findings findings;
  std::vector<KernelListing> kernels;
  bool on_gpu = false;
};

// Builds the candidate and calls it once, so that kernels compiled on first use are listed too. It need not
// be correct. Throws UsageError and Cancelled.
Disassembly disassemble(judge::Judge& judge, const problem::Problem& problem, const base::Source& candidate,
                        const judge::Options& options, const ListingOptions& listing = {});
Json to_json(const Disassembly& disassembly);
std::string render(const Disassembly& disassembly);

}  // namespace winnow::profile
