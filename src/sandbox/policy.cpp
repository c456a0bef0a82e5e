#include "sandbox/policy.hpp"

#include <pwd.h>
#include <unistd.h>

#include <array>

#include "base/json.hpp"

namespace winnow::sandbox {
namespace {

Json paths_to_json(const std::vector<base::Path>& paths) {
  Json list = Json::array();
  for (const base::Path& path : paths) list.push_back(path.string());
  return list;
}

std::vector<base::Path> paths_from_json(const Json& list) {
  std::vector<base::Path> paths;
  for (const Json& path : list) paths.emplace_back(path.get<std::string>());
  return paths;
}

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
  std::vector<base::Path> folders{scratch, tool_folder};
  std::erase(folders, base::Path());
  return folders;
}

Json to_json(const Policy& policy) {
  return {{"readable", paths_to_json(policy.readable)},
          {"scratch", policy.scratch.string()},
          {"gpu", policy.gpu},
          {"max_file_bytes", policy.max_file_bytes},
          {"max_memory_bytes", policy.max_memory_bytes},
          {"max_processes", policy.max_processes},
          {"hidden", paths_to_json(policy.hidden)},
          {"tool_folder", policy.tool_folder.string()},
          {"loopback", policy.loopback},
          {"first_rank", policy.first_rank}};
}

Policy policy_from_json(const Json& json) {
  return {.readable = paths_from_json(json.at("readable")),
          .scratch = json.at("scratch").get<std::string>(),
          .gpu = json.at("gpu").get<bool>(),
          .max_file_bytes = json.at("max_file_bytes").get<std::uint64_t>(),
          .max_memory_bytes = json.at("max_memory_bytes").get<std::uint64_t>(),
          .max_processes = json.at("max_processes").get<int>(),
          .hidden = paths_from_json(json.at("hidden")),
          .tool_folder = json.at("tool_folder").get<std::string>(),
          .loopback = json.at("loopback").get<bool>(),
          .first_rank = json.at("first_rank").get<int>()};
}

Json to_json(const Layers& layers) {
  Json list = Json::array();
  for (const Layer& layer : layers) {
    list.push_back({{"name", layer.name}, {"active", layer.active}, {"detail", layer.detail}});
  }
  return list;
}

Layers layers_from_json(const Json& json) {
  Layers layers;
  for (const Json& layer : json) {
    layers.push_back({layer.at("name").get<std::string>(), layer.at("active").get<bool>(),
                      layer.at("detail").get<std::string>()});
  }
  return layers;
}

}  // namespace winnow::sandbox
