#include "judge/workers/size_worker.hpp"

#include <fmt/format.h>

#include "base/errors.hpp"
#include "base/json.hpp"
#include "base/names.hpp"
#include "base/text.hpp"
#include "judge/workers/user_environment.hpp"
#include "judge/workers/worker_pool.hpp"
#include "worker/worker.hpp"

namespace winnow::judge {
namespace {

constexpr double kSurveySeconds = 1800;  // A problem may download weights.

base::UsageError unknown_constant(const base::Source& problem, const std::string& name,
                                  const std::vector<std::string>& known) {
  if (known.empty()) {
    return base::UsageError(
        fmt::format("--set {}: {} assigns no constants at module level", name, problem.name));
  }
  return base::UsageError(fmt::format("--set: {} has no constant '{}'; did you mean '{}'? It has {}",
                                      problem.name, name, base::nearest(name, known),
                                      base::shorten(base::join(known, ", "), 600)));
}

}  // namespace

SizeWorker::SizeWorker(WorkerPool& workers) : workers_(workers) {}
SizeWorker::~SizeWorker() = default;

std::unique_ptr<worker::Worker> SizeWorker::take_worker() {
  {
    const std::lock_guard lock(mutex_);
    if (idle_ && idle_->usable()) return std::move(idle_);
  }
  auto started = std::make_unique<worker::Worker>(workers_.parent());
  const auto reply = started->ask({{"role", "reference"},
                                   {"device", "cpu"},
                                   {"scratch", started->scratch()},
                                   {"environment", user_environment()}},
                                  base::Deadline::after(kSurveySeconds));
  if (!reply) throw base::MachineError("the worker that sizes problems " + reply.error().description);
  return started;
}

std::optional<Json> SizeWorker::ask(const Json& request) {
  auto taken = take_worker();
  auto reply = taken->ask(request, base::Deadline::after(kSurveySeconds));
  if (!reply || reply->body.contains("fault")) return std::nullopt;
  const std::lock_guard lock(mutex_);
  idle_ = std::move(taken);
  return std::move(reply->body);
}

Rewritten SizeWorker::rewrite(const base::Source& problem, const std::vector<std::string>& settings) {
  const auto answer = ask({{"module", "constants"}, {"text", problem.text}, {"set", settings}});
  if (!answer) throw base::MachineError("the worker that reads the problem's constants has ended");
  if (answer->contains("bad_setting"))
    throw base::UsageError("--set: " + answer->at("bad_setting").get<std::string>());
  if (answer->contains("unknown"))
    throw unknown_constant(problem, answer->at("unknown"), answer->at("names"));

  Rewritten result{problem};
  if (answer->contains("unreadable")) return result;
  result.source.text = answer->at("text");
  for (const Json& change : answer->at("changes"))
    result.changes.push_back({change.at("name"), change.at("from"), change.at("to")});
  for (const Json& number : answer->at("numbers"))
    result.numbers.push_back(
        {number.at("name"), base::optional_field<int>(number, "item"), number.at("value")});
  return result;
}

Footprint SizeWorker::footprint(const base::Source& problem, const Options& options) {
  const auto answer = ask({{"module", "footprint"},
                           {"problem", to_json(problem)},
                           {"precision", "default"},
                           {"mode", base::name_of(options.mode)}});
  // A problem that ends its worker will do so again when it is judged, and be blamed there.
  return answer ? footprint_from_json(*answer) : Footprint{.outcome = Footprint::Outcome::Fails};
}

}  // namespace winnow::judge
