#include "measure/cuda/cupti.hpp"

#include <cupti.h>
#include <cxxabi.h>

#include <cstdlib>
#include <mutex>
#include <unordered_map>
#include <unordered_set>
#include <utility>

#include "base/shared_library.hpp"
#include "measure/launcher.hpp"

namespace winnow::measure::cupti {
namespace {

constexpr std::size_t kBufferBytes = 1 << 20;

// PyTorch's copy, which matches its CUDA.
const base::SharedLibrary& library() {
  static const base::SharedLibrary loaded{"libcupti.so.13", "libcupti.so.12", "libcupti.so"};
  return loaded;
}

template <typename Function, typename... Arguments>
bool succeeds(Function* function, Arguments... arguments) {
  return function != nullptr && function(arguments...) == CUPTI_SUCCESS;
}

#define WINNOW_CUPTI(name, ...) succeeds(library().find<decltype(::name)>(#name), __VA_ARGS__)

enum class Origin { Own, Other, OwnGraph, OtherGraph };

// CUPTI calls back on threads of its own.
struct Trace {
  std::mutex mutex;
  CUpti_SubscriberHandle subscriber = nullptr;
  bool recording = false;
  bool attributing = false;
  std::vector<std::pair<std::uint32_t, Traced>> records;  // With the id of the call that launched each.
  std::size_t dropped = 0;
  std::unordered_map<std::uint32_t, Origin> origins;
  // A graph's kernels are launched by whoever replays it, so they are known by their names at capture. One
  // that was added as a node, and never launched, is that of the graph's owner.
  std::unordered_set<std::string> own_kernels;
  std::unordered_set<std::string> other_kernels;
  bool has_waited = false;
  bool launched_after_waiting = false;
};

Trace& trace() {
  static Trace* const shared = new Trace;  // Never destroyed: CUPTI may call back during exit.
  return *shared;
}

void CUPTIAPI note_api_call(void* /*user*/, CUpti_CallbackDomain /*domain*/, CUpti_CallbackId /*id*/,
                            const void* data) {
  const auto& call = *static_cast<const CUpti_CallbackData*>(data);
  if (call.callbackSite != CUPTI_API_ENTER || call.functionName == nullptr) return;
  const auto is = [&](const char* word) {
    return std::string_view(call.functionName).find(word) != std::string_view::npos;
  };
  const bool waits = is("Synchronize");
  if (!waits && !is("Launch") && !is("Memcpy") && !is("Memset")) return;
  const bool own = !waits && !called_by_pytorch();
  const std::lock_guard lock(trace().mutex);
  trace().launched_after_waiting |= trace().has_waited && !waits;
  trace().has_waited |= waits;
  if (waits) return;
  const Origin graph = own ? Origin::OwnGraph : Origin::OtherGraph;
  trace().origins.emplace(call.correlationId, is("GraphLaunch") ? graph : own ? Origin::Own : Origin::Other);
  const bool names_kernel = is("LaunchKernel") || is("LaunchCooperativeKernel");
  if (names_kernel && call.symbolName != nullptr)
    (own ? trace().own_kernels : trace().other_kernels).insert(call.symbolName);
}

template <typename Record>
Traced& add_record(const Record& record, ActivityKind kind, const char* name) {
  Activity activity{
      .kind = kind, .name = name != nullptr ? name : "?", .stream = static_cast<int>(record.streamId)};
  if (record.start == 0 || record.end < record.start) ++trace().dropped;
  return trace()
      .records.emplace_back(record.correlationId, Traced{record.start, record.end, std::move(activity)})
      .second;
}

// Later versions of each record only append fields, so these layouts serve CUDA 12 and 13 alike.
void keep_record(const CUpti_Activity* record) {
  if (record->kind == CUPTI_ACTIVITY_KIND_CONCURRENT_KERNEL) {
    const auto& kernel = *reinterpret_cast<const CUpti_ActivityKernel9*>(record);
    Activity& activity = add_record(kernel, ActivityKind::Kernel, kernel.name).activity;
    activity.grid = {kernel.gridX, kernel.gridY, kernel.gridZ};
    activity.block = {kernel.blockX, kernel.blockY, kernel.blockZ};
    activity.registers = kernel.registersPerThread;
    activity.shared_bytes = kernel.staticSharedMemory + kernel.dynamicSharedMemory;
    activity.local_bytes = static_cast<int>(kernel.localMemoryPerThread);
  } else if (record->kind == CUPTI_ACTIVITY_KIND_MEMCPY) {
    const auto& copy = *reinterpret_cast<const CUpti_ActivityMemcpy5*>(record);
    const char* name = copy.copyKind == CUPTI_ACTIVITY_MEMCPY_KIND_HTOD   ? "copy from host"
                       : copy.copyKind == CUPTI_ACTIVITY_MEMCPY_KIND_DTOH ? kCopyToHost
                                                                          : "copy on device";
    add_record(copy, ActivityKind::Copy, name).activity.bytes = copy.bytes;
  } else if (record->kind == CUPTI_ACTIVITY_KIND_MEMCPY2) {
    const auto& copy = *reinterpret_cast<const CUpti_ActivityMemcpyPtoP4*>(record);
    add_record(copy, ActivityKind::Copy, "copy between devices").activity.bytes = copy.bytes;
  } else if (record->kind == CUPTI_ACTIVITY_KIND_MEMSET) {
    const auto& fill = *reinterpret_cast<const CUpti_ActivityMemset4*>(record);
    add_record(fill, ActivityKind::Fill, "memset").activity.bytes = fill.bytes;
  }
}

void CUPTIAPI lend_buffer(std::uint8_t** buffer, std::size_t* size, std::size_t* max_records) {
  *buffer = static_cast<std::uint8_t*>(std::malloc(kBufferBytes));
  *size = *buffer != nullptr ? kBufferBytes : 0;
  *max_records = 0;
}

void CUPTIAPI read_buffer(CUcontext context, std::uint32_t stream, std::uint8_t* buffer, std::size_t /*size*/,
                          std::size_t used) {
  static auto* const next_record =
      library().find<decltype(cuptiActivityGetNextRecord)>("cuptiActivityGetNextRecord");
  std::size_t dropped = 0;
  WINNOW_CUPTI(cuptiActivityGetNumDroppedRecords, context, stream, &dropped);
  const std::lock_guard lock(trace().mutex);
  trace().dropped += dropped;
  for (CUpti_Activity* record = nullptr; succeeds(next_record, buffer, used, &record);) keep_record(record);
  std::free(buffer);
}

std::string demangled(const std::string& name) {
  const std::unique_ptr<char, decltype(&std::free)> text(
      name.starts_with("_Z") ? abi::__cxa_demangle(name.c_str(), nullptr, nullptr, nullptr) : nullptr,
      std::free);
  return text ? text.get() : name;
}

bool is_own(std::uint32_t launch, const Activity& activity) {
  const auto origin = trace().origins.find(launch);
  if (origin == trace().origins.end() || is_compiled_by_pytorch(activity.name)) return false;
  if (origin->second == Origin::Own || origin->second == Origin::Other) return origin->second == Origin::Own;
  if (trace().own_kernels.contains(activity.name)) return true;
  return origin->second == Origin::OwnGraph && activity.kind == ActivityKind::Kernel &&
         !trace().other_kernels.contains(activity.name);
}

}  // namespace

bool start() {
  const bool started = WINNOW_CUPTI(cuptiSubscribe, &trace().subscriber, note_api_call, nullptr) &&
                       WINNOW_CUPTI(cuptiActivityRegisterCallbacks, lend_buffer, read_buffer) &&
                       record_activities(true);
  if (started) attribute_launches(true);
  return started;
}

bool record_activities(bool on) {
  if (std::exchange(trace().recording, on) == on) return true;
  bool all = true;
  for (const auto kind : {CUPTI_ACTIVITY_KIND_CONCURRENT_KERNEL, CUPTI_ACTIVITY_KIND_MEMCPY,
                          CUPTI_ACTIVITY_KIND_MEMCPY2, CUPTI_ACTIVITY_KIND_MEMSET}) {
    all = all && (on ? WINNOW_CUPTI(cuptiActivityEnable, kind) : WINNOW_CUPTI(cuptiActivityDisable, kind));
  }
  return all;
}

void attribute_launches(bool on) {
  if (std::exchange(trace().attributing, on) == on) return;
  for (const auto domain : {CUPTI_CB_DOMAIN_RUNTIME_API, CUPTI_CB_DOMAIN_DRIVER_API}) {
    WINNOW_CUPTI(cuptiEnableDomain, on ? 1U : 0U, trace().subscriber, domain);
  }
}

bool take_launched_after_waiting() {
  const std::lock_guard lock(trace().mutex);
  trace().has_waited = false;
  return std::exchange(trace().launched_after_waiting, false);
}

std::optional<std::vector<Traced>> take_records(bool demangle) {
  WINNOW_CUPTI(cuptiActivityFlushAll, std::uint32_t{CUPTI_ACTIVITY_FLAG_FLUSH_FORCED});
  const std::lock_guard lock(trace().mutex);
  std::vector<Traced> records;
  for (auto& [launch, record] : trace().records) {
    record.activity.own = is_own(launch, record.activity);
    if (demangle) record.activity.name = demangled(record.activity.name);
    records.push_back(std::move(record));
  }
  trace().records.clear();
  trace().origins.clear();
  if (std::exchange(trace().dropped, 0) > 0) return std::nullopt;
  return records;
}

}  // namespace winnow::measure::cupti
