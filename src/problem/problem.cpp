#include "problem/problem.hpp"

#include "base/errors.hpp"
#include "problem/formats/formats.hpp"
#include "problem/suite.hpp"

namespace winnow::problem {

base::Path folder_of(const base::Path& file) {
  const base::Path folder = file.lexically_normal().parent_path();
  const bool is_named = !folder.empty() && folder.filename() != "..";
  return is_named ? folder : std::filesystem::absolute(file).lexically_normal().parent_path();
}

Problem make_problem(const std::string& name, std::string_view bytes) {
#define WINNOW_LIST_FORMAT(reader) reader,
  for (Format* format : {WINNOW_PROBLEM_FORMATS(WINNOW_LIST_FORMAT)}) {
    if (auto problem = format(name, bytes)) return std::move(*problem);
  }
  throw base::UsageError(name + " is in no format of problems that winnow knows");
}

Problem read_problem(const base::Path& given) {
  const base::Path path = problem_file_in(given).value_or(given);
  if (std::error_code missing; std::filesystem::is_directory(path, missing)) {
    throw base::UsageError(
        "the folder {} has no definition.json or task.yml. Name a problem's file, or a checkout with --suite",
        path.string());
  }
  Problem problem = make_problem(path.string(), base::read_user_file(path, base::kMaxSourceBytes));
  problem.source = base::located(std::move(problem.source));
  return problem;
}

Problem load_problem(const base::Installation& installation, std::string_view path_or_name) {
  return read_problem(find_problem(installation, std::string(path_or_name)));
}

}  // namespace winnow::problem
