#pragma once

#include "cli/command.hpp"

namespace winnow::cli {

// Fills the chosen command's variables and returns it. Returns null after printing help or the version.
// Throws UsageError.
Command* parse_arguments(const std::vector<std::unique_ptr<Command>>& commands,
                         std::vector<std::string> words);

}  // namespace winnow::cli
