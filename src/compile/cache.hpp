// Finished builds, by the hash of everything that went into them.
//
// An entry is one file, which appears by a rename and carries its own checksum. So there is no lock:
// processes that build the same thing at once each write a whole entry, and the last one stays. Entries are
// spread over 16 folders with a share of the size limit each, so that storing one looks at few of the others.
#pragma once

#include <cstdint>
#include <optional>
#include <string>

#include "base/files.hpp"

namespace winnow::compile {

struct CacheEntry {
  std::string library;  // Empty if the light headers did not serve.
  std::string notes;    // What the compilers said, or why those headers did not serve.

  bool operator==(const CacheEntry&) const = default;
};

class Cache {
 public:
  Cache(base::Path folder, std::uint64_t max_bytes) : folder_(std::move(folder)), max_bytes_(max_bytes) {}
  // In base::cache_directory(), with the limit of $WINNOW_CACHE_MB. Throws UsageError.
  static Cache of_this_user();

  // `key` is a hash in hexadecimal. A damaged entry counts as missing.
  std::optional<CacheEntry> find(const std::string& key) const;
  // Removes the entries that were used longest ago to make room. Does nothing if the folder cannot be
  // written.
  void store(const std::string& key, const CacheEntry& entry) const;

 private:
  base::Path path_of(const std::string& key) const { return folder_ / key.substr(0, 1) / key; }

  base::Path folder_;
  std::uint64_t max_bytes_;
};

}  // namespace winnow::compile
