// What a worker's Python side asks of native code, by name and with JSON arguments.
#pragma once

#include <string>
#include <string_view>

#include "measure/call_timer.hpp"

namespace winnow::bindings {

// Throws MachineError, or Json::exception for arguments of the wrong shape.
std::string run_operation(std::string_view name, std::string_view arguments);

measure::CallTimer& call_timer();
measure::CallPlan parse_call_plan(std::string_view json);
// Copies the outputs that `json` lists, and gives the call's record as JSON.
std::string hand_over(std::string_view json);

}  // namespace winnow::bindings
