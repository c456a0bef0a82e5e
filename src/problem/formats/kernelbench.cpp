// KernelBench's format: a Python file with the default entry points.
#include "problem/formats/formats.hpp"
#include "problem/source_file.hpp"

namespace winnow::problem {

std::optional<Problem> read_kernelbench(const std::string& name, std::string_view bytes) {
  return Problem{make_source(name, bytes, EntryPoints{})};
}

}  // namespace winnow::problem
