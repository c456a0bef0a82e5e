#include "measure/call_timer.hpp"

#include "base/clock.hpp"

namespace winnow::measure {
namespace {

class ClockTimer final : public CallTimer {
 public:
  std::string name() const override { return "clock"; }
  void before_call(const CallPlan& /*plan*/) override { watch_ = {}; }
  void after_return() override { microseconds_ = watch_.seconds() * 1e6; }
  CallRecord finish(int /*gathers*/) override { return {microseconds_, microseconds_, microseconds_}; }

 private:
  base::Stopwatch watch_;
  double microseconds_ = 0;
};

}  // namespace

std::unique_ptr<CallTimer> open_timer([[maybe_unused]] device::DeviceId id, [[maybe_unused]] bool use_cupti) {
#if WINNOW_HAS_CUDA
  if (id.is_cuda()) return open_gpu_timer(id, use_cupti);
#endif
  return std::make_unique<ClockTimer>();
}

}  // namespace winnow::measure
