// A rejudging saves each verdict at once, so that it can go on after an interruption.
#pragma once

#include "judge/result/evaluation.hpp"
#include "service/request.hpp"

namespace winnow::compat {

// Of all that the verdict depends on.
std::string verdict_key(const service::ToolRequest& request);

// Nothing if somebody has edited it, or if its times cannot go into one score with today's.
std::optional<judge::Evaluation> saved_verdict(const Json& saved);

}  // namespace winnow::compat
