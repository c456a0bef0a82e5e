// winnow's results in the shape of KernelBench's KernelExecResult, with the fields that PopcornBench adds.
#pragma once

#include <string>

#include "judge/result/evaluation.hpp"

namespace winnow::compat {

// Which of winnow's times stands for `runtime`.
enum class Clock { Device, Host };

// `evaluation` has a verdict on the candidate. Times become milliseconds.
Json exec_result(const judge::Evaluation& evaluation, Clock clock = Clock::Device);

// For Python: `request` has "evaluation" and "host_time".
std::string exec_result_text(const std::string& request);

}  // namespace winnow::compat
