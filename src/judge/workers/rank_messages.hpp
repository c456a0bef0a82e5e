// Makes several ranks look like one worker that has all their outputs, one after the other. So the stages of
// the judge, and every decision about what to run next, are the same for any number of ranks.
#pragma once

#include <vector>

#include "worker/worker.hpp"

namespace winnow::judge {

// Throws Json::exception for a wrong shape.
worker::Reply merge_answers(std::vector<worker::Reply> answers);

// Where a request quotes a merged answer or has an entry for each target, the part that is this rank's.
Json request_for_rank(Json request, std::size_t rank);

}  // namespace winnow::judge
