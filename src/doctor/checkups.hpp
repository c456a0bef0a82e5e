// What the facts about a machine mean, and what to do about them.
#pragma once

#include "doctor/machine.hpp"

namespace winnow::doctor {

struct Checkup {
  std::string name;
  bool ok = false;
  std::string detail;  // What was found, or what is missing and how to get it.
  bool essential = false;
};

using Checkups = std::vector<Checkup>;

// Why no GPU can be used, if the driver or PyTorch rules that out.
std::optional<Checkup> find_gpu_obstacle(const Machine& machine);
// Compilers, NVIDIA's tools, and the right to read counters.
Checkups check_tools(const Machine& machine);
// One for each language that a candidate can be written in.
Checkups check_backends(const Machine& machine);
// The Python modules that check_backends needs to know about.
std::vector<std::string> backend_modules();

}  // namespace winnow::doctor
