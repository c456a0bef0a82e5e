#pragma once

#include <atomic>
#include <set>

#include "device/lock.hpp"
#include "judge/draws/tolerance.hpp"
#include "judge/workers/worker_pool.hpp"

namespace winnow::judge {

// The memory that the reference worker shares with one other worker. The judge only passes its descriptor on.
struct Exchange {
  int id = 0;
  std::vector<base::UniqueFd> memory;  // One for each rank.
  std::uint64_t bytes = 0;

  std::vector<int> descriptors() const;
};

// Of one allowance for each target.
protocol::Allowances by_target_rank(const std::vector<compare::Allowance>& allowances,
                                    const Expectation& expectation, const device::Specs& device);

// The judge's side of the reference worker for one problem. It starts when it is first asked. A draw that
// breaks the worker, by a failed assertion on the GPU for instance, costs a restart and nothing else. Safe
// from many threads. Throws Failure.
class ReferenceWorker {
 public:
  ReferenceWorker(WorkerPool& workers, problem::Problem problem, const ProblemOptions& options,
                  std::shared_ptr<base::WatchedFiles> files);

  const protocol::ProblemSetup& setup() const { return setup_; }
  const problem::Problem& problem() const { return setup_.problem; }
  const device::Specs& device() const { return device_; }
  protocol::ProblemFacts facts();
  // Without waiting for the problem to load.
  std::optional<protocol::ProblemFacts> known_facts();

  // The longest that the reference may take for anything.
  void allow_seconds(double seconds) { patience_ = std::max(kLeastPatienceSeconds, seconds); }

  base::Result<protocol::Drawn, Fault> draw_inputs(const Draw& draw);
  // The spread takes many runs, and is never sought for a draw that is not `usable`.
  base::Result<Expectation, Fault> expect(const Draw& draw, const Tolerance& tolerance,
                                          const std::function<bool(const Expectation&)>& usable = {});
  // For a draw that is timed once: without float64, unless with_spread() is needed.
  base::Result<Expectation, Fault> expect_in_passing(const Draw& draw, const Tolerance& tolerance);
  // The same draw, with the spread of each element.
  Expectation with_spread(const Expectation& expectation, const Tolerance& tolerance);

  Exchange create_exchange(std::uint64_t bytes);
  void release(const Exchange& exchange) noexcept;

  // The fault, if the problem's code failed on this draw.
  template <typename Request>
  base::Result<typename Request::Reply, Fault> try_ask(const Request& request,
                                                       const Exchange* exchange = nullptr) {
    Turn turn(*this);
    prepare(turn, exchange);
    return send(turn, request);
  }

  // For what has worked before, or has to.
  template <typename Request>
  typename Request::Reply ask(const Request& request, const Exchange* exchange = nullptr) {
    return or_blame_problem(try_ask(request, exchange));
  }

  // Of the draws and the models that it keeps.
  std::uint64_t held_bytes() const { return held_bytes_; }
  std::vector<int> process_ids();
  // Drops the draws that were used longest ago.
  void trim(std::uint64_t keep_bytes);
  void stop();

 private:
  static constexpr double kLeastPatienceSeconds = 120;

  // One thread's use of the worker and the device.
  class Turn {
   public:
    explicit Turn(ReferenceWorker& reference);
    Answers finish(WorkerLink& link, base::Deadline deadline) {
      return finish_giving_way(link, use_.value(), deadline, recall_);
    }

   private:
    std::optional<device::DeviceLock> use_;
    std::unique_lock<std::timed_mutex> lock_;
    std::stop_token recall_;
  };

  template <typename Value>
  static Value or_blame_problem(base::Result<Value, Fault> result) {
    if (!result) throw blame_problem(result.error());
    return std::move(*result);
  }

  template <typename Request>
  base::Result<typename Request::Reply, Fault> send(Turn& turn, const Request& request,
                                                    const std::vector<int>& descriptors = {}) {
    auto reply = judge::ask(
        *link_, request, [&] { return turn.finish(*link_, deadline_for(Request::kBlamed)); }, descriptors);
    if (!reply) return fault_of(reply.error(), Request::kBlamed);
    return std::move(*reply);
  }

  void start(Turn& turn);
  // Starts the worker if need be, attaches the exchange, and has it close those that were released.
  void prepare(Turn& turn, const Exchange* exchange);
  base::Deadline deadline_for(Fault::Stage stage) const;
  // Throws those that are never a reason to skip a draw and try the next.
  Fault fault_of(const Trouble& trouble, Fault::Stage blamed);
  base::Result<Expectation, Fault> fetch(const Expectation& wanted, const Tolerance& tolerance);

  WorkerPool& workers_;
  const protocol::ProblemSetup setup_;
  const device::Specs& device_;
  const bool backward_;
  const std::vector<std::string> allow_read_;
  const std::shared_ptr<base::WatchedFiles> files_;  // Told what the problem reads.
  std::atomic<double> patience_ = kLeastPatienceSeconds;
  std::atomic<std::uint64_t> held_bytes_ = 0;
  std::atomic<bool> float64_affordable_ = true;
  std::atomic<int> last_exchange_ = 0;

  std::timed_mutex mutex_;  // Taken after the device lock, which is never held while waiting long for this.
  std::unique_ptr<WorkerLink> link_;
  std::set<int> attached_;

  std::mutex memo_mutex_;
  std::optional<protocol::ProblemFacts> facts_;
  std::stop_source recall_;  // Of the request that is running.
  std::vector<int> released_;
  std::map<std::string, Expectation> expectations_;
};

}  // namespace winnow::judge
