// The figures of a candidate that has passed its checks. Each stage throws the Failure that rejects.
#pragma once

#include "judge/warm/warm_problem.hpp"

namespace winnow::judge {

// The least that a call on the timed sizes has to do.
void describe_work(Hearing& hearing);
// Time, memory and the share of the speed of light, with the device held alone.
void take_measurements(WorkerPool& workers, WarmProblem& session, Hearing& hearing, std::uint64_t peak_bytes);
// The same for each further shape that the problem records. The evaluation keeps the figures of the worst.
void measure_other_shapes(WorkerPool& workers, WarmProblem& session, Hearing& first);

}  // namespace winnow::judge
