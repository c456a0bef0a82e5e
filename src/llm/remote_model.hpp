#pragma once

#include <memory>

#include "llm/dialect.hpp"
#include "llm/http.hpp"

namespace winnow::llm {

// A model behind HTTP, with retries and rate limits. Throws UsageError.
std::unique_ptr<Model> make_remote_model(const Settings& settings);

// What one response means, streamed or not.
Completion read_response(const Dialect& dialect, const HttpResponse& response);

}  // namespace winnow::llm
