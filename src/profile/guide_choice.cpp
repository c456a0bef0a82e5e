// Which of the shipped guides a profile points at. The counters do not say what a kernel computes, so it
// names those that teach what the hints ask for, and the reader knows which fits.
#include "base/words.hpp"
#include "profile/stages.hpp"

namespace winnow::profile {
namespace {

struct Teaching {
  const char* topic;
  const char* hint_codes;
};

constexpr std::array<Teaching, 4> kWithoutProducts{{
    {"reductions",
     "fuse_passes more_blocks more_threads wide_loads reuse_data fewer_atomics barriers spills"},
    {"scans", "more_blocks more_threads barriers"},
    {"gathers", "coalesce fewer_atomics idle_lanes"},
    {"matvec", "wide_loads"},
}};

std::vector<std::string> guides_to_products(const Profile& profile) {
  std::vector<std::string> topics{"products", "attention"};
  if (profile.least.floor() != judge::Floor::Compute) {
    topics.emplace_back("matvec");
  } else if (profile.seen.device.gpu->major == 9) {
    topics.emplace_back("hopper");
  }
  return topics;
}

}  // namespace

std::vector<std::string> choose_guides(const Profile& profile) {
  const auto hinted = [&](const char* codes) {
    return std::ranges::any_of(profile.hints,
                               [&](const Hint& hint) { return base::is_among(hint.code, codes); });
  };
  if (!profile.seen.device.gpu || profile.bound == Bound::Launch || hinted("stop")) return {};
  if (profile.seen.work.matrix_flops > 0) return guides_to_products(profile);
  std::vector<std::string> topics;
  for (const Teaching& guide : kWithoutProducts) {
    if (hinted(guide.hint_codes)) topics.emplace_back(guide.topic);
  }
  return topics;
}

}  // namespace winnow::profile
