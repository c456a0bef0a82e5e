#include "service/task.hpp"

#include <fmt/core.h>

#include "base/names.hpp"
#include "base/text.hpp"
#include "base/words.hpp"
#include "llm/members.hpp"
#include "service/catalogue.hpp"
#include "service/suite_prompt.hpp"

namespace winnow::service {
namespace {

std::string bullet_list(const Json::array_t& items) {
  std::vector<std::string> lines;
  for (const Json& item : items) lines.push_back("- " + item.get<std::string>());
  return base::join(lines, "\n");
}

std::string baseline_in_words(const judge::Options& options, const std::string& reference) {
  if (options.has_baseline_file()) return "the kernel " + base::Path(options.baseline).filename().string();
  if (options.baseline == "both")
    return fmt::format("the faster of `{}` in eager PyTorch and under `torch.compile`", reference);
  return fmt::format("`{}` {}", reference,
                     options.baseline == "compile" ? "under `torch.compile`" : "in eager PyTorch");
}

Json rules_of_the_verdict(const judge::Options& options, const Json& facts) {
  const std::string mode = llm::text_member(facts, "mode");
  const Json::array_t& input_sets = llm::list_member(facts, "input_sets");
  return {
      {"precision", options.precision == judge::Precision::AsMade ? "" : base::name_of(options.precision)},
      {"require_kernel", options.require_kernel},
      {"varied_draws", options.draws == judge::Draws::All},
      {"strict", options.strict},
      {"cold_cache", !options.warm_cache},
      {"robust", options.robust},
      {"backward", options.backward},
      {"eval_mode", mode == "eval"},
      {"train_mode", mode == "train"},
      {"checks_buffers", llm::member(facts, "checks_buffers")},
      {"weighted", llm::member(facts, "weighted")},
      {"ranged", llm::member(facts, "ranged")},
      {"ranks", options.ranks > 1 ? Json(options.ranks) : Json()},
      {"vary_shapes", options.vary_shapes},
      {"sizes", llm::text_member(facts, "sizes")},
      {"input_sets", input_sets.size() > 1 ? bullet_list(input_sets) : ""}};
}

// "90a" for "Hopper (sm_90)". Earlier GPUs have no instructions that are theirs alone.
std::string specific_target(const std::string& architecture) {
  constexpr int kHopper = 90;
  const std::size_t at = architecture.find("sm_");
  const int number = at == std::string::npos ? 0 : base::leading_number(architecture.substr(at + 3));
  return number >= kHopper ? fmt::format("{}a", number) : "";
}

bool is_on_gpu(const Json& facts) { return llm::text_member(facts, "device").starts_with("cuda"); }

}  // namespace

std::string backend_for(const std::string& chosen, const Json& facts) {
  return !chosen.empty() ? chosen : is_on_gpu(facts) ? "cuda" : "cpp";
}

Json task_variables(const problem::Problem& problem, const judge::Options& options, const Json& facts) {
  const std::string resized = llm::text_member(facts, "resized_source");
  const base::Source judged{problem.source.name, resized.empty() ? problem.source.text : resized};
  const std::string inputs = bullet_list(llm::list_member(facts, "inputs"));
  Json variables{{"problem", base::Path(problem.source.name).stem().string()},
                 {"reference", base::trim(problem::reference_in(judged.text))},
                 {"function", problem.entry.are_functions() ? problem.entry.candidate : ""},
                 {"gpu", is_on_gpu(facts)},
                 {"device_name", llm::member(facts, "device_name")},
                 {"architecture", llm::member(facts, "architecture")},
                 {"specific_target", specific_target(llm::text_member(facts, "architecture"))},
                 {"inputs", inputs},
                 {"sizes_vary", base::contains(inputs, "..")},
                 {"has_integers", base::contains(inputs, "int")},
                 {"outputs", bullet_list(llm::list_member(facts, "outputs"))},
                 {"timed_inputs", llm::member(facts, "timed_inputs")},
                 {"baseline", baseline_in_words(options, problem.entry.reference)},
                 {"single_turn", true},
                 {"max_turns", nullptr},
                 {"max_tool_calls", nullptr},
                 {"auto_submit", false},
                 {"resubmit", true},
                 {"start_from", ""}};
  variables.update(rules_of_the_verdict(options, facts));
  variables.update(suite_variables(problem::task_in(judged)));
  for (const ToolDefinition& tool : catalogue()) variables[tool.name] = true;
  return variables;
}

std::string render_task(const Prompts& prompts, const std::string& backend, Json& variables) {
  variables["backend"] =
      with_function(prompts.render("backend_" + backend, variables), variables.value("function", ""));
  variables["convention"] =
      variables.value("function", "").empty() ? "" : prompts.render("convention", variables);
  return prompts.render("task", variables);
}

}  // namespace winnow::service
