#pragma once

#include "judge/workers/candidate_pool.hpp"
#include "judge/workers/sandboxed_model.hpp"
#include "judge/workers/tool_host.hpp"

namespace winnow::judge {

class WarmProblem;

// What is known of a candidate when it has gone, also if it never loaded.
struct CandidateLog {
  BuildSummary build;
  std::string output;
  sandbox::Layers missing_layers;
  bool had_company = false;      // Other candidates had memory of the device meanwhile.
  std::optional<Failure> doubt;  // Its last failure that may have been the machine's.
};

struct Purpose {
  enum class Kind {
    Verdict,  // It is timed.
    Look,     // CUPTI stays free for a tool.
    Package,  // Its code comes later, in an exported package, and the problem is not loaded.
  };
  Kind kind = Kind::Look;
  const ToolHost* tool = nullptr;  // To run under.
  // Whose place on the device it shares. Waiting for another, while that one is held, might never end.
  const LoadedCandidate* beside = nullptr;
  device::Places::Company company = device::Places::Company::Any;
  std::vector<std::string> readable = {};  // Besides what the options allow.
  Progress progress = {};
  CandidateLog* log = nullptr;
  std::function<void()> on_admission = {};  // When it has its place.
  std::function<void(LoadedCandidate&)> before_import = {};
  bool imports = true;  // Or else the caller does, and still has the worker if that fails.
};

// The only way to run a candidate; WarmProblem::load() makes one. It holds a place on the device, and a
// worker whose sandbox hides the stores and is as whole as the options demand. Throws Failure.
class LoadedCandidate {
 public:
  LoadedCandidate(LoadedCandidate&&) = default;
  ~LoadedCandidate();

  const base::Source& source() const { return source_; }
  const Options& options() const { return options_; }
  ReferenceWorker& reference() const { return reference_; }
  SandboxedModel& model() const { return *model_; }
  SandboxedWorker& worker() const { return model_->worker(); }
  const std::vector<BuiltExtension>& extensions() const { return worker().extensions_; }

  void import_candidate(const Progress& progress);
  // Imports another candidate in the same worker, where what this one has left behind stays.
  void replace(base::Source source, const Progress& progress, CandidateLog* log);
  // Completes the log, as the destructor would.
  void close_log();

  // Waits until its place has that much memory.
  void reserve(std::uint64_t bytes) { place_->reserve(bytes); }
  bool is_among_other_problems() const { return place_->is_among_other_kinds(); }
  void extend_timeout(double seconds) const { worker().timeout_ += seconds; }

  // Starts the worker for the next candidate that is judged under these options, where that pays.
  static void prepare_spare(WorkerPool& workers, CandidatePool& pool, const device::Specs& device,
                            const Options& options);

 private:
  friend WarmProblem;

  LoadedCandidate(ReferenceWorker& reference, base::Source source, Options options, CandidateLog* log)
      : reference_(reference), source_(std::move(source)), options_(std::move(options)), log_(log) {}

  void wait_for_place(CandidatePool& pool, const Purpose& purpose);
  void start(WorkerPool& workers, CandidatePool& pool, const Purpose& purpose);
  void check_sandbox() const;
  void import(const Purpose& purpose);

  std::shared_ptr<void> problem_in_use_;
  ReferenceWorker& reference_;
  base::Source source_;
  Options options_;
  CandidateLog* log_;
  std::shared_ptr<device::Places::Place> place_;
  std::unique_ptr<SandboxedModel> model_;
};

// The same candidate again, in another worker.
using Loader = std::function<LoadedCandidate(const Purpose&)>;

// Names the layers that are missing, and why.
Finding incomplete_sandbox(const sandbox::Layers& missing);

}  // namespace winnow::judge
