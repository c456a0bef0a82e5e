#include "problem/suite_task.hpp"

#include "base/json_fields.hpp"
#include "base/text.hpp"
#include "base/words.hpp"
#include "problem/last_line.hpp"

namespace winnow::problem {
namespace {

constexpr std::string_view kTaskName = "WINNOW_TASK";

struct Extremes {
  const Workload* smallest;
  const Workload* largest;
};

bool is_chosen(const Workload& workload, std::string_view choice, const Extremes& extremes) {
  if (choice == "smallest") return &workload == extremes.smallest;
  if (choice == "largest") return &workload == extremes.largest;
  if (choice == "tests" || choice == "benchmarks") return workload.timed == (choice == "benchmarks");
  if (base::contains(choice, "=")) return std::ranges::count(base::split(workload.label, ' '), choice) > 0;
  // Eight digits are the start of a uuid.
  constexpr std::size_t kLongestNumber = 4;
  const auto number = [](std::string_view text) {
    return text.size() <= kLongestNumber ? base::parse_number<int>(text) : std::nullopt;
  };
  const std::size_t dash = choice.find('-');
  const auto first = number(choice.substr(0, dash));
  const auto last = dash == std::string_view::npos ? first : number(choice.substr(dash + 1));
  if (first && last) return *first <= workload.number && workload.number <= *last;
  const bool is_numbered = base::contains(workload.id, ".");  // "test.1" is not the start of "test.12".
  return is_numbered ? workload.id == choice : !choice.empty() && workload.id.starts_with(choice);
}

}  // namespace

Problem problem_with(std::string name, std::string_view reference, const SuiteTask& task) {
  if (task.workloads.empty()) throw base::UsageError("{} has no workload", name);
  if (task.workloads.size() > kMaxWorkloads)
    throw base::UsageError("{} has more than the limit of {} workloads", name, kMaxWorkloads);
  std::string text = with_last_line(reference, kTaskName, base::json_of(task));
  if (text.size() > base::kMaxSourceBytes) {
    throw base::UsageError("{} and its workloads are larger than the limit of {}", name,
                           base::format_bytes(base::kMaxSourceBytes));
  }
  const bool is_definition = task.suite != SuiteKind::GpuMode;
  return {{std::move(name), std::move(text)},
          {.reference = is_definition ? "run" : "ref_kernel",
           .init_inputs = "",
           .inputs = is_definition ? task.custom_inputs : "generate_input",
           .candidate = is_definition ? "run" : "custom_kernel",
           .suite = task.suite,
           .task = task.name}};
}

std::optional<SuiteTask> task_in(const base::Source& problem) {
  const auto json = last_line_of(problem.text, kTaskName);
  if (!json) return std::nullopt;
  try {
    return base::from_json<SuiteTask>(*json, base::Reading::Record, kTaskName);
  } catch (const base::FieldError& error) {
    throw base::UsageError("{}: {}", problem.name, error.what());
  }
}

std::string_view reference_in(std::string_view text) { return before_last_line(text, kTaskName); }

void choose_workloads(SuiteTask& task, const std::vector<std::string>& choices) {
  const std::vector<Workload>& all = task.workloads;
  const Extremes extremes{std::to_address(std::ranges::min_element(all, {}, &Workload::size)),
                          std::to_address(std::ranges::max_element(all, {}, &Workload::size))};
  std::vector<bool> chosen(all.size());
  for (const std::string& list : choices) {
    for (const std::string_view item : base::split(list, ',')) {
      const std::string_view choice = base::trim(item);
      bool names_any = false;
      for (std::size_t i = 0; i < all.size(); ++i) {
        if (is_chosen(all[i], choice, extremes)) chosen[i] = names_any = true;
      }
      if (names_any) continue;
      throw base::UsageError(
          "--workloads: '{}' names none of the {} workloads of {}. Give numbers such as 1 or 2-5, a value "
          "such as {}, the start of an id, smallest or largest",
          base::shorten(choice, 100), all.size(), task.name, base::split(all.front().label, ' ').front());
    }
  }
  std::vector<Workload> kept;
  for (std::size_t i = 0; i < all.size(); ++i) {
    if (chosen[i]) kept.push_back(all[i]);
  }
  if (!kept.front().timed) {
    for (Workload& test : kept) test.timed = true;
  }
  task.workloads = std::move(kept);
}

}  // namespace winnow::problem
