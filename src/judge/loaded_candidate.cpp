#include "judge/loaded_candidate.hpp"

#include "base/text.hpp"

namespace winnow::judge {
namespace {

sandbox::Policy candidate_policy(WorkerPool& workers, const device::Specs& device, const Options& options,
                                 std::vector<std::string> readable) {
  readable.insert(readable.end(), options.allow_read.begin(), options.allow_read.end());
  sandbox::Policy policy = workers.policy(device, readable);
  std::set<base::Path> stores{".winnow"};
  stores.insert(options.hidden.begin(), options.hidden.end());
  for (const base::Path& store : stores) {
    // One that is not there, and that nothing would open, is left out, so that the spare worker serves.
    std::error_code missing;
    if (!readable.empty() || std::filesystem::exists(store, missing))
      policy.hidden.push_back(std::filesystem::absolute(store));
  }
  return policy;
}

}  // namespace

Finding incomplete_sandbox(const sandbox::Layers& missing) {
  std::vector<std::string> details;
  for (const sandbox::Layer& layer : missing) details.push_back(layer.name + " (" + layer.detail + ")");
  return note(Code::SandboxIncomplete,
              "this machine lacks parts of the sandbox: " + base::join(details, "; "));
}

LoadedCandidate::~LoadedCandidate() { close_log(); }

void LoadedCandidate::close_log() {
  CandidateLog* log = std::exchange(log_, nullptr);
  if (log == nullptr || !place_) return;
  log->had_company = place_->had_company();
  if (!model_) return;
  log->build = worker().build_;
  log->doubt = worker().doubt_;
  log->output = base::printable(worker().link().output(0));
}

void LoadedCandidate::replace(base::Source source, const Progress& progress, CandidateLog* log) {
  source_ = std::move(source);
  log_ = log;
  check_sandbox();
  model_->start_afresh();
  import_candidate(progress);
}

void LoadedCandidate::prepare_spare(WorkerPool& workers, CandidatePool& pool, const device::Specs& device,
                                    const Options& options) {
  // A folder that is opened around a store is opened as it was then, so such a worker cannot wait.
  if (device.id.is_cuda() && options.ranks == 1 && options.allow_read.empty())
    pool.prepare_spare(device, candidate_policy(workers, device, options, {}));
}

void LoadedCandidate::wait_for_place(CandidatePool& pool, const Purpose& purpose) {
  place_ = purpose.beside != nullptr ? purpose.beside->place_
                                     : std::make_shared<device::Places::Place>(
                                           pool.places(reference_.device()), purpose.company, &reference_);
}

void LoadedCandidate::start(WorkerPool& workers, CandidatePool& pool, const Purpose& purpose) {
  const device::Specs& device = reference_.device();
  if (purpose.kind != Purpose::Kind::Verdict && options_.ranks > 1)
    throw base::MachineError("the profiler's tools follow one process, not several ranks");
  const auto new_worker = [&](std::vector<std::string> files) {
    files.insert(files.end(), purpose.readable.begin(), purpose.readable.end());
    const sandbox::Policy policy = candidate_policy(workers, device, options_, std::move(files));
    if (purpose.kind == Purpose::Kind::Verdict) return pool.take(device, policy);
    if (purpose.tool == nullptr) return pool.start(workers.source(), device, policy, false);
    return pool.start(purpose.tool->source(), device, purpose.tool->admit(policy), false);
  };
  // Few problems have files, so the worker starts while a new problem is still loading.
  std::shared_ptr<SandboxedWorker> worker;
  if (!reference_.known_facts() || purpose.kind == Purpose::Kind::Package) worker = new_worker({});
  const auto files = purpose.kind == Purpose::Kind::Package ? protocol::Names{} : reference_.facts().files;
  if (!worker || !files.empty()) worker = new_worker(files);
  model_ = std::make_unique<SandboxedModel>(reference_, std::move(worker));
  check_sandbox();
}

void LoadedCandidate::check_sandbox() const {
  sandbox::Layers missing = worker().started_.layers;
  std::erase_if(missing, [](const sandbox::Layer& layer) { return layer.active; });
  if (log_ != nullptr) log_->missing_layers = missing;
  if (options_.require_sandbox && !missing.empty())
    throw failure(Verdict::InfrastructureError, Code::SandboxIncomplete, incomplete_sandbox(missing).message);
}

void LoadedCandidate::import(const Purpose& purpose) {
  // A package's own checks compile and call the reference too, so they keep the time of trusted code.
  if (purpose.kind == Purpose::Kind::Package)
    return worker().distrust(source_, worker().timeout_ + options_.timeout, purpose.progress);
  worker().load_problem(reference_.setup(), options_.build);
  if (purpose.before_import) purpose.before_import(*this);
  if (purpose.imports) import_candidate(purpose.progress);
}

void LoadedCandidate::import_candidate(const Progress& progress) {
  worker().distrust(source_, options_.timeout, progress);
  worker().ask(protocol::LoadCandidate{source_}, "while importing the candidate");
}

}  // namespace winnow::judge
