#include "service/gate.hpp"

#include "base/errors.hpp"
#include "base/text.hpp"
#include "base/words.hpp"
#include "device/specs.hpp"
#include "problem/suite_task.hpp"
#include "service/catalogue.hpp"
#include "service/host.hpp"
#include "service/toolbox.hpp"

namespace winnow::service {
namespace {

constexpr std::size_t kMostNameBytes = 4096;
constexpr std::size_t kShownBytes = 200;

std::string kind_of_device(const std::string& device) { return device.substr(0, device.find(':')); }

std::vector<std::string> devices_to_serve(const std::string& choice) {
  const device::DeviceId first = device::resolve_device(choice);
  if (!first.is_cuda() || base::contains(choice, ":")) return {first.name()};
  std::vector<std::string> names(device::gpu_count());
  for (int index = 0; index < std::ssize(names); ++index)
    names[index] = device::DeviceId{first.kind, index}.name();
  return names;
}

base::Source as_mere_text(base::Source source, const char* role) {
  if (source.text.size() > base::kMaxSourceBytes)
    throw base::UsageError("the {} is larger than the limit of {}", role,
                           base::format_bytes(base::kMaxSourceBytes));
  if (source.name.size() > kMostNameBytes)
    throw base::UsageError("the {}'s name is longer than {} bytes", role, kMostNameBytes);
  if (source.text.find('\0') != std::string::npos || source.name.find('\0') != std::string::npos)
    throw base::UsageError("the {} is not text", role);
  source.folder.clear();
  return source;
}

// The judge relies on what the readers of the formats have checked, so that is checked again.
problem::Problem as_if_read(problem::Problem problem) {
  problem.source = as_mere_text(std::move(problem.source), "problem");
  if (const auto task = problem::task_in(problem.source)) {
    if (task->suite == problem::SuiteKind::None) throw base::UsageError("the problem's task names no suite");
    return problem::problem_with(problem.source.name, problem::reference_in(problem.source.text), *task);
  }
  const problem::EntryPoints& entry = problem.entry;
  if (entry.are_functions()) throw base::UsageError("the problem names a suite, and has no task of it");
  for (const std::string& name : {entry.reference, entry.init_inputs, entry.inputs, entry.candidate}) {
    if (!base::is_identifier(name) || name.size() > kShownBytes)
      throw base::UsageError("the entry point '{}' is not a name", base::one_line(name, kShownBytes));
  }
  return problem;
}

judge::Options within(const judge::Options& limits, judge::Options options, bool has_opponent) {
  if (has_opponent) options.baseline = "eager";
  if (options.has_baseline_file())
    throw base::UsageError("on a server, baseline must be eager, compile or both: a client names no file");
  for (const std::string& path : options.allow_read) {
    if (std::ranges::count(limits.allow_read, path) == 0)
      throw base::UsageError("allow_read is for the server to set: a client cannot loosen its sandbox");
  }
  if (options.ranks > limits.ranks)
    throw base::UsageError("ranks may be {} at most on this server", limits.ranks);
  options.allow_read = limits.allow_read;
  options.require_sandbox = options.require_sandbox || limits.require_sandbox;
  options.timeout = std::min(options.timeout, limits.timeout);
  options.timeout_scale = std::min(options.timeout_scale, limits.timeout_scale);
  judge::validate(options);
  return options;
}

ToolRequest admitted(const GateSettings& settings, ToolRequest request) {
  const ToolDefinition* tool = find_tool(request.tool, all_tools());
  if (tool == nullptr || tool->run == nullptr)
    throw base::UsageError("there is no tool '{}'", base::one_line(request.tool, kShownBytes));
  if (tool->writes_files) throw base::UsageError("{} writes files, so a server does not run it", tool->name);
  if (const auto mistake = argument_mistake(arguments_from_a_front(*tool), request.arguments))
    throw base::UsageError(*mistake);
  if (request.arguments.contains("since")) {
    Json& since = request.arguments["since"];
    since["text"] = as_mere_text({since.at("name"), since.at("text")}, "earlier kernel").text;
    since["folder"] = "";
  }
  request.problem = as_if_read(std::move(request.problem));
  request.kernel = as_mere_text(std::move(request.kernel), "kernel");
  request.opponent = as_mere_text(std::move(request.opponent), "baseline");
  request.options = within(settings.options, std::move(request.options), !request.opponent.text.empty());
  request.series.resize(std::min(request.series.size(), kMostNameBytes));
  request.stores = settings.hidden;
  return request;
}

}  // namespace

Gate::Gate(const base::Installation& installation, GateSettings settings) : settings_(std::move(settings)) {
  const judge::Confinement confinement{settings_.hidden, settings_.options.require_sandbox};
  const std::string& choice = settings_.options.device;
  if (settings_.ray) {
    Cluster cluster = host().join_cluster(*settings_.ray, kind_of_device(choice), confinement);
    tools_ = std::move(cluster.tools);
    offer_ = {cluster.on_gpus ? "cuda" : "cpu", cluster.devices};
    devices_ = std::make_unique<ServedDevices>(std::vector{offer_.device});
    return;
  }
  const std::vector<std::string> names = devices_to_serve(choice);
  offer_ = {kind_of_device(names.front()), static_cast<int>(names.size())};
  devices_ = std::make_unique<ServedDevices>(names);
  tools_ = std::make_unique<Toolbox>(installation, judge::JudgeSettings{.confinement = confinement});
}

ToolResult Gate::call(const ToolRequest& request, const judge::Progress& progress) {
  ToolRequest safe = admitted(settings_, request);
  // Each node of a cluster calls its own GPU cuda:0.
  const std::string wanted = settings_.ray ? kind_of_device(safe.options.device) : safe.options.device;
  const auto device = devices_->take(wanted, safe.problem.source.text);
  safe.options.device = *device;
  ToolResult result = tools_->call(safe, progress);
  const bool timed_out = result.evaluation && result.evaluation->verdict == judge::Verdict::Timeout;
  if (timed_out && safe.options.timeout < request.options.timeout)
    result.add_notice(fmt::format("This server allows a timeout of {:g} s at most.", safe.options.timeout));
  return result;
}

}  // namespace winnow::service
