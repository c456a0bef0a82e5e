#include "problem/problem.hpp"

#include "problem/source_file.hpp"
#include "problem/suite.hpp"

namespace winnow::problem {

Problem load_problem(const base::Installation& installation, std::string_view path_or_name) {
  return {read_source(find_problem(installation, std::string(path_or_name)))};
}

}  // namespace winnow::problem
