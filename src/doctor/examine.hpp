#pragma once

#include <functional>

#include "doctor/checkups.hpp"

namespace winnow::doctor {

// Every checkup of this machine, with a whole evaluation on each device.
Checkups examine(const base::Installation& installation,
                 const std::function<void(std::string_view)>& progress);

}  // namespace winnow::doctor
