// Readers for JSON from servers and models, which differ in what they leave out and what they set to null.
// These take both alike.
#pragma once

#include <cstdint>
#include <optional>
#include <string>

#include "base/json.hpp"

namespace winnow::llm {

const Json& member(const Json& object, const char* key);
// Nothing unless it is a plausible count.
std::optional<std::int64_t> count_member(const Json& object, const char* key);
// These two throw Json::type_error for a value of another type.
std::string text_member(const Json& object, const char* key);
const Json::array_t& list_member(const Json& object, const char* key);

}  // namespace winnow::llm
