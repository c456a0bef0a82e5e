#include "measure/timeline.hpp"

namespace winnow::measure {
namespace {

// Engines stamp their records a little differently.
constexpr std::uint64_t kStampSlackNs = 1000;

template <typename Iterator>
Iterator find_named(Iterator begin, Iterator end, std::string_view name) {
  return std::find_if(begin, end,
                      [&](const Traced& record) { return record.activity.name.starts_with(name); });
}

std::optional<Traced> take_last(std::vector<Traced>& records, std::string_view name) {
  const auto found = find_named(records.rbegin(), records.rend(), name);
  if (found == records.rend()) return std::nullopt;
  Traced taken = std::move(*found);
  records.erase(std::next(found).base());
  return taken;
}

double microseconds_between(std::uint64_t from_ns, std::uint64_t to_ns) {
  return static_cast<double>(to_ns - from_ns) / 1e3;
}

}  // namespace

std::optional<CallRecord> read_timeline(std::vector<Traced> records, const CallPlan& plan, int gathers) {
  std::sort(records.begin(), records.end(),
            [](const Traced& a, const Traced& b) { return a.start_ns < b.start_ns; });
  const auto begin = find_named(records.begin(), records.end(), kBeginKernel);
  if (begin == records.end()) return std::nullopt;
  const int callers_stream = begin->activity.stream;
  // What is launched before the mark, once the inputs are there, is the call's work too.
  records.erase(plan.timed && !plan.restored ? begin : records.begin(), std::next(begin));
  for (int i = 0; i < gathers; ++i) {
    if (!take_last(records, kOwnPrefix)) return std::nullopt;
  }
  const auto returned = plan.timed ? std::nullopt : take_last(records, kReturnKernel);
  const auto hold = plan.hold_us > 0 ? take_last(records, kHoldKernel) : std::nullopt;

  CallRecord call;
  call.activity_count = static_cast<int>(records.size());
  std::uint64_t busy_until_ns = 0;
  for (Traced& record : records) {
    record.activity.start_us = microseconds_between(records.front().start_ns, record.start_ns);
    record.activity.duration_us = microseconds_between(record.start_ns, record.end_ns);
    busy_until_ns = std::max(busy_until_ns, record.start_ns);
    call.busy_us += microseconds_between(busy_until_ns, std::max(busy_until_ns, record.end_ns));
    busy_until_ns = std::max(busy_until_ns, record.end_ns);
    call.waits = call.waits || record.activity.name == kCopyToHost;
    call.kernel_us += record.activity.duration_us;
    if (record.activity.stream != callers_stream) {
      call.other_streams = true;
      call.unjoined = call.unjoined || (returned && record.end_ns > returned->start_ns + kStampSlackNs);
      call.unordered = call.unordered || (hold && record.start_ns + kStampSlackNs < hold->end_ns);
    }
    if (plan.list_activities) call.activities.push_back(std::move(record.activity));
  }
  return call;
}

}  // namespace winnow::measure
