#include "bindings/worker_operations.hpp"

#include <malloc.h>
#include <sys/prctl.h>

#include <csignal>
#include <map>

#include "base/json_fields.hpp"
#include "compare/fingerprint.hpp"
#include "compare/mismatch.hpp"
#include "compare/scale.hpp"
#include "measure/ceilings.hpp"
#include "sandbox/policy.hpp"

namespace winnow::bindings {
namespace {

struct OpenDevice {
  device::DeviceId id;
  std::unique_ptr<device::Backend> backend;
  std::unique_ptr<compare::Comparer> comparer;
  std::unique_ptr<measure::CallTimer> timer;
  std::map<device::Address, std::unique_ptr<device::Mapping>> mappings;
};

OpenDevice& opened() {
  static auto* const device = new OpenDevice;  // Never destroyed: at exit, the driver may have gone first.
  return *device;
}

compare::Array array_from(const Json& json) {
  static const std::map<std::string, compare::Type> kTypes = {
      {"f8", compare::Type::F64},  {"f4", compare::Type::F32}, {"f2", compare::Type::F16},
      {"b2", compare::Type::BF16}, {"i8", compare::Type::I64}, {"i4", compare::Type::I32},
      {"i2", compare::Type::I16},  {"i1", compare::Type::I8},  {"u1", compare::Type::U8},
      {"e4", compare::Type::E4M3}, {"e5", compare::Type::E5M2}};
  return {json.at("data"), kTypes.at(json.at("type"))};
}

compare::Expected expected_from(const Json& json) {
  return {json.at("count"), array_from(json.at("reference")), array_from(json.at("exact")),
          json.at("spread")};
}

Json become_worker(const Json& /*arguments*/) {
  prctl(PR_SET_PDEATHSIG, SIGKILL);
  prctl(PR_SET_NAME, "winnow-worker");
  // Left to itself, malloc tunes these by a process's history, and then one side pays for page faults in
  // every call and the other does not.
  mallopt(M_MMAP_MAX, 0);
  mallopt(M_TRIM_THRESHOLD, 1 << 30);
  return nullptr;
}

Json confine(const Json& policy) {
  return sandbox::to_json(sandbox::confine_self(sandbox::policy_from_json(policy)));
}

Json open_device(const Json& name) {
  opened().id = device::parse_device(name.get<std::string>());
  opened().backend = device::open_backend(opened().id);
  opened().comparer.reset();
  return nullptr;
}

compare::Comparer& comparer() {
  if (!opened().comparer) opened().comparer = compare::open_comparer(opened().id);
  return *opened().comparer;
}

Json open_timer(const Json& use_cupti) {
  opened().timer = measure::open_timer(opened().id, use_cupti);
  return opened().timer->name();
}

Json stop_tracing(const Json& /*arguments*/) {
  opened().timer->stop_tracing();
  return nullptr;
}

Json measure_ceilings(const Json& /*arguments*/) {
  return to_json(measure::measure_ceilings(opened().id, *opened().timer));
}

Json create_shared(const Json& bytes) {
  device::SharedMemory memory = opened().backend->create_shared(bytes);
  return {memory.descriptor.release(), memory.bytes};
}

Json map_shared(const Json& arguments) {
  const device::SharedMemory memory{base::UniqueFd(arguments.at(0)), arguments.at(1)};
  auto mapping = opened().backend->map_shared(memory);
  return opened().mappings.emplace(mapping->address(), std::move(mapping)).first->first;
}

Json unmap_shared(const Json& address) { return opened().mappings.erase(address); }

// Each item is [address, bytes, source, byte].
std::vector<device::Span> spans_from(const Json& items) {
  std::vector<device::Span> spans;
  for (const Json& item : items) spans.push_back({item.at(0), item.at(1), item.at(2), item.at(3)});
  return spans;
}

Json write_memory(const Json& items) {
  opened().backend->write(spans_from(items));
  opened().backend->synchronize();
  return nullptr;
}

Json count_differences(const Json& items) { return opened().backend->count_differences(spans_from(items)); }

Json synchronize(const Json& /*arguments*/) {
  opened().backend->synchronize();
  return nullptr;
}

Json measure_scale(const Json& arguments) {
  return base::json_of(
      compare::measure_scale(comparer(), expected_from(arguments.at("expected")), arguments.at("relative")));
}

Json widen(const Json& arguments) {
  comparer().widen({array_from(arguments.at("rerun")), expected_from(arguments.at("expected"))});
  return synchronize({});
}

std::string explanation(const Json& item, const compare::Comparison& comparison,
                        const compare::Tally& tally) {
  if (tally.wrong == 0 || !item.contains("shape")) return "";
  compare::Mismatch mismatch{comparison, tally, item.at("shape"), std::nullopt, item.at("poison")};
  if (!item.at("input").is_null()) mismatch.input = array_from(item["input"]);
  return compare::explain(*opened().backend, mismatch);
}

Json compare_outputs(const Json& items) {
  std::vector<compare::Comparison> comparisons;
  for (const Json& item : items) {
    comparisons.push_back(
        {array_from(item.at("got")), expected_from(item.at("expected")),
         base::from_json<compare::Allowance>(item.at("allowance"), base::Reading::Message)});
  }
  Json results = Json::array();
  for (const compare::Tally& tally : comparer().compare(comparisons)) {
    const std::size_t i = results.size();
    Json& result = results.emplace_back();
    result["tally"] = base::json_of(tally);
    result["explanation"] = explanation(items[i], comparisons[i], tally);
  }
  return results;
}

Json fingerprint(const Json& arguments) {
  return base::json_of(compare::fingerprint(array_from(arguments.at(0)), arguments.at(1)));
}

device::Layout layout_from(int element_bytes, const Json& shape, const Json& strides) {
  device::Layout layout{.element_bytes = element_bytes};
  for (std::size_t d = shape.size(); d-- > 0;) {
    if (!layout.add_outer(shape[d], strides.at(d).get<std::int64_t>() * layout.element_bytes)) {
      throw base::MachineError("an output has too many dimensions");
    }
  }
  return layout;
}

}  // namespace

std::string run_operation(std::string_view name, std::string_view arguments) {
  static const std::map<std::string_view, Json (*)(const Json&)> kOperations = {
      {"become_worker", become_worker},
      {"confine", confine},
      {"open_device", open_device},
      {"open_timer", open_timer},
      {"stop_tracing", stop_tracing},
      {"measure_ceilings", measure_ceilings},
      {"create_shared", create_shared},
      {"map_shared", map_shared},
      {"unmap_shared", unmap_shared},
      {"write", write_memory},
      {"count_differences", count_differences},
      {"synchronize", synchronize},
      {"measure_scale", measure_scale},
      {"widen", widen},
      {"compare", compare_outputs},
      {"fingerprint", fingerprint},
  };
  return base::dump_json(kOperations.at(name)(Json::parse(arguments)));
}

measure::CallTimer& call_timer() { return *opened().timer; }

measure::CallPlan parse_call_plan(std::string_view json) {
  return base::from_json<measure::CallPlan>(Json::parse(json), base::Reading::Message);
}

std::string hand_over(std::string_view json) {
  const Json outputs = Json::parse(json);
  // Each is [to, from, element bytes, shape, strides].
  for (const Json& output : outputs)
    opened().backend->gather(output.at(0), output.at(1),
                             layout_from(output.at(2), output.at(3), output.at(4)));
  return base::dump_json(base::json_of(call_timer().finish(static_cast<int>(outputs.size()))));
}

}  // namespace winnow::bindings
