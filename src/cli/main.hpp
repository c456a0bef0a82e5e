#pragma once

#include <string>
#include <vector>

#include "base/installation.hpp"

namespace winnow::cli {

// The `winnow` command. `words` leaves out the program's name. Returns the exit status.
int main(const base::Installation& installation, const std::vector<std::string>& words);

}  // namespace winnow::cli
