#pragma once

#include <optional>
#include <string>
#include <vector>

#include "base/installation.hpp"
#include "sandbox/group.hpp"
#include "sandbox/policy.hpp"

namespace winnow::sandbox {

struct Command {
  std::vector<std::string> arguments;  // The first is a path or is looked up on PATH. No shell is involved.
  std::vector<std::string> environment = scrubbed_environment();
  base::Path directory;  // Empty: the policy's scratch folder, or else the current one.
  std::string input;
  double timeout_seconds = 60;
  std::size_t max_output_bytes = std::size_t{1} << 20;  // Beyond it, the start and the end are kept.
  std::optional<Policy> policy;                         // With one, HOME and TMPDIR are its scratch folder.
};

struct Completion {
  enum class Ending { Exited, Signalled, TimedOut };
  Ending ending = Ending::Exited;
  int code = 0;        // The exit status or the signal.
  std::string output;  // Standard output and standard error together.
  // Set if it was killed for passing a limit of its policy. The output then ends with a line that says so.
  std::optional<Limit> exceeded;

  bool succeeded() const { return ending == Ending::Exited && code == 0; }
};

// Runs a program to its end. No descendant outlives the call, nor this process. Safe from many threads.
// Throws MachineError if it cannot start, and Cancelled.
Completion run(const base::Installation& installation, const Command& command);

}  // namespace winnow::sandbox
