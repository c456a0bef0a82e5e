#include "base/clock.hpp"
#include "device/cuda/driver.hpp"
#include "measure/call_timer.hpp"
#include "measure/cuda/cupti.hpp"

namespace winnow::embedded {
std::string_view timer_kernels();
}

namespace winnow::measure {
namespace {

using device::check;
using device::cuda;

void wait_for_gpu() { check(cuda().cuCtxSynchronize(), "waiting for the GPU"); }

// Brings the GPU to the same state before every call.
class StartingLine {
 public:
  explicit StartingLine(int index)
      : blocks_(device::attribute(index, CU_DEVICE_ATTRIBUTE_MULTIPROCESSOR_COUNT) * 8),
        bytes_(kCacheMultiple * device::attribute(index, CU_DEVICE_ATTRIBUTE_L2_CACHE_SIZE)),
        zeros_(bytes_) {
    check(cuda().cuMemsetD8Async(zeros_.address(), 0, bytes_, nullptr), "filling memory");
  }

  const device::CudaModule& module() const { return module_; }

  void reach(const CallPlan& plan) const {
    if (plan.cold_cache) end_persistence();
    device::launch(begin_, blocks_, 256, zeros_.address(), std::uint64_t{plan.cold_cache ? bytes_ / 16 : 0});
    wait_for_gpu();
    if (plan.hold_us > 0) device::launch(hold_, 1, 1, static_cast<std::uint64_t>(plan.hold_us * 1e3));
  }

 private:
  static constexpr std::size_t kCacheMultiple = 3;  // The cache does not simply drop its oldest line.

  // Lines that a candidate has marked as persisting would survive the sweep.
  static void end_persistence() {
    std::size_t reserved = 0;
    if (cuda().cuCtxGetLimit(&reserved, CU_LIMIT_PERSISTING_L2_CACHE_SIZE) != CUDA_SUCCESS || reserved == 0)
      return;
    wait_for_gpu();
    check(cuda().cuCtxResetPersistingL2Cache(), "resetting the L2 cache");
  }

  unsigned blocks_;
  std::size_t bytes_;
  device::CudaAllocation zeros_;
  device::CudaModule module_{embedded::timer_kernels()};
  CUfunction begin_ = module_.function(kBeginKernel);
  CUfunction hold_ = module_.function(kHoldKernel);
};

// It sees only the caller's stream. So it does not wait for the others before an untimed call's hand-over,
// and work that was not joined shows as a wrong output.
class EventTimer final : public CallTimer {
 public:
  explicit EventTimer(std::shared_ptr<const StartingLine> starting_line)
      : starting_line_(std::move(starting_line)) {
    for (CUevent* event : {&start_, &end_})
      check(cuda().cuEventCreate(event, CU_EVENT_DEFAULT), "making an event");
  }

  std::string name() const override { return "events"; }

  void before_call(const CallPlan& plan) override {
    timed_ = plan.timed;
    starting_line_->reach(plan);
    watch_ = {};
    check(cuda().cuEventRecord(start_, nullptr), "recording an event");
  }

  void after_return() override {
    check(cuda().cuEventRecord(end_, nullptr), "recording an event");
    if (timed_) wait_for_gpu();
    host_us_ = watch_.seconds() * 1e6;
  }

  CallRecord finish(int /*gathers*/) override {
    wait_for_gpu();
    float milliseconds = 0;
    check(cuda().cuEventElapsedTime(&milliseconds, start_, end_), "reading an event");
    return {milliseconds * 1e3, milliseconds * 1e3, host_us_};
  }

 private:
  std::shared_ptr<const StartingLine> starting_line_;
  CUevent start_ = nullptr;
  CUevent end_ = nullptr;
  bool timed_ = false;
  base::Stopwatch watch_;
  double host_us_ = 0;
};

class CuptiTimer final : public CallTimer {
 public:
  explicit CuptiTimer(std::shared_ptr<const StartingLine> starting_line)
      : starting_line_(std::move(starting_line)) {}

  std::string name() const override { return "cupti"; }

  void stop_tracing() override {
    cupti::attribute_launches(false);
    cupti::record_activities(false);
  }

  void before_call(const CallPlan& plan) override {
    plan_ = plan;
    cupti::attribute_launches(!plan.timed);
    cupti::record_activities(!plan.events);
    if (plan.events) return events_.before_call(plan);
    starting_line_->reach(plan);
    cupti::take_launched_after_waiting();
    watch_ = {};
  }

  void after_return() override {
    if (plan_.events) return events_.after_return();
    waited_ = cupti::take_launched_after_waiting();
    if (!plan_.timed) device::launch(returned_, 1, 1);
    wait_for_gpu();
    host_us_ = watch_.seconds() * 1e6;
  }

  CallRecord finish(int gathers) override {
    if (plan_.events) return events_.finish(gathers);
    CallRecord record = read(gathers).value_or(CallRecord{.busy_us = host_us_, .kernel_us = host_us_});
    record.host_us = host_us_;
    record.waits = record.waits || waited_;
    return record;
  }

  // Some machines let CUPTI start and then give it no records.
  bool works() {
    before_call({});
    after_return();
    return read(0).has_value();
  }

 private:
  std::optional<CallRecord> read(int gathers) const {
    wait_for_gpu();
    auto records = cupti::take_records(plan_.list_activities);
    return records ? read_timeline(std::move(*records), plan_, gathers) : std::nullopt;
  }

  std::shared_ptr<const StartingLine> starting_line_;
  CUfunction returned_ = starting_line_->module().function(kReturnKernel);
  EventTimer events_{starting_line_};
  CallPlan plan_;
  bool waited_ = false;
  base::Stopwatch watch_;
  double host_us_ = 0;
};

}  // namespace

std::unique_ptr<CallTimer> open_gpu_timer(device::DeviceId id, bool use_cupti) {
  const bool has_cupti = use_cupti && cupti::start();
  const auto starting_line = std::make_shared<const StartingLine>(id.index);
  if (has_cupti) {
    auto timer = std::make_unique<CuptiTimer>(starting_line);
    if (timer->works()) return timer;
  }
  return std::make_unique<EventTimer>(starting_line);
}

}  // namespace winnow::measure
