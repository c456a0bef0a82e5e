#include "sandbox/policy.hpp"

#include <pwd.h>
#include <unistd.h>

#include <array>

#include "base/json_fields.hpp"

namespace winnow::sandbox {
namespace {

std::optional<base::Path> account_home() {
  passwd account{};
  passwd* found = nullptr;
  std::array<char, 4096> strings;
  getpwuid_r(getuid(), &account, strings.data(), strings.size(), &found);
  if (found == nullptr) return std::nullopt;
  return account.pw_dir;
}

}  // namespace

std::vector<base::Path> home_folders() {
  static const std::optional<base::Path> of_account = account_home();  // It may take a network request.
  std::vector<base::Path> folders;
  if (of_account) folders.push_back(*of_account);
  if (const auto home = base::environment_variable("HOME")) folders.emplace_back(*home);
  return folders;
}

std::vector<base::Path> Policy::writable() const {
  std::vector<base::Path> folders{scratch, tool_folder, lasting_folder};
  std::erase(folders, base::Path());
  return folders;
}

Json to_json(const Policy& policy) { return base::json_of(policy); }
Policy policy_from_json(const Json& json) { return base::from_json<Policy>(json, base::Reading::Message); }
Json to_json(const Layers& layers) { return base::json_of(layers); }
Layers layers_from_json(const Json& json) { return base::from_json<Layers>(json, base::Reading::Message); }

}  // namespace winnow::sandbox
