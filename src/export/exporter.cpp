#include "export/exporter.hpp"

#include <fmt/core.h>

#include "base/cancel.hpp"
#include "base/hash.hpp"
#include "base/names.hpp"
#include "base/text.hpp"
#include "base/words.hpp"
#include "export/guards.hpp"
#include "export/libraries.hpp"
#include "export/package.hpp"
#include "export/suite_files.hpp"
#include "export/targets.hpp"

namespace winnow::exporting {
namespace {

// The package's checks compare norms with the reference at its own precision, and look for errors of wiring.
constexpr double kWiringTolerance = 10;
constexpr double kWidestWiringTolerance = 0.05;
constexpr std::size_t kMostDataBytes = std::size_t{1} << 30;

void validate_format(const Order& order) {
  using problem::SuiteKind;
  const SuiteKind own = order.problem.entry.suite;
  const SuiteKind format = order.format.value_or(own);
  // The two dialects of a definition take the same kernels.
  const auto family = [](SuiteKind kind) { return kind == SuiteKind::Sol ? SuiteKind::FlashInfer : kind; };
  if (family(format) != family(own)) {
    throw base::UsageError("--format: a kernel for {} can be written only as {}", order.problem.source.name,
                           own == SuiteKind::None      ? "a package"
                           : own == SuiteKind::GpuMode ? base::name_of(own)
                                                       : "sol-execbench or flashinfer");
  }
  if (own == SuiteKind::None) return validate_package_name(order.name);
  if (order.name.empty() || order.author.empty())
    throw base::UsageError("--name and --author must not be empty");
  if (!order.architectures.empty())
    throw base::UsageError("--arch is for packages: a suite builds its solutions itself");
}

void validate_order(const Order& order) {
  judge::validate(order.options);
  validate_format(order);
  if (order.options.ranks > 1) throw base::UsageError("a kernel for several ranks cannot be exported");
  if (!order.architectures.empty() && !device::resolve_device(order.options.device).is_cuda()) {
    throw base::UsageError(
        "--arch names GPUs, but the device is the CPU. A kernel is judged before it is exported, so run this "
        "on a machine with a GPU.");
  }
}

std::string as_shell_word(const std::string& text) {
  if (text.find_first_of(" \t\n!\"#$&'()*;<>?[\\]^`{|}~") == std::string::npos) return text;
  return "'" + base::replace_all(text, "'", "'\\''") + "'";
}

class Assembly {
 public:
  Assembly(judge::Judge& judge, const Order& order, const judge::Evaluation& evaluation)
      : judge_(judge),
        order_(order),
        evaluation_(evaluation),
        inspector_(judge.open(order.problem, order.options), order.candidate, order.options,
                   evaluation.mode == "train", workspace_.path(), order.name),
        architectures_(order.architectures) {
    const auto& gpu = inspector_.device().gpu;
    architectures_.insert(gpu ? gpu->major * 10 + gpu->minor : 0);
  }

  void describe_reference() {
    std::filesystem::create_directory(workspace_.path() / order_.name);
    const auto described = inspector_.describe_reference();
    features_ = described.processor_features;
    std::vector<std::string> architectures;
    for (const int architecture : architectures_) architectures.push_back(architecture_name(architecture));
    contract_ = {{"name", order_.name},
                 {"digest", ""},
                 {"device_type", inspector_.device().gpu ? "cuda" : "cpu"},
                 {"architectures", architectures},
                 {"mode", evaluation_.mode},
                 {"backward", order_.options.backward},
                 {"tolerance", tolerance()}};
    contract_.update(described.facts);
    add("_verified.py", contract_.at("source"));
    contract_.erase("source");
    add("_problem.py", inspector_.problem().text);
    add("_candidate.py", order_.candidate.text);
    add("tensors.zip", base::read_user_file(workspace_.path() / order_.name / "tensors.zip", kMostDataBytes));
    for (const std::string& name : described.data_files) {
      if (!stays_inside(name))
        throw Refusal{"DATA_FILES names " + name + ", which is outside the problem's folder"};
      add(name, base::read_user_file(base::Path(inspector_.problem().folder) / name, kMostDataBytes));
    }
    write_files(workspace_.path(), {{order_.name + "/contract.json", base::dump_json(contract_)}});
  }

  void compile_candidate() {
    const InspectedCandidate found =
        inspector_.inspect_candidate(judge::has_code(evaluation_.findings, judge::Code::OwnState));
    Libraries libraries =
        build_libraries(judge_, found.extensions, order_.candidate, architectures_, order_.options.build);
    for (auto& [name, content] : libraries.files) add(name, std::move(content));
    contract_.update({{"links", base::json_of(found.links)},
                      {"candidate_modes", found.modes},
                      {"handed_over", found.handed_over},
                      {"hazards", Json::array()},
                      {"weights", base::name_of(Weights::Borrowed)},
                      {"fixed_buffers", false},
                      {"fixed_inputs", Json::array()},
                      {"inlined", nullptr},
                      {"opaque_because", ""},
                      {"extensions", libraries.entries},
                      {"processor_features", needed_features(libraries.flags, features_)}});
    for (const judge::Finding& hazard : evaluation_.hazards.value()) add_hazard(contract_, hazard.code);
    // The judge tries this on one shape, and the inspector on all.
    if (found.reuses_outputs) add_hazard(contract_, judge::Code::ResultOverwritten);
    base::LabelledHash hash;
    hash.add("contract", base::dump_json(contract_));
    for (const auto& [name, content] : files_) hash.add(name, base::sha256_hex(content));
    contract_["digest"] = hash.hex().substr(0, 12);
  }

  void try_out() {
    write_files(workspace_.path(), files());
    const Wiring wiring =
        inspector_.try_package(!buffer_names(contract_).empty(), contract_.at("unvaried_inputs"));
    contract_["weights"] = base::name_of(wiring.weights);
    // The judge cannot see this of a kernel that keeps nothing but what it has derived.
    if (wiring.weights != Weights::Borrowed) add_hazard(contract_, judge::Code::StaleWeights);
    contract_.update({{"fixed_buffers", wiring.fixed_buffers},
                      {"fixed_inputs", wiring.fixed_inputs},
                      {"inlined", wiring.inlined},
                      {"opaque_because", base::shorten(wiring.opaque_because, 300)}});
  }

  Files files() const {
    Files all = package_files(judge_.installation(), contract_, evaluation_);
    all.insert(files_.begin(), files_.end());
    return all;
  }

  Package summary(const Files& written) const {
    Package package{.name = order_.name,
                    .folder = order_.folder,
                    .architectures = contract_.at("architectures"),
                    .terms = terms_of(contract_),
                    .weights = contract_.at("weights"),
                    .guards = guards_of(contract_),
                    .captured = !contract_.at("captured").is_null(),
                    .opaque_because = contract_.at("opaque_because")};
    for (const Json& verified : contract_.at("cases")) package.shapes.push_back(verified.at("text"));
    for (const auto& [name, content] : written) package.bytes += content.size();
    return package;
  }

 private:
  void add(const std::string& name, std::string content) {
    files_[(base::Path(order_.name) / name).lexically_normal()] = std::move(content);
  }

  double tolerance() const {
    const double judged = inspector_.tolerance();
    return std::max(judged, std::min(kWiringTolerance * judged, kWidestWiringTolerance));
  }

  judge::Judge& judge_;
  const Order& order_;
  const judge::Evaluation& evaluation_;
  base::TempDir workspace_{"winnow-export"};
  Inspector inspector_;
  std::set<int> architectures_;
  std::vector<std::string> features_;
  Json contract_;
  Files files_;
};

Package assemble(judge::Judge& judge, const Order& order, const judge::Evaluation& evaluation,
                 const Destination& destination, const judge::Progress& progress) {
  Assembly assembly(judge, order, evaluation);
  assembly.describe_reference();
  if (progress) progress("compiling the package");
  assembly.compile_candidate();
  if (progress) progress("testing the package");
  assembly.try_out();
  base::throw_if_cancelled();
  const Files files = assembly.files();
  destination.commit(files);
  return assembly.summary(files);
}

void refuse(judge::Evaluation& evaluation, const Refusal& refusal) {
  evaluation.findings.insert(
      evaluation.findings.begin(),
      judge::failure(judge::Verdict::Correct, judge::Code::NotExportable, refusal.reason, refusal.remedy)
          .finding);
}

bool draws_other_numbers(const judge::Evaluation& evaluation) {
  return judge::has_code(evaluation.findings, judge::Code::RandomReference);
}

// A package is checked against the reference's very numbers, and stands in for it call by call. So a kernel
// with random numbers of its own, such as a fused dropout, serves only in a mode that draws none. Sets that
// in `order`.
judge::Evaluation evaluate_for_export(judge::Judge& judge, Order& order, const judge::Progress& progress) {
  order.options.warn_of = judge::Hazards::All;
  judge::Evaluation first = judge.evaluate(order.problem, order.candidate, order.options, progress);
  if (!draws_other_numbers(first)) return first;
  std::string reason = fmt::format(
      "in {} mode the kernel draws other random numbers than the reference, so a package could not be "
      "checked",
      first.mode);
  if (order.options.mode == judge::Mode::Auto && first.mode != "eval") {
    order.options.mode = judge::Mode::Eval;
    judge::Evaluation second = judge.evaluate(order.problem, order.candidate, order.options, progress);
    if (second.verdict == judge::Verdict::InfrastructureError) return second;
    if (second.correct() && !draws_other_numbers(second)) {
      second.findings.push_back(
          {.code = judge::Code::EvalMode,
           .severity = judge::Severity::Note,
           .message =
               fmt::format("in train mode the kernel draws other random numbers than the reference, and is "
                           "judged {}. So it is exported for eval mode alone",
                           base::name_of(first.verdict))});
      return second;
    }
    reason += draws_other_numbers(second) ? ", and so it does in eval mode"
                                          : ", and in eval mode it fails: " + second.findings.at(0).message;
  }
  if (first.correct())
    refuse(first,
           {reason, "draw the reference's numbers through PyTorch, or export for a mode that draws none"});
  return first;
}

}  // namespace

int Outcome::exit_status() const {
  return has_written() || !evaluation.correct() ? judge::exit_status(evaluation.verdict) : 1;
}

std::string default_name(const problem::Problem& problem) {
  if (problem.entry.are_functions()) return problem.entry.task + "_winnow";
  return default_package_name(base::Path(problem.source.name).stem());
}

Outcome export_kernel(const base::Installation& installation, const judge::JudgeSettings& settings,
                      Order order, const judge::Progress& progress) {
  validate_order(order);
  const Destination destination(order.folder);
  judge::Judge judge(installation, settings);
  if (order.problem.entry.are_functions()) return export_for_suite(judge, order, destination, progress);
  Outcome outcome{evaluate_for_export(judge, order, progress)};
  if (!outcome.evaluation.correct() || draws_other_numbers(outcome.evaluation)) return outcome;
  try {
    const auto failed = judge::failure_of(
        [&] { outcome.package = assemble(judge, order, outcome.evaluation, destination, progress); });
    if (failed) throw base::MachineError(failed->finding.message);
  } catch (const Refusal& refusal) {
    refuse(outcome.evaluation, refusal);
  }
  return outcome;
}

Json to_json(const Outcome& outcome) {
  Json json = judge::to_json(outcome.evaluation);
  json["package"] = nullptr;
  json["suite_files"] = base::json_of(outcome.suite_files);
  if (const auto& package = outcome.package) {
    json["package"] = {{"name", package->name},
                       {"folder", std::filesystem::absolute(package->folder).lexically_normal()},
                       {"architectures", package->architectures},
                       {"shapes", package->shapes},
                       {"weights", package->weights},
                       {"guards", package->guards},
                       {"inlined", package->opaque_because.empty()},
                       {"bytes", package->bytes}};
  }
  return json;
}

std::string render(const Outcome& outcome) {
  std::string verdict = judge::render(outcome.evaluation);
  if (const auto& made = outcome.suite_files) {
    for (const std::string& remark : made->remarks) verdict += "\n" + remark;
    return verdict + fmt::format("\nExported {} for {} to {}.\n", base::join(made->files, " and "),
                                 made->format, made->folder.string());
  }
  if (!outcome.package) return verdict + "\nNothing was exported.\n";
  const Package& package = *outcome.package;
  if (!package.guards.empty())
    verdict += fmt::format("\nHazards, and what the package does:\n  {}\n",
                           base::join(guard_lines(package.guards), "\n  "));
  if (package.guards.contains(base::name_of(judge::Code::StaleWeights))) {
    verdict += fmt::format(
        "Comparing the weights takes time and memory. If they stay as they are, call "
        "{}.watch_weights(False).\n",
        package.name);
  }
  if (!package.opaque_because.empty())
    verdict += "\nUnder torch.compile, each call will run the kernel's Python: " +
               base::printable(package.opaque_because) + '\n';
  // pip would look a bare name up in its index.
  const base::Path folder =
      package.folder.is_absolute() ? package.folder : "." / package.folder.lexically_normal();
  return verdict +
         fmt::format(
             "\nExported {0} ({1}). The kernel runs\n  {2}\nand any other call goes to the reference.\n\n"
             "  pip install {3}\n  {0}.swap(model{4})\n",
             package.name, base::format_bytes(static_cast<double>(package.bytes)),
             base::join(package.terms, "\n  "), as_shell_word(folder.string()),
             package.captured ? "" : ", \"submodule\"");
}

}  // namespace winnow::exporting
