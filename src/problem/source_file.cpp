#include "problem/source_file.hpp"

#include <algorithm>

#include "base/errors.hpp"
#include "base/text.hpp"
#include "problem/reply.hpp"
#include "problem/solution.hpp"

namespace winnow::problem {

bool defines_candidate(std::string_view code, const EntryPoints& entry) {
  return std::ranges::any_of(base::split(code, '\n'), [&](std::string_view line) {
    if (!entry.are_functions()) return line.starts_with("class " + entry.candidate);
    return line.starts_with("def " + entry.candidate + "(") || line.starts_with(entry.candidate + " = ");
  });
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
  if (auto code = solution_of(text) ? std::nullopt : code_in_reply(text, entry)) text = std::move(*code);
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
