// Finds the code in a model's reply.
#pragma once

#include "problem/problem.hpp"

namespace winnow::problem {

// The part of `text` that defines the model which `entry` names, on its own line numbers. Nothing if `text`
// is plain Python. If it defines none, all that follows its thoughts.
std::optional<std::string> code_in_reply(std::string_view text, const EntryPoints& entry);

}  // namespace winnow::problem
