#include "judge/workers/call_checks.hpp"

#include "base/text.hpp"

namespace winnow::judge {
namespace {

constexpr std::size_t kLongestQuote = 300;
constexpr const char* kGuardEveryStore =
    "guard every store with the bound, also in the last block and in vectorised tails";

Finding rejection(Code code, std::string message, std::string remedy = {}) {
  return failure(Verdict::Incorrect, code, std::move(message), std::move(remedy)).finding;
}

std::string overrun_text(std::uint64_t before, std::uint64_t after) {
  return after > 0 ? fmt::format("at least {} bytes were written past the end of", after)
                   : fmt::format("at least {} bytes were written before the start of", before);
}

// The arguments after the inputs are the outputs' gradients, or a suite's buffers for the outputs.
std::string input_name(int index, const Expectation& expectation, const char* otherwise) {
  return index < std::ssize(expectation.signature) ? fmt::format("input {}", index) : otherwise;
}

std::optional<Finding> check_headers(const protocol::Returned& answer, const Expectation& expectation) {
  const std::string& structure = answer.structure;
  const std::vector<OutputHeader>& outputs = answer.outputs;
  if (structure != expectation.structure || outputs.size() != expectation.outputs.size()) {
    return rejection(Code::WrongStructure, fmt::format("forward returns {}, and the reference returns {}",
                                                       base::shorten(structure, kLongestQuote),
                                                       base::shorten(expectation.structure, kLongestQuote)));
  }
  for (std::size_t i = 0; i < outputs.size(); ++i) {
    const OutputHeader& got = outputs[i];
    const OutputHeader& wanted = expectation.outputs[i];
    if (got.shape != wanted.shape || got.dtype != wanted.dtype) {
      return rejection(got.shape != wanted.shape ? Code::WrongShape : Code::WrongDtype,
                       fmt::format("{} is {}, and the reference's is {}", wanted.name,
                                   base::shorten(describe(got), kLongestQuote), describe(wanted)));
    }
    if (got.device != wanted.device) {
      return rejection(Code::WrongDevice,
                       fmt::format("{} is on {}, and the reference's is on {}", wanted.name,
                                   base::shorten(got.device, kLongestQuote), wanted.device));
    }
  }
  return std::nullopt;
}

}  // namespace

Finding aliased(const std::string& output) {
  return rejection(Code::AliasedOutput,
                   output + " shares its memory with an input, and the reference's does not",
                   "copy the values into a new tensor: the caller may change either one afterwards");
}

std::optional<Finding> check_aliases(const protocol::Returned& answer, const Expectation& expectation) {
  for (std::size_t i = 0; i < answer.outputs.size(); ++i) {
    const OutputHeader& wanted = expectation.outputs[i];
    if (answer.outputs[i].aliases_input && !wanted.aliases_input) return aliased(wanted.name);
  }
  return std::nullopt;
}

std::optional<Finding> check_answer(const protocol::Returned& answer, const Expectation& expectation) {
  if (auto finding = check_headers(answer, expectation)) return finding;
  if (!answer.failed_launches.empty()) {
    return rejection(
        Code::DeviceFault,
        "a launch failed, and nothing checked that: " +
            base::shorten(answer.failed_launches.front(), kLongestQuote),
        "keep the grid, the block and the shared memory above 0 and within the device's limits, and "
        "call C10_CUDA_KERNEL_LAUNCH_CHECK() after each launch");
  }
  if (answer.record.unjoined) {
    return rejection(Code::UnfinishedWork, "work was still running on another stream when forward returned",
                     "launch on the current stream, or make it wait for the other one before returning");
  }
  if (answer.late) {
    return rejection(Code::UnfinishedWork,
                     "another thread or stream was still at work after forward had returned",
                     "join every thread and stream before returning");
  }
  if (!answer.overruns.empty()) {
    const protocol::Overrun& first = answer.overruns.front();
    return rejection(
        Code::OutOfBounds,
        fmt::format("{} a {} tensor that forward allocated", overrun_text(first.before, first.after),
                    base::shorten(first.tensor, kLongestQuote)),
        kGuardEveryStore);
  }
  if (answer.input_layouts != expectation.input_layouts) {
    return rejection(Code::InputModified,
                     "the shape or the strides of an input are not left as the reference leaves them",
                     "use the methods that return a view, not those that end in an underscore");
  }
  if (!answer.changed_buffers.empty()) {
    return rejection(Code::WrongBuffer,
                     fmt::format("buffer {} was changed, and the reference leaves it alone",
                                 base::shorten(answer.changed_buffers.front(), kLongestQuote)),
                     "update running statistics only in training mode");
  }
  return std::nullopt;
}

Finding mismatch(const Target& target, const std::string& explanation) {
  std::string message = fmt::format("in {}, {}", target.name, explanation);
  switch (target.role) {
    case Target::Role::Gradient:
      return rejection(
          Code::WrongGradient, std::move(message),
          "return a gradient for every input and parameter; the one that backward gets may have any strides");
    case Target::Role::Buffer:
      return rejection(Code::WrongBuffer, std::move(message), "update every buffer as the reference does");
    case Target::Role::Input:
      return rejection(Code::InputModified, std::move(message));
    case Target::Role::Output:
      break;
  }
  return rejection(Code::WrongOutput, std::move(message));
}

std::optional<Finding> check_inputs(const std::vector<protocol::Damage>& damage,
                                    const Expectation& expectation) {
  if (damage.empty()) return std::nullopt;
  for (const protocol::Damage& input : damage) {
    if (input.inside == 0) continue;
    return rejection(
        Code::InputModified,
        fmt::format("{} bytes of {} were overwritten, and the reference leaves it alone", input.inside,
                    input_name(input.argument, expectation, "the output's gradient")),
        "write into a new tensor, such as torch::empty_like(x): the caller still owns its inputs");
  }
  const protocol::Damage& first = damage.front();
  return rejection(Code::OutOfBounds,
                   overrun_text(first.before, first.after) + " " +
                       input_name(first.argument, expectation, "an output or its gradient"),
                   kGuardEveryStore);
}

}  // namespace winnow::judge
