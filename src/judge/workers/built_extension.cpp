#include "judge/workers/built_extension.hpp"

#include "compile/diagnostics.hpp"

namespace winnow::judge {

int candidate_line(const std::vector<BuiltExtension>& extensions, const base::Source& candidate,
                   std::string_view kernel, std::string_view file, int line) {
  const std::string name = base::Path(file).filename();
  if (name == "candidate.py") return line;  // Triton's kernels.
  for (const BuiltExtension& extension : extensions) {
    const auto request = compile::read_request(*extension.request);
    const compile::File* source = request ? request->find(name) : nullptr;
    // Every extension has a cuda.cu.
    if (source != nullptr &&
        (extensions.size() == 1 || source->text.find(bare_kernel_name(kernel)) != std::string::npos))
      return compile::line_in_candidate({source, line}, candidate);
  }
  return 0;
}

std::string_view bare_kernel_name(std::string_view name) {
  for (const std::string_view scope : {"(anonymous namespace)::", "<unnamed>::", "unnamed>::"}) {
    const std::size_t at = name.find(scope);
    if (at != std::string_view::npos && at <= name.find_first_of("<(")) name.remove_prefix(at + scope.size());
  }
  name = name.substr(0, name.find_first_of("<("));
  return name.substr(name.find_last_of(": ") + 1);
}

}  // namespace winnow::judge
