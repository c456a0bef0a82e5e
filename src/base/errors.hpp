// Failures that end a whole command. Expected outcomes, such as a wrong kernel, are values: see result.hpp.
#pragma once

#include <stdexcept>
#include <string_view>

namespace winnow::base {

// The user's input is at fault: a bad option, or a missing or malformed file. Exit status 2.
struct UsageError : std::runtime_error {
  using std::runtime_error::runtime_error;
};

// The machine or a service is at fault. Exit status 3.
struct MachineError : std::runtime_error {
  using std::runtime_error::runtime_error;
};

// Ctrl-C, SIGTERM or a cancelled request.
struct Cancelled : std::runtime_error {
  Cancelled() : std::runtime_error("interrupted") {}
};

// Throws a MachineError that says "ACTION: " and the text of errno.
[[noreturn]] void throw_errno(std::string_view action);

}  // namespace winnow::base
