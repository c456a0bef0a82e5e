#include "judge/workers/problem_start.hpp"

namespace winnow::judge {

double load_seconds(const WorkerPool& workers) { return workers.confinement() ? 120 : 1800; }

base::Result<protocol::Started, Trouble> start_for_problem(WorkerPool& workers, WorkerLink& link,
                                                           const device::Specs& device,
                                                           const base::Deadline& deadline,
                                                           const std::shared_ptr<base::WatchedFiles>& files,
                                                           const std::vector<std::string>& readable) {
  const std::optional<Confinement>& confinement = workers.confinement();
  if (!confinement) return start_trusted(link, device, deadline, files);

  const sandbox::Policy policy = workers.policy(device, readable);
  auto started = start(link, device, deadline, [&](std::size_t rank, protocol::Placement placement) {
    sandbox::Policy own = watch_under(link, rank, policy);
    tell(link, rank, protocol::StartTrusted{std::move(placement), {}, std::move(own)});
  });
  if (!started || !confinement->needs_every_layer) return started;
  for (const sandbox::Layer& layer : started->layers) {
    if (!layer.active)
      throw base::MachineError("this machine lacks a part of the sandbox: {} ({})", layer.name, layer.detail);
  }
  return started;
}

}  // namespace winnow::judge
