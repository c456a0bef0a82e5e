// Compiles a kernel's extensions ahead of time.
#pragma once

#include <set>

#include "export/destination.hpp"
#include "export/inspector.hpp"

namespace winnow::exporting {

struct Libraries {
  Files files;                     // Sources and libraries, by their paths in the package.
  Json entries = Json::array();    // For contract.json.
  std::vector<std::string> flags;  // All that the host's compiler was given.
};

// "sm_90", or "cpu" for 0.
std::string architecture_name(int architecture);

// Builds each extension for each architecture, side by side. Throws Refusal and MachineError.
Libraries build_libraries(judge::Judge& judge, const std::vector<WantedExtension>& extensions,
                          const base::Source& candidate, const std::set<int>& architectures,
                          compile::BuildMode mode);

}  // namespace winnow::exporting
