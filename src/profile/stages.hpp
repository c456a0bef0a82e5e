// The steps of diagnose(). Each reads what the earlier ones have filled in.
#pragma once

#include "profile/profile.hpp"

namespace winnow::profile {

std::vector<Kernel> list_kernels(const Observations& seen, const base::Source& candidate);

struct Limit {
  Bound bound;
  std::string evidence;
};
Limit find_limit(const Profile& profile);

// Three at most.
std::vector<Hint> choose_hints(const Profile& profile);
// Each adds the hints of all its rules that apply.
void add_call_hints(const Profile& profile, std::vector<Hint>& hints);
void add_kernel_hints(const Profile& profile, const Kernel& kernel, std::vector<Hint>& hints);
void add_cpu_hints(const Profile& profile, std::vector<Hint>& hints);
// For a kernel that is slower than the baseline. Neither names the baseline, which a benchmark may hide.
std::optional<Hint> host_overhead_hint(const Profile& profile);
Hint keep_going_hint(const Profile& profile);

// After the hints. None on the CPU, or where the advice is to stop.
std::vector<std::string> choose_guides(const Profile& profile);

Change change_since(const Profile& before, const Profile& after);

}  // namespace winnow::profile
