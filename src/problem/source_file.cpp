#include "problem/source_file.hpp"

#include "base/errors.hpp"
#include "base/text.hpp"
#include "problem/solution.hpp"

namespace winnow::problem {
namespace {

using namespace std::string_view_literals;

// The last fenced block that defines a model. A file with a model's class outside any fence is plain Python:
// its fences, if any, are in strings.
std::optional<std::string> fenced_model(std::string_view text, const EntryPoints& entry) {
  const auto starts_new = [&](std::string_view line) { return starts_candidate(line, entry); };
  const auto starts_model = [&, reference_class = "class " + entry.reference](std::string_view line) {
    return line.starts_with(reference_class) || starts_new(line);
  };
  std::optional<std::string> chosen;
  std::optional<std::string> block;
  bool defines_model = false;
  bool chosen_is_new = false;
  std::size_t line_number = 0;
  std::size_t block_start = 0;
  std::size_t chosen_start = 0;
  std::size_t margin = 0;  // Of the open block, as in an item of a list.
  const auto close_block = [&] {
    const bool is_new = std::ranges::any_of(base::split(*block, '\n'), starts_new);
    if (defines_model && (is_new || !chosen_is_new)) {
      chosen = *block;
      chosen_start = block_start;
      chosen_is_new = is_new;
    }
    block.reset();
    defines_model = false;
  };
  for (std::string_view line : base::split(text, '\n')) {
    ++line_number;
    const std::size_t spaces = std::min(line.find_first_not_of(' '), line.size());
    if (block && spaces < margin && spaces < line.size()) close_block();
    if (!block) margin = line.substr(spaces).starts_with("```") ? spaces : 0;
    line.remove_prefix(std::min(margin, line.size()));
    if (line.starts_with("```")) {
      if (block) {
        close_block();
      } else {
        block = "\n";
        block_start = line_number;
      }
    } else if (block) {
      defines_model = defines_model || starts_model(line);
      block->append(line).push_back('\n');
    } else if (starts_model(line)) {
      return std::nullopt;
    }
  }
  if (block) close_block();
  if (chosen) chosen->insert(0, chosen_start - 1, '\n');
  return chosen;
}

// A reasoning model's drafts stand before `</think>`, often with no fence around them.
std::optional<std::string> model_in_reply(std::string_view text, const EntryPoints& entry) {
  if (const std::size_t end = text.rfind("</think>"); end != std::string_view::npos) {
    std::string answer(std::count(text.begin(), text.begin() + end, '\n'), '\n');
    if (auto code = fenced_model(answer.append(text.substr(end + "</think>"sv.size())), entry)) return code;
  }
  return fenced_model(text, entry);
}

}  // namespace

bool starts_candidate(std::string_view line, const EntryPoints& entry) {
  if (!entry.are_functions()) return line.starts_with("class " + entry.candidate);
  return line.starts_with("def " + entry.candidate + "(") || line.starts_with(entry.candidate + " = ");
}

base::Source make_source(std::string name, std::string_view bytes, const EntryPoints& entry,
                         const std::optional<base::Path>& folder) {
  if (bytes.size() > base::kMaxSourceBytes) {
    throw base::UsageError("{} is larger than the limit of {}", name,
                           base::format_bytes(base::kMaxSourceBytes));
  }
  std::string text = base::decode_text(name, bytes);
  if (entry.are_functions() && (name.ends_with(".json") || base::trim(text).starts_with('{')))
    return read_solution(name, text, entry, folder);
  if (auto code = solution_of(text) ? std::nullopt : model_in_reply(text, entry)) text = std::move(*code);
  return {std::move(name), std::move(text)};
}

base::Source read_source(const base::Path& path, const EntryPoints& entry) {
  std::error_code missing;
  if (entry.are_functions() && std::filesystem::is_directory(path, missing))
    return read_solution_folder(path, entry);
  return base::located(make_source(path.string(), base::read_user_file(path, base::kMaxSourceBytes), entry,
                                   path.parent_path()));
}

}  // namespace winnow::problem
