#include "service/guides.hpp"

#include <fmt/core.h>

#include "base/errors.hpp"
#include "base/names.hpp"
#include "base/text.hpp"
#include "profile/language.hpp"

namespace winnow::service {
namespace {

std::string shipped_text(const base::Path& file) {
  const auto text = base::try_read_file(file);
  if (!text) throw base::MachineError(file.string() + " cannot be read; install winnow again");
  return *text;
}

std::vector<std::string> topics_in(const base::Path& folder) {
  std::vector<std::string> topics;
  std::error_code unreadable;
  for (const auto& entry : std::filesystem::directory_iterator(folder, unreadable)) {
    if (std::filesystem::exists(entry.path() / "guide.md", unreadable))
      topics.push_back(entry.path().filename());
  }
  if (topics.empty()) throw base::MachineError(folder.string() + " holds no guide; install winnow again");
  std::ranges::sort(topics);
  return topics;
}

ToolResult list_of(const base::Path& folder, const std::vector<std::string>& topics) {
  ToolResult list;
  for (const std::string& topic : topics) {
    const std::string text = shipped_text(folder / topic / "guide.md");
    const std::string title(base::trim(text.substr(1, text.find('\n'))));
    list.text += fmt::format("{:<11} {}\n", topic, title);
    list.result["guides"].push_back({{"topic", topic}, {"title", title}});
  }
  return list;
}

ToolResult whole_guide(const base::Path& folder, const std::vector<std::string>& languages) {
  const std::string advice = shipped_text(folder / "guide.md"), problem = shipped_text(folder / "problem.py");
  ToolResult guide{.text = fmt::format("{}\n## The example's problem\n\n```python\n{}```\n", advice, problem),
                   .result = {{"topic", folder.filename()}, {"guide", advice}, {"problem", problem}}};
  for (const std::string& language : languages) {
    const std::string kernel = shipped_text(folder / fmt::format("in_{}.py", language));
    guide.text += fmt::format("\n## Its kernel: {}\n\n```python\n{}```\n", language, kernel);
    guide.result["kernels"][language] = kernel;
  }
  return guide;
}

}  // namespace

ToolResult guide_result(const base::Installation& installation, const std::string& topic,
                        const std::string& language) {
  const base::Path folder = installation.package / "guides";
  const std::vector<std::string> topics = topics_in(folder), languages = base::all_names<profile::Language>();
  if (!language.empty() && std::ranges::count(languages, language) == 0) {
    return {ToolStatus::BadCall, fmt::format("the guides have kernels in {}, not in '{}'",
                                             base::join(languages, " and "), base::shorten(language, 100))};
  }
  if (topic.empty()) return list_of(folder, topics);
  if (std::ranges::count(topics, topic) == 0) {
    return {ToolStatus::BadCall, fmt::format("there is no guide '{}'; the topics are {}",
                                             base::shorten(topic, 100), base::join(topics, ", "))};
  }
  return whole_guide(folder / topic, language.empty() ? languages : std::vector{language});
}

}  // namespace winnow::service
