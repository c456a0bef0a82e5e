#include "export/inspector.hpp"

#include <algorithm>

#include "base/names.hpp"

namespace winnow::exporting {
namespace {

constexpr const char* kCandidateModule = "export_candidate";

// The verdict stands, so what fails now fails as a package.
template <typename Stage>
auto refusing_on_faults(const std::string& introduction, const Stage& stage) {
  try {
    return stage();
  } catch (const judge::Failure& failed) {
    if (failed.verdict == judge::Verdict::InfrastructureError) throw;
    throw Refusal{introduction + failed.finding.message};
  } catch (const Json::exception& error) {
    throw Refusal{std::string("the candidate's process sent a malformed answer: ") + error.what()};
  }
}

void list_draws(const judge::DrawPlan& plan, const judge::Tolerance& tolerance, Json& draws) {
  for (const judge::Expectation& own : plan.own)
    draws.push_back(judge::ReferenceWorker::request("", own, tolerance));
  draws.push_back(judge::ReferenceWorker::request("", plan.timed.front(), tolerance));
}

}  // namespace

Surveyor::Surveyor(judge::Judge& judge, const base::Source& problem, judge::Options options, bool training,
                   base::Path workspace, std::string name)
    : workers_(judge.workers()),
      options_(std::move(options)),
      session_(judge.sessions().open(problem, options_)),
      plan_(session_->plan(options_, training)),
      workspace_(std::move(workspace)),
      name_(std::move(name)) {}

double Surveyor::tolerance() const { return judge::Tolerance(options_).relative(plan_->own.front()); }

Json Surveyor::describe_reference() {
  const judge::Tolerance tolerance(options_);
  Json draws = Json::array();
  list_draws(*plan_, tolerance, draws);
  for (const judge::DrawPlan& other : plan_->other_shapes) list_draws(other, tolerance, draws);
  return refusing_on_faults("", [&] {
    return session_->reference().ask({{"module", "export_reference"},
                                      {"op", "describe"},
                                      {"name", name_},
                                      {"folder", workspace_ / name_},
                                      {"draws", draws}});
  });
}

std::unique_ptr<judge::SandboxedWorker> Surveyor::start_runner(judge::Options options) {
  options.allow_read.push_back(workspace_);
  return std::make_unique<judge::SandboxedWorker>(workers_, workers_.parent(), device(),
                                                  workers_.policy(device(), options), false);
}

CandidateSurvey Surveyor::survey_candidate(const base::Source& candidate) {
  judge::SandboxedModel station(session_->reference(), start_runner(session_->with_problem_files(options_)));
  judge::SandboxedWorker& runner = station.runner();
  return refusing_on_faults("the kernel fails on the package's test inputs: ", [&] {
    runner.load_problem(problem(), options_);
    runner.ask({{"module", kCandidateModule}, {"op", "watch_builds"}}, "while preparing the export");
    runner.load_candidate(candidate, {});
    const judge::SandboxedModel::Instance instance = station.instance(*plan_, 0);
    Json pairs = Json::object();
    for (const judge::Pair& pair : instance.pairing.pairs) pairs[pair.reference] = pair.candidate;
    const Json request{{"module", kCandidateModule},
                       {"op", "survey"},
                       {"folder", workspace_ / name_},
                       {"instance", instance.key},
                       {"pairs", pairs}};
    const Json answer = runner.ask(request, "in a call").body;

    CandidateSurvey survey{answer.at("links"), answer.at("modes"), answer.at("reuses_outputs")};
    for (const auto& [key, library] : answer.at("libraries").items()) {
      for (const judge::BuiltExtension& built : runner.extensions()) {
        if (library == built.library.string()) survey.extensions.push_back({key, *built.request});
      }
    }
    return survey;
  });
}

std::optional<std::string> Surveyor::mismatch(judge::SandboxedWorker& runner, const char* check,
                                              Weights weights) {
  const Json request{{"module", kCandidateModule},
                     {"op", "try_package"},
                     {"folder", workspace_},
                     {"name", name_},
                     {"check", check},
                     {"weights", base::name_of(weights)}};
  return refusing_on_faults("the package fails where there is no winnow: ", [&] {
    return base::optional_field<std::string>(runner.ask(request, "in its test").body, "mismatch");
  });
}

Weights Surveyor::try_weights() {
  const auto runner = start_runner(options_);
  const auto passes = [&](Weights weights) {
    return !mismatch(*runner, "check_cases", weights) && !mismatch(*runner, "check_other_weights", weights);
  };
  const Weights weights = passes(Weights::Borrowed) ? Weights::Borrowed : Weights::Prepared;
  if (const auto wrong = mismatch(*runner, "check_operator", weights)) {
    const bool statistics = plan_->weights[0].training && !plan_->inventories[0].state.empty();
    throw Refusal{"the package does not match the reference: " + *wrong,
                  statistics
                      ? "update running statistics as the reference does, or write the kernel for --mode eval"
                      : ""};
  }
  if (weights == Weights::Borrowed) return weights;
  if (const auto wrong = mismatch(*runner, "check_other_weights", weights)) {
    throw Refusal{"the kernel does not follow a state_dict with other weights: " + *wrong,
                  "keep the reference's parameters under their names, and derive anything else in forward"};
  }
  return weights;
}

// In a worker of its own, since a table with other values may well make the reference or the kernel crash.
bool Surveyor::follows_buffers(Weights weights) {
  try {
    const auto runner = start_runner(options_);
    return !mismatch(*runner, "check_other_buffers", weights) &&
           !mismatch(*runner, "check_other_weights", weights);
  } catch (const Refusal&) {
    return false;
  }
}

Wiring Surveyor::try_package(bool has_buffers) {
  const Weights weights = try_weights();
  if (!has_buffers || follows_buffers(weights)) return {weights, false};
  if (weights == Weights::Borrowed && follows_buffers(Weights::Prepared)) return {Weights::Prepared, false};
  return {weights, true};
}

}  // namespace winnow::exporting
