// What run() and bin/winnow-launch say to each other.
//
// A process with threads cannot safely do much between fork and exec, so run() spawns the launcher, which
// forks, confines and executes the command, and stays as its parent to clear up. The launcher's arguments are
// the command's, and so are its environment and its first three descriptors. SIGTERM asks it to end the
// command; it gets that signal also when the caller dies.
#pragma once

#include "sandbox/policy.hpp"

namespace winnow::sandbox {

struct LaunchRequest {
  int caller = 0;  // Its process id.
  base::Path program;
  base::Path directory;
  std::optional<Policy> policy;
  WINNOW_FIELDS(caller, program, directory, policy)
};

// A file with a LaunchRequest as CBOR, which unlike JSON text can hold any path.
constexpr int kRequestFd = 3;
// A pipe for LaunchReports, of which the first counts.
constexpr int kReportFd = 4;

// As the only argument: confine, print the layers as JSON, and exit.
constexpr const char* kPrintLayers = "--print-layers";

struct LaunchReport {
  enum class Kind : std::int32_t {
    Ended,       // The value is a wait status.
    OverLimit,   // The value is a Limit.
    NotStarted,  // The output says why.
  };
  Kind kind;
  std::int32_t value;
};

}  // namespace winnow::sandbox
