#pragma once

#include <vector>

#include "base/fields.hpp"
#include "base/files.hpp"

namespace winnow::judge {

// For a judge whose problems come from strangers. Every worker that runs one is then sandboxed as a candidate
// is, and a problem names no file. It belongs to the whole judge, so that no request can be without it.
struct Confinement {
  std::vector<base::Path> hidden;  // From every worker, whatever else it may read.
  bool needs_every_layer = false;  // Or else no problem is run.
  WINNOW_FIELDS(hidden, needs_every_layer)
};

}  // namespace winnow::judge
