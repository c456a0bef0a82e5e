// From a place in compiled code back to the candidate's file.
#pragma once

#include <memory>
#include <vector>

#include "base/json_fwd.hpp"
#include "base/source_text.hpp"

namespace winnow::judge {

struct BuiltExtension {
  std::shared_ptr<const Json> request;  // With its sources.
  base::Path library;                   // It lasts as long as the worker.
};

// The line of the candidate's file that a tool means by `file` and `line` of `kernel`. 0 if there is none.
int candidate_line(const std::vector<BuiltExtension>& extensions, const base::Source& candidate,
                   std::string_view kernel, std::string_view file, int line);

// "scale" for "void ops::scale<float>(float*, int)".
std::string_view bare_kernel_name(std::string_view name);

}  // namespace winnow::judge
