#include "export/destination.hpp"

#include <unistd.h>

#include <algorithm>

#include "base/errors.hpp"
#include "base/hash.hpp"
#include "base/json.hpp"

namespace winnow::exporting {
namespace {

namespace fs = std::filesystem;
using Digests = std::multimap<std::string, std::string>;

constexpr const char* kManifest = ".winnow-export.json";

bool is_taken(const base::Path& path) {
  std::error_code missing;
  return fs::exists(fs::symlink_status(path, missing));
}

// Nothing unless it is a manifest of ours.
std::optional<Digests> read_manifest(const base::Path& folder) {
  const auto json = base::parse_json(base::try_read_file(folder / kManifest).value_or(""));
  if (!json || !json->is_array()) return std::nullopt;
  Digests digests;
  for (const Json& entry : *json) {
    if (!entry.is_array() || entry.size() != 2 || !entry[0].is_string() || !entry[1].is_string())
      return std::nullopt;
    if (!stays_inside(entry[0].get<std::string>())) return std::nullopt;
    digests.emplace(entry[0], entry[1]);
  }
  return digests;
}

std::string manifest_text(const Digests& digests) {
  Json entries = Json::array();
  for (const auto& [name, digest] : digests) entries.push_back(Json::array({name, digest}));
  return base::dump_json(entries, 1) + '\n';
}

void remove_with_empty_folders(const base::Path& root, const base::Path& name) {
  std::error_code not_empty;
  for (base::Path path = name; !path.empty() && fs::remove(root / path, not_empty);)
    path = path.parent_path();
}

}  // namespace

bool stays_inside(const base::Path& name) {
  return name.is_relative() && !name.empty() && std::find(name.begin(), name.end(), "..") == name.end();
}

void write_files(const base::Path& folder, const Files& files) {
  for (const auto& [name, content] : files) base::write_file_atomically(folder / name, content);
}

Destination::Destination(const base::Path& folder) {
  if (folder.empty()) throw base::UsageError("--out must name a folder");
  std::error_code error;
  folder_ = fs::weakly_canonical(fs::absolute(folder), error);
  if (error) throw base::UsageError("cannot use {}: {}", folder.string(), error.message());
  if (!folder_.has_filename()) folder_ = folder_.parent_path();
  base::Path existing = folder_;
  while (!is_taken(existing)) existing = existing.parent_path();
  if (!fs::is_directory(existing, error))
    throw base::UsageError("--out must name a folder, but {} is not one", existing.string());
  if (access(existing.c_str(), W_OK | X_OK) != 0)
    throw base::UsageError("cannot write to {}", existing.string());
  own_files();
}

Digests Destination::own_files() const {
  std::error_code error;
  if (!is_taken(folder_) || fs::is_empty(folder_, error)) return {};
  const auto listed = read_manifest(folder_);
  if (!listed) {
    throw base::UsageError("{} is not empty, and winnow export did not write it: choose another --out",
                           folder_.string());
  }
  Digests own;
  for (const auto& [name, unused] : *listed) {
    const base::Path path = folder_ / name;
    if (!is_taken(path) || own.contains(name)) continue;
    const bool plain = fs::is_regular_file(fs::symlink_status(path)) && fs::canonical(path) == path;
    const std::string digest = plain ? base::sha256_hex(base::try_read_file(path).value_or("")) : "";
    const auto [first, last] = listed->equal_range(name);
    if (std::none_of(first, last, [&](const auto& entry) { return entry.second == digest; })) {
      throw base::UsageError("{} was changed since winnow export wrote it: move it, or choose another --out",
                             path.string());
    }
    own.emplace(name, digest);
  }
  return own;
}

void Destination::require_room_for(const std::string& name, const Digests& own) const {
  for (base::Path part = name; !part.empty(); part = part.parent_path()) {
    const base::Path path = folder_ / part;
    if (!is_taken(path) || (part == name ? own.contains(name) : fs::is_directory(fs::symlink_status(path))))
      continue;
    throw base::UsageError(
        "{} is in the way, and winnow export did not write it: move it, or choose another --out",
        path.string());
  }
}

void Destination::commit(const Files& files) const {
  const Digests before = own_files();
  Digests after;
  for (const auto& [name, content] : files) {
    require_room_for(name, before);
    after.emplace(name, base::sha256_hex(content));
  }
  const bool is_new = !is_taken(folder_);
  fs::create_directories(folder_.parent_path());
  const base::TempDir aside(".winnow-export", is_new ? folder_.parent_path() : folder_);
  const base::Path staged = aside.path() / "package";
  write_files(staged, files);
  base::write_file_atomically(staged / kManifest, manifest_text(after));
  if (is_new) return fs::rename(staged, folder_);

  // After `kill -9` between two renames, the next export knows both generations for its own.
  Digests both = before;
  both.insert(after.begin(), after.end());
  base::write_file_atomically(folder_ / kManifest, manifest_text(both));
  for (const auto& [name, content] : files) {
    fs::create_directories((folder_ / name).parent_path());
    fs::rename(staged / name, folder_ / name);
  }
  for (const auto& [name, digest] : before) {
    if (!files.contains(name)) remove_with_empty_folders(folder_, name);
  }
  fs::rename(staged / kManifest, folder_ / kManifest);
}

}  // namespace winnow::exporting
