// The guides that winnow ships. Each is a folder in the package's guides/: guide.md, whose first line says
// what it covers, a problem.py, and a kernel for that problem in each language.
#pragma once

#include "base/installation.hpp"
#include "service/request.hpp"

namespace winnow::service {

// Without a topic, the list of them. Without a language, the kernels in both. A name that is not known gives
// BadCall. Throws MachineError if the installation lacks a file.
ToolResult guide_result(const base::Installation& installation, const std::string& topic,
                        const std::string& language);

}  // namespace winnow::service
