#pragma once

#include <memory>
#include <vector>

#include "base/source_text.hpp"
#include "judge/result/evaluation.hpp"
#include "judge/result/options.hpp"

namespace winnow::judge {

class MemoryModel;
class SizeWorker;
class WorkerPool;

struct SizedProblem {
  base::Source source;
  std::vector<SizeChange> changes;
  std::vector<std::string> settings = {};  // What --set alone would need to give this.
};

// Applies --set and --fit to a problem's text. Safe from many threads. Throws Failure and UsageError.
class Sizer {
 public:
  explicit Sizer(WorkerPool& workers);
  ~Sizer();
  SizedProblem apply(const base::Source& problem, const Options& options);

  SizeWorker& surveyor();
  MemoryModel memory_model(const Options& options);

 private:
  struct State;
  std::unique_ptr<State> state_;
};

}  // namespace winnow::judge
