#pragma once

#include "base/json_fwd.hpp"

namespace winnow::judge {

// This process's variables but PATH, for a worker that runs only the problem: the user's own code.
Json user_environment();

}  // namespace winnow::judge
