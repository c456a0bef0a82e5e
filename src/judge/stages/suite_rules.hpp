// The verdict and the time under the rules of SOL-ExecBench, FlashInfer Trace or GPU MODE.
#pragma once

#include "judge/loaded_candidate.hpp"
#include "problem/suite_task.hpp"

namespace winnow::judge {

// In a worker of its own. Throws Failure for what is no fault of the candidate's. That includes running out
// of memory, if it `has_fitted` before.
NativeResult judge_as_suite(const problem::SuiteTask& task, const Loader& load, const Options& options,
                            const Progress& progress, bool has_fitted);

// Of what a workload asks for in vain.
Findings ignored_keys(const problem::SuiteTask& task);

// KernelBench's result in that form.
NativeResult as_native(const HarnessResult& result);

}  // namespace winnow::judge
