#pragma once

#include <memory>
#include <mutex>

#include "base/source_text.hpp"
#include "judge/result/evaluation.hpp"
#include "judge/sizes/knobs.hpp"

namespace winnow::worker {
class Worker;
}

namespace winnow::judge {

class WorkerPool;

struct Rewritten {
  base::Source source;
  std::vector<SizeChange> changes;
  std::vector<WholeNumber> numbers;  // In the new text.
};

// Asks a worker of its own about a problem's text. That worker uses no GPU, and serves one problem after
// another, because PyTorch takes seconds to import its meta kernels. Safe from many threads. Throws Failure.
class SizeWorker {
 public:
  explicit SizeWorker(WorkerPool& workers);
  ~SizeWorker();

  // Throws UsageError for a bad setting. A text that is not Python comes back as it is.
  Rewritten rewrite(const base::Source& problem, const std::vector<std::string>& settings);
  Footprint footprint(const base::Source& problem, const Options& options);

 private:
  // Nothing if the worker was lost over it.
  std::optional<Json> ask(const Json& request);
  std::unique_ptr<worker::Worker> take_worker();

  WorkerPool& workers_;
  std::mutex mutex_;
  std::unique_ptr<worker::Worker> idle_;
};

}  // namespace winnow::judge
