#include "judge/workers/size_worker.hpp"

#include "base/text.hpp"
#include "judge/workers/problem_start.hpp"

namespace winnow::judge {
namespace {

base::UsageError unknown_constant(const std::string& problem, const std::string& name,
                                  const std::vector<std::string>& known) {
  if (known.empty())
    return base::UsageError("--set {}: {} assigns no constants at module level", name, problem);
  return base::UsageError("--set: {} has no constant '{}'; did you mean '{}'? It has {}", problem, name,
                          base::nearest(name, known), base::shorten(base::join(known, ", "), 600));
}

}  // namespace

bool SizeWorker::refresh() {
  const std::lock_guard lock(mutex_);
  if (!files_ || !files_->outdated(base::working_folder())) return false;
  files_.reset();
  idle_.reset();
  return true;
}

std::unique_ptr<WorkerLink> SizeWorker::take_worker(std::shared_ptr<base::WatchedFiles>& files,
                                                    const std::string& text) {
  {
    const std::lock_guard lock(mutex_);
    if (!files_) files_ = std::make_shared<base::WatchedFiles>(base::working_folder());
    files = files_;
    if (idle_ && idle_->usable() && (!workers_.confinement() || idle_text_ == text)) return std::move(idle_);
  }
  auto link = workers_.source().fork(1);
  if (!start_for_problem(workers_, *link, workers_.specs("cpu"),
                         base::Deadline::after(load_seconds(workers_)), files))
    throw base::MachineError("the worker that sizes problems did not start\n" + link->output(0));
  return link;
}

template <typename Request>
std::optional<typename Request::Reply> SizeWorker::try_ask(const Request& request, const std::string& text) {
  std::shared_ptr<base::WatchedFiles> files;
  auto link = take_worker(files, text);
  auto reply = ask(*link, request, base::Deadline::after(load_seconds(workers_)));
  if (!reply) {
    // Sizes that were chosen without an answer would be kept.
    const auto* fault = std::get_if<Fault>(&reply.error().what);
    if (fault != nullptr && fault->stage == Fault::Stage::Worker && fault->kind != Fault::Kind::OutOfMemory)
      throw base::MachineError(fault->message);
    return std::nullopt;
  }
  const std::lock_guard lock(mutex_);
  if (files == files_) {
    idle_ = std::move(link);
    idle_text_ = text;
  }
  return std::move(*reply);
}

protocol::Rewritten SizeWorker::rewrite(const problem::Problem& problem,
                                        const std::vector<std::string>& settings) {
  auto rewritten = try_ask(protocol::RewriteConstants{problem.source.text, settings}, problem.source.text);
  if (!rewritten) throw base::MachineError("the worker that reads the problem's constants has ended");
  if (rewritten->bad_setting) throw base::UsageError("--set: " + *rewritten->bad_setting);
  if (rewritten->unknown) throw unknown_constant(problem.source.name, *rewritten->unknown, rewritten->names);
  return std::move(*rewritten);
}

protocol::Footprint SizeWorker::footprint(const problem::Problem& problem, Mode mode,
                                          const problem::Problem* original) {
  // A problem that ends its worker will do so again when it is judged, and be blamed there.
  return try_ask(protocol::MeasureFootprint{{problem, Precision::AsMade, mode}},
                 (original != nullptr ? *original : problem).source.text)
      .value_or(protocol::Footprint{protocol::Footprint::Outcome::Fails});
}

}  // namespace winnow::judge
