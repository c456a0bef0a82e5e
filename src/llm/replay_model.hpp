#pragma once

#include <memory>

#include "base/files.hpp"
#include "llm/model.hpp"

namespace winnow::llm {

// Plays the replies of a script, one a turn. docs/reference/providers.md describes the file. Throws
// UsageError.
std::unique_ptr<Model> make_replay_model(const base::Path& script);

}  // namespace winnow::llm
