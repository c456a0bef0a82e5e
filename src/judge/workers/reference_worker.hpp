#pragma once

#include <map>
#include <memory>
#include <mutex>
#include <set>

#include "judge/draws/expectation.hpp"
#include "judge/draws/pairing.hpp"
#include "judge/draws/tolerance.hpp"
#include "judge/result/failure.hpp"
#include "judge/workers/rank_group.hpp"
#include "judge/workers/worker_pool.hpp"

namespace winnow::judge {

// The memory that the reference worker shares with one other worker. The judge only passes its descriptor on.
struct Exchange {
  int id = 0;
  std::vector<base::UniqueFd> memory;  // One for each rank.
  std::uint64_t bytes = 0;

  std::vector<int> descriptors() const;
};

struct ProblemFacts {
  std::vector<std::string> argument_names;
  bool declares_domains = false;
  bool training = true;
  bool checks_buffers = false;
  bool records_inputs = false;
  int input_sets = 1;
  std::vector<std::string>
      files;  // Its data and its downloads, which a sandboxed worker must be able to read.
};

struct Inventory {
  State state;
  std::uint64_t bytes = 0;
};

// The judge's side of the reference worker for one problem. A draw that breaks the worker, by a failed
// assertion on the GPU for instance, costs a restart and nothing else. Safe from many threads. Throws
// Failure.
class ReferenceWorker {
 public:
  ReferenceWorker(WorkerPool& workers, base::Source problem, const device::Specs& device,
                  const Options& options);

  const base::Source& problem() const { return problem_; }
  const device::Specs& device() const { return device_; }
  ProblemFacts facts();
  // Without waiting for the problem to load.
  std::optional<ProblemFacts> known_facts();
  // The longest that the reference may take for anything.
  static constexpr double kLeastPatienceSeconds = 120;
  void allow_seconds(double seconds) { patience_ = std::max(kLeastPatienceSeconds, seconds); }
  std::uint64_t held_bytes() const { return held_bytes_; }

  Inventory inventory(const Weights& weights);
  base::Result<Json, Fault> probe(const Draw& draw);
  base::Result<Expectation, Fault> expect(const Draw& draw, const Tolerance& tolerance);
  // The same draw, with the spread of each element.
  Expectation with_spread(const Expectation& expectation, const Tolerance& tolerance);

  Exchange create_exchange(std::uint64_t bytes);
  void release(const Exchange& exchange) noexcept;

  // The start of any request about a draw's expected result.
  static Json request(const char* operation, const Expectation& expectation, const Tolerance& tolerance);
  base::Result<Json, Fault> try_ask(Json request, const Exchange* exchange = nullptr);
  // For what has worked before, or has to.
  Json ask(Json request, const Exchange* exchange = nullptr);

 private:
  void start();
  base::Result<worker::Reply, Fault> answer_or_fault(RankGroup::Outcome outcome, Fault::Stage stage);
  base::Result<worker::Reply, Fault> send(Json request, const Exchange* exchange);
  base::Result<worker::Reply, Fault> exchange_messages(const Json& request,
                                                       const std::vector<int>& descriptors = {});
  base::Result<Expectation, Fault> fetch(const Expectation& wanted, const Tolerance& tolerance);

  WorkerPool& workers_;
  const base::Source problem_;
  const device::Specs& device_;
  const Precision precision_;
  const Mode mode_;
  const bool backward_;
  std::atomic<double> patience_ = kLeastPatienceSeconds;
  std::atomic<std::uint64_t> held_bytes_ = 0;
  std::atomic<bool> float64_affordable_ = true;
  std::atomic<int> last_exchange_ = 0;

  std::mutex mutex_;  // Taken after the device lock, never before.
  std::optional<RankGroup> team_;
  std::set<int> attached_;

  std::mutex memo_mutex_;
  std::optional<ProblemFacts> facts_;
  std::vector<int> released_;
  std::map<std::string, Expectation> expectations_;
};

}  // namespace winnow::judge
