#pragma once

#include <new>
#include <optional>
#include <string>
#include <system_error>

#include "base/errors.hpp"
#include "judge/result/evaluation.hpp"

namespace winnow::judge {

// Thrown by the stage that ends an evaluation. That stage knows whose fault it is, and says so here.
struct Failure {
  Verdict verdict;
  Finding finding;
  bool against_random = false;  // A wrong output where the reference draws random numbers.
  // A shortage of the machine's would look the same, so it stands only if it recurs on a sound machine.
  bool doubtful = false;
};

Failure failure(Verdict verdict, Code code, std::string message, std::string remedy = {});
Finding warning(Code code, std::string message, std::string remedy = {});
Finding note(Code code, std::string message);
// Adds those whose code is not there yet.
void add_new_findings(const Findings& more, Findings& findings);

// Turns the ways in which a stage can end early into one.
template <typename Stage>
std::optional<Failure> failure_of(const Stage& stage) {
  try {
    stage();
    return std::nullopt;
  } catch (const Failure& failed) {
    return failed;
  } catch (const base::MachineError& error) {
    return failure(Verdict::InfrastructureError, Code::MachineFailed, error.what());
  } catch (const std::system_error& error) {
    return failure(Verdict::InfrastructureError, Code::MachineFailed, error.what());
  } catch (const std::bad_alloc&) {
    return failure(Verdict::InfrastructureError, Code::MachineFailed, "the judge ran out of memory");
  }
}

// What a worker says went wrong in the code that it ran.
struct Fault {
  enum class Kind {
    Exception,
    SyntaxError,
    MissingPackage,
    Incomplete,
    OutOfMemory,
    DeviceFault,
    Crash,
    Timeout,
    MissingGradient,
    MissingBuffer
  };
  // "worker" is winnow's own code in the worker.
  enum class Stage { Problem, Inputs, Candidate, Constructor, Forward, Worker };

  Kind kind = Kind::Exception;
  Stage stage = Stage::Worker;
  std::string message;
  std::optional<int> line;  // In the candidate's file.
  bool fatal = false;       // The worker can do nothing more.
  bool doubtful = false;    // As a Failure's. A candidate that claims it gains a second try, and no more.
  WINNOW_FIELDS(kind, stage, message, line, fatal, doubtful)
  void check_fields();
};

constexpr auto names(Fault::Kind) {
  return std::array{"exception",    "syntax_error", "missing_package", "incomplete",       "out_of_memory",
                    "device_fault", "crash",        "timeout",         "missing_gradient", "missing_buffer"};
}
constexpr auto names(Fault::Stage) {
  return std::array{"problem", "inputs", "candidate", "constructor", "forward", "worker"};
}

// For a fault in a worker that ran only the problem's code. Running out of memory is the machine's fault.
Failure blame_problem(const Fault& fault);
// For the failure of the candidate that --baseline names.
Failure blame_baseline(const std::string& file, const Failure& failed);
// What a candidate has to define.
struct WantedEntry {
  std::string name;
  bool is_function = false;  // As in the other suites. Or else it is a module's class.
};
Failure blame_candidate(const Fault& fault, const std::string& during, const WantedEntry& wanted);

}  // namespace winnow::judge
