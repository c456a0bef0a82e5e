#include "export/inspector.hpp"

namespace winnow::exporting {
namespace {

namespace protocol = judge::protocol;

// The verdict stands, so what fails now fails as a package.
template <typename Stage>
auto refusing_on_faults(const std::string& introduction, const Stage& stage) {
  try {
    return stage();
  } catch (const judge::Failure& failed) {
    if (failed.verdict == judge::Verdict::InfrastructureError ||
        failed.finding.code == judge::Code::OutOfMemory)
      throw;
    throw Refusal{introduction + failed.finding.message};
  }
}

}  // namespace

Inspector::Inspector(std::shared_ptr<judge::WarmProblem> problem, const base::Source& candidate,
                     const judge::Options& options, bool training, base::Path workspace, std::string name)
    : problem_(std::move(problem)),
      candidate_(candidate),
      options_(options),
      plan_(problem_->plan(options, training)),
      workspace_(std::move(workspace)),
      name_(std::move(name)) {}

double Inspector::tolerance() const { return judge::Tolerance(options_).relative(plan_->own.front()); }

protocol::Described Inspector::describe_reference() {
  protocol::DescribeReference request{name_, workspace_ / name_};
  const auto add_runs = [&](const judge::DrawPlan& plan) {
    for (const judge::Expectation& own : plan.own) request.runs.push_back(own.run);
    request.runs.push_back(plan.timed.front().run);
  };
  add_runs(*plan_);
  std::ranges::for_each(plan_->other_shapes, add_runs);
  for (const judge::Expectation& ranged : plan_->ranged) request.runs.push_back(ranged.run);
  return refusing_on_faults("", [&] { return problem_->reference().ask(request); });
}

InspectedCandidate Inspector::inspect_candidate(bool keeps_own_state) {
  const auto watch_builds = [](judge::LoadedCandidate& candidate) {
    candidate.worker().ask(protocol::WatchBuilds{}, "while preparing the export");
  };
  return refusing_on_faults("the kernel fails on the package's test inputs: ", [&] {
    const auto candidate =
        problem_->load(candidate_, options_, {.readable = {workspace_}, .before_import = watch_builds});
    if (keeps_own_state) candidate.model().keep_own_state();
    const auto instance = candidate.model().instance(plan_->instance(0));
    protocol::InspectCandidate request{workspace_ / name_, instance.key};
    for (const judge::Pair& pair : instance.pairing.pairs) request.pairs[pair.reference] = pair.candidate;
    InspectedCandidate inspected{candidate.worker().ask(request, "in a call")};
    for (const auto& [key, library] : inspected.libraries) {
      for (const judge::BuiltExtension& built : candidate.extensions()) {
        if (library == built.library.string()) inspected.extensions.push_back({key, *built.request});
      }
    }
    return inspected;
  });
}

judge::LoadedCandidate Inspector::load_package() {
  return problem_->load(candidate_, options_,
                        {.kind = judge::Purpose::Kind::Package, .readable = {workspace_}});
}

protocol::Tried Inspector::run_check(const judge::LoadedCandidate& package, const char* check,
                                     Weights weights, const std::vector<std::string>& arguments) {
  const protocol::TryPackage request{workspace_, name_, check, base::name_of(weights), arguments};
  return refusing_on_faults("the package fails where there is no winnow: ", [&] {
    return package.worker().ask(request, "in its test", judge::SandboxedWorker::Charge::Alone);
  });
}

std::optional<std::string> Inspector::mismatch(const judge::LoadedCandidate& package, const char* check,
                                               Weights weights) {
  return run_check(package, check, weights).mismatch;
}

protocol::Tried Inspector::run_risky_check(const char* check, Weights weights,
                                           const std::vector<std::string>& arguments) {
  try {
    return run_check(load_package(), check, weights, arguments);
  } catch (const Refusal& refusal) {
    return {refusal.reason, nullptr};
  }
}

Weights Inspector::try_weights() {
  const auto package = load_package();
  const auto passes = [&](Weights weights) {
    return !mismatch(package, "check_cases", weights) && !mismatch(package, "check_other_weights", weights);
  };
  const Weights weights = passes(Weights::Borrowed) ? Weights::Borrowed : Weights::Prepared;
  if (const auto wrong = mismatch(package, "check_operator", weights)) {
    const bool statistics = plan_->weights[0].training && !plan_->inventories[0].state.empty();
    throw Refusal{"the package does not match the reference: " + *wrong,
                  statistics
                      ? "update running statistics as the reference does, or write the kernel for --mode eval"
                      : ""};
  }
  if (weights == Weights::Borrowed) return weights;
  if (const auto wrong = mismatch(package, "check_other_weights", weights)) {
    throw Refusal{"the kernel does not follow a state_dict with other weights: " + *wrong,
                  "keep the reference's parameters under their names, derive anything else in forward, and "
                  "cache it on the module, not in a global"};
  }
  return weights;
}

// A table with other values may well make the reference or the kernel crash.
bool Inspector::follows_buffers(Weights weights) {
  return !run_risky_check("check_other_buffers", weights).mismatch;
}

Wiring Inspector::try_package(bool has_buffers, const std::vector<std::string>& unvaried_inputs) {
  Wiring wiring{.weights = try_weights()};
  wiring.fixed_buffers = has_buffers && !follows_buffers(wiring.weights);
  if (wiring.fixed_buffers && wiring.weights == Weights::Borrowed && follows_buffers(Weights::Prepared))
    wiring = {.weights = Weights::Prepared};
  for (const std::string& input : unvaried_inputs) {
    if (run_risky_check("check_other_input", wiring.weights, {input}).mismatch)
      wiring.fixed_inputs.push_back(input);
  }
  const protocol::Tried inlining = wiring.fixed_buffers
                                       ? protocol::Tried{"each call compares the buffers' values", nullptr}
                                       : run_risky_check("check_inlining", wiring.weights);
  if (!inlining.mismatch) wiring.inlined = inlining.learned;
  wiring.opaque_because = inlining.mismatch.value_or("");
  return wiring;
}

}  // namespace winnow::exporting
