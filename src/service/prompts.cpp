#include "service/prompts.hpp"

#include <map>
#include <mustache.hpp>

#include "base/errors.hpp"
#include "base/json.hpp"
#include "base/source_text.hpp"
#include "base/text.hpp"
#include "base/words.hpp"

// CMakeLists.txt embeds all files of prompts/.
// clang-format off
#define WINNOW_PROMPTS(X) \
  X(system) X(task) X(convention) X(feedback) X(digest) X(attempt) X(directions) X(plan) X(workspace) X(skill) \
  X(backend_cuda) X(backend_cpp) X(backend_triton) X(backend_cupy) X(backend_cute) X(backend_tilelang)
// clang-format on

namespace winnow::embedded {
#define WINNOW_DECLARE_PROMPT(name) std::string_view prompt_##name();
WINNOW_PROMPTS(WINNOW_DECLARE_PROMPT)
#undef WINNOW_DECLARE_PROMPT
}  // namespace winnow::embedded

namespace winnow::service {
namespace {

namespace mustache = kainjow::mustache;

const std::map<std::string, std::string_view>& built_in_prompts() {
#define WINNOW_NAME_PROMPT(name) {#name, embedded::prompt_##name()},
  static const std::map<std::string, std::string_view> kPrompts{WINNOW_PROMPTS(WINNOW_NAME_PROMPT)};
#undef WINNOW_NAME_PROMPT
  return kPrompts;
}

// A line that holds only a section's tag leaves no line behind, says the specification, but not this library.
// And it would drop a blank line that such a tag has joined, so that one becomes a variable.
std::string without_tag_lines(std::string_view text) {
  std::string joined;
  bool after_tag = false;
  for (const std::string_view line : base::split(text, '\n')) {
    const bool is_a_tag =
        base::starts_with_any(line, {"{{#", "{{^", "{{/"}) && line.find("}}") + 2 == line.size();
    if (after_tag && line.empty()) {
      joined += "{{blank_line}}";
    } else {
      joined.append(line).append(is_a_tag ? "" : "\n");
    }
    after_tag = is_a_tag;
  }
  return joined;
}

// Mustache itself takes an unknown variable for an empty one. This looks into hidden sections as well, so
// that a mistake shows before the run and not at the turn that first needs the section.
void check_variables(const std::string& name, const std::string& text, const Json& variables) {
  mustache::context<std::string> no_data;
  mustache::context_internal<std::string> context(no_data);
  mustache::component<std::string> root;
  std::string error;
  const mustache::parser<std::string> parser(text, context, root, error);
  if (!error.empty()) throw base::UsageError("the prompt {}.md is malformed: {}", name, error);

  root.walk_children([&](mustache::component<std::string>& part) {
    using Tag = mustache::tag_type;
    const Tag type = part.tag.type;
    if (type != Tag::text && type != Tag::comment && type != Tag::set_delimiter &&
        (type == Tag::partial || !variables.contains(part.tag.name))) {
      std::vector<std::string> known;
      for (const auto& variable : variables.items()) known.push_back(variable.key());
      throw base::UsageError("the prompt {}.md uses '{}', but its variables are: {}", name, part.tag.name,
                             base::join(known, ", "));
    }
    return mustache::component<std::string>::walk_control::walk;
  });
}

}  // namespace

Prompts::Prompts(base::Path folder) : folder_(std::move(folder)) {
  if (!folder_.empty() && !std::filesystem::is_directory(folder_)) {
    throw base::UsageError("--prompts: " + folder_.string() + " is not a folder");
  }
}

std::string Prompts::template_text(const std::string& name) const {
  const base::Path file = folder_ / (name + ".md");
  if (!folder_.empty() && std::filesystem::exists(file)) {
    return base::decode_text(file.string(), base::read_user_file(file, base::kMaxSourceBytes));
  }
  const auto found = built_in_prompts().find(name);
  if (found == built_in_prompts().end()) {
    throw base::UsageError(
        "there is no prompt {}.md; the backends are cuda, cpp, triton, cupy, cute, tilelang, and "
        "any whose prompt is in --prompts",
        name);
  }
  return std::string(found->second);
}

std::string Prompts::render(const std::string& name, const Json& variables) const {
  const std::string text = template_text(name);
  check_variables(name, text, variables);
  mustache::data data("blank_line", "\n");
  for (const auto& variable : variables.items()) {
    const Json& value = variable.value();
    const std::string shown = value.is_string() ? value.get<std::string>() : value.dump();
    const bool absent = value.is_null() || value == false || shown.empty();
    data.set(variable.key(), absent ? mustache::data(false) : mustache::data(shown));
  }
  mustache::mustache parsed(without_tag_lines(text));
  parsed.set_custom_escape([](const std::string& value) { return value; });
  return std::string(base::trim(parsed.render(data)));
}

}  // namespace winnow::service
