// What a package is called, and which machines it is for.
#pragma once

#include <set>
#include <string>
#include <vector>

namespace winnow::exporting {

// Throws UsageError unless Python can import the name, pip can install it, and it hides nothing of PyTorch's.
void validate_package_name(const std::string& name);
// "gelu_kernel" for the problem "26_GELU_".
std::string default_package_name(const std::string& problem_stem);

// From words such as "sm_90", "80,86" and "9.0": 90, 80, 86. Throws UsageError.
std::set<int> parse_architectures(const std::vector<std::string>& words);

// Of the `features` in this machine's /proc/cpuinfo, those that code built with `flags` may rely on.
std::set<std::string> needed_features(const std::vector<std::string>& flags,
                                      const std::vector<std::string>& features);

}  // namespace winnow::exporting
