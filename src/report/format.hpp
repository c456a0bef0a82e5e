// Figures as text, with their units. An absent figure gives the empty string, never a zero.
#pragma once

#include <initializer_list>
#include <string>
#include <string_view>

#include "report/field.hpp"

namespace winnow::report {

// Three significant digits: "0.0412", "1,230", "3.05e-07".
std::string show_number(Figure value, std::string_view unit = "");
std::string show_count(Figure value);
// "1 run", "2 runs"
std::string show_count(std::size_t count, std::string_view noun);
std::string show_micros(Figure microseconds);
std::string show_seconds(Figure seconds);
std::string show_bytes(Figure bytes);
// From a share of 0 to 1. Only none and all read as 0% and 100%.
std::string show_share(Figure share);
std::string show_percent(Figure percent);
std::string show_ratio(Figure ratio);
std::string show_dollars(Figure dollars);
// "2026-05-04 03:13:02 UTC"
std::string show_time(std::string_view timestamp);
// "build_error" as "build error".
std::string show_code(std::string code);

// Nothing if `value` is empty.
std::string around(std::string_view before, std::string_view value, std::string_view after = "");
// Leaves out the empty parts.
std::string list_of(std::initializer_list<std::string_view> parts, std::string_view separator = " · ");

// The order in which people count: "2_b" before "10_a".
bool natural_less(const std::string& a, const std::string& b);

}  // namespace winnow::report
