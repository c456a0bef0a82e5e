#include "compile/cache.hpp"

#include <fmt/core.h>

#include <algorithm>
#include <vector>

#include "base/errors.hpp"
#include "base/hash.hpp"
#include "base/installation.hpp"
#include "compile/words.hpp"

namespace winnow::compile {
namespace {

constexpr std::uint64_t kShards = 16;
constexpr std::size_t kChecksumLength = 64;
constexpr const char* kDefaultMegabytes = "1024";

// It covers the key, so an entry under another's name does not pass.
std::string checksum(const std::string& key, std::string_view body) {
  return base::LabelledHash().add("key", key).add("body", base::sha256_hex(body)).hex();
}

// The half-written files of killed processes count too, and age out like entries.
void trim_shard(const base::Path& shard, std::uint64_t max_bytes) {
  struct Held {
    std::filesystem::file_time_type used;
    std::uintmax_t bytes;
    base::Path path;
  };
  std::vector<Held> files;
  std::error_code error;
  for (std::filesystem::directory_iterator entry(shard, error), end; !error && entry != end;
       entry.increment(error)) {
    std::error_code gone;
    Held held{entry->last_write_time(gone), entry->file_size(gone), entry->path()};
    if (!gone) files.push_back(std::move(held));
  }
  std::ranges::sort(files, std::greater(), &Held::used);
  std::uint64_t total = 0;
  for (const Held& file : files) {
    total += file.bytes;
    if (total > max_bytes) std::filesystem::remove(file.path, error);
  }
}

}  // namespace

Cache Cache::of_this_user() {
  const std::string text = base::environment_variable("WINNOW_CACHE_MB").value_or(kDefaultMegabytes);
  const auto megabytes = base::parse_number<std::uint32_t>(text);
  if (!megabytes) {
    throw base::UsageError("WINNOW_CACHE_MB must be a whole number of mebibytes, not '{}'", text);
  }
  return {base::cache_directory() / "builds", std::uint64_t{*megabytes} << 20};
}

std::optional<CacheEntry> Cache::find(const std::string& key) const {
  const base::Path path = path_of(key);
  const std::string bytes = base::try_read_file(path).value_or("");
  if (bytes.size() < kChecksumLength) return std::nullopt;
  const std::string_view body = std::string_view(bytes).substr(kChecksumLength);
  if (!bytes.starts_with(checksum(key, body))) return std::nullopt;
  const std::string_view parts = body.substr(body.find('\n') + 1);
  const std::size_t notes_size = std::min<std::size_t>(leading_number(body), parts.size());
  std::error_code read_only;
  std::filesystem::last_write_time(path, std::filesystem::file_time_type::clock::now(), read_only);
  return CacheEntry{std::string(parts.substr(notes_size)), std::string(parts.substr(0, notes_size))};
}

void Cache::store(const std::string& key, const CacheEntry& entry) const {
  const std::string body = fmt::format("{}\n", entry.notes.size()) + entry.notes + entry.library;
  const std::uint64_t share = max_bytes_ / kShards;
  if (kChecksumLength + body.size() > share) return;
  try {
    base::write_file_atomically(path_of(key), checksum(key, body) + body);
  } catch (const base::MachineError&) {
    return;  // The build itself is good, and the next one merely takes as long.
  }
  trim_shard(path_of(key).parent_path(), share);
}

}  // namespace winnow::compile
