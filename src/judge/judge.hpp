#pragma once

#include <functional>
#include <memory>
#include <optional>
#include <string>
#include <string_view>
#include <vector>

#include "base/installation.hpp"
#include "base/source_text.hpp"
#include "judge/evaluation.hpp"
#include "judge/options.hpp"

namespace winnow::judge {

class Sessions;
class Workshop;

// Hears "building", "checking", "timing" and so on. May be empty.
using Progress = std::function<void(std::string_view stage)>;

// Whether a candidate builds, imports and constructs.
struct BuildCheck {
  std::optional<Verdict> failure;
  lint::Findings findings;
  BuildSummary build;
};

// What a problem asks for, and what is wrong with it.
struct ProblemReport {
  std::optional<Verdict> failure;  // ProblemError or InfrastructureError.
  lint::Findings findings;
  std::vector<std::string> inputs;   // One for each argument: "int32[545..737]", "float32[544..736, 64..88]".
  std::vector<std::string> outputs;  // On the timed sizes.
  std::string timed_inputs;
  std::vector<SizeChange> sizes;
  std::string resized_source;  // The problem's text, if --set or --fit changed it.
  std::string mode;            // "train" or "eval", if the options or the problem ask for one.
  bool checks_buffers = false;
  std::vector<std::string> input_sets;  // The timed inputs of each, if there are several.
};

Json to_json(const ProblemReport& report);
std::string render(const ProblemReport& report);

struct JudgeSettings {
  // Have the next candidate's worker ready, with its CUDA context. A judge of one candidate turns this off.
  bool spare_worker = true;
  std::vector<base::Path> hidden;  // Never readable by a candidate, wherever it lies: the store.
};

// Keeps workers, inputs and expected outputs warm between candidates. Safe from many threads: builds run side
// by side, and each device measures one candidate at a time. Faults of the candidate, the problem and the
// machine come back as verdicts; the methods throw only UsageError, for bad options, and Cancelled.
class Judge {
 public:
  // Returns at once: PyTorch is imported in the background.
  explicit Judge(base::Installation installation, JudgeSettings settings = {});
  ~Judge();

  // Builds, checks statically and by running, and times a candidate that is correct.
  Evaluation evaluate(const base::Source& problem, const base::Source& candidate, const Options& options,
                      const Progress& progress = {});
  BuildCheck build(const base::Source& problem, const base::Source& candidate, const Options& options,
                   const Progress& progress = {});
  ProblemReport audit(const base::Source& problem, const Options& options, const Progress& progress = {});

  const base::Installation& installation() const;
  // For the profiler, which starts workers of its own.
  Workshop& workshop();
  Sessions& sessions();

 private:
  struct State;
  std::unique_ptr<State> state_;
};

}  // namespace winnow::judge
