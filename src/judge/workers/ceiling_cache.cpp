#include "judge/workers/ceiling_cache.hpp"

#include "base/hash.hpp"
#include "device/lock.hpp"
#include "judge/workers/sandboxed_worker.hpp"

namespace winnow::judge {
namespace {

base::Path ceilings_file(const device::Specs& device) {
  const std::string key = base::LabelledHash()
                              .add("winnow", base::version())
                              .add("name", device.name)
                              .add("architecture", device.architecture)
                              .add("unit", device.gpu ? device.gpu->uuid : std::to_string(device.cpu_threads))
                              .add("driver", device.gpu ? device.gpu->driver : "")
                              .hex();
  return base::cache_directory() / "ceilings" / (key.substr(0, 32) + ".json");
}

std::optional<measure::Ceilings> usable_ceilings(const Json& json) {
  try {
    return measure::ceilings_from_json(json);
  } catch (const base::FieldError&) {
    return std::nullopt;
  }
}

}  // namespace

std::optional<measure::Ceilings> CeilingCache::find(const device::Specs& device,
                                                    const std::vector<std::string>& units) {
  const base::Path file = ceilings_file(device);
  const auto serves = [&] {
    return known_.contains(file) && std::ranges::all_of(units, [&](const std::string& unit) {
             return known_[file].matrix_gflops.contains(unit);
           });
  };
  const std::lock_guard lock(mutex_);
  if (!serves()) {  // Another process may have measured them by now.
    const auto json = base::parse_json(base::try_read_file(file).value_or(""));
    if (const auto stored = json ? usable_ceilings(*json) : std::nullopt) known_[file] = *stored;
  }
  return serves() ? std::optional(known_[file]) : std::nullopt;
}

measure::Ceilings CeilingCache::complete(const device::Specs& device, const std::vector<std::string>& units,
                                         SandboxedWorker& worker, bool afresh) {
  const device::DeviceLock alone(device, device::DeviceLock::Purpose::Measure);
  const auto holding = [&](const std::vector<std::string>& wanted) {
    const auto found = afresh ? std::nullopt : find(device, wanted);
    return found && found->timer == worker.timer() ? found : std::nullopt;
  };
  if (const auto whole = holding(units)) return *whole;

  const auto measured =
      worker.ask(protocol::MeasureCeilings{holding({}), units}, "while measuring the device's ceilings");

  const base::Path file = ceilings_file(device);
  // A cache that cannot be written costs only the time to measure again.
  failure_of([&] { base::write_file_atomically(file, base::dump_json(to_json(measured), 2)); });
  const std::lock_guard lock(mutex_);
  return known_[file] = measured;
}

}  // namespace winnow::judge
