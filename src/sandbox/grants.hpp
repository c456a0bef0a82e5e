// Which paths a policy opens, the system's included.
#pragma once

#include <vector>

#include "sandbox/policy.hpp"

namespace winnow::sandbox {

enum class Access {
  List,       // The names in a folder and below, but no content.
  Read,       // Also execute.
  Overwrite,  // Read and write what exists.
  Device,     // Also ioctl.
  Own,        // Also create, rename and remove.
};

struct Grant {
  base::Path path;  // It may be missing.
  Access access;
};

// Both paths must be canonical. A folder is within itself.
bool is_within(const base::Path& path, const base::Path& folder);

// All that the calling process gets on any machine.
std::vector<Grant> grants_for(const Policy& policy);

}  // namespace winnow::sandbox
