#include "cli/command.hpp"

namespace winnow::cli {

// Each is defined in the file of its name.

std::vector<std::unique_ptr<Command>> all_commands() {
  std::vector<std::unique_ptr<Command>> commands;
  return commands;
}

}  // namespace winnow::cli
